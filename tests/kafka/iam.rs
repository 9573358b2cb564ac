//! Signing in with IAM, to a real broker that checks the signature as Amazon MSK does. Nothing reaches AWS.

use crate::support::{Broker, Platform};
use crate::traffic::{OPINION, question};

/// The first provider of the library's chain takes these, and the later ones have nowhere to look.
const ENVIRONMENT: [(&str, &str); 5] = [
    ("AWS_ACCESS_KEY_ID", "MADEUPKEY"),
    ("AWS_SESSION_TOKEN", "made-up-session"),
    ("AWS_EC2_METADATA_DISABLED", "true"),
    ("AWS_CONFIG_FILE", "/dev/null"),
    ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
];

#[test]
fn every_client_signs_in_and_a_wrong_key_is_refused() {
    let mut address = String::new();
    let broker = Broker::with_class("IamValidator", |port| {
        address = format!("127.0.0.1:{}", port + 2);
        let public = format!("PLAINTEXT://127.0.0.1:{port},IAM://{address}");
        format!(
            "listeners={public},CONTROLLER://127.0.0.1:{}
advertised.listeners={public}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,IAM:SASL_PLAINTEXT
sasl.enabled.mechanisms=OAUTHBEARER
listener.name.iam.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required;
listener.name.iam.oauthbearer.sasl.server.callback.handler.class=IamValidator",
            port + 1
        )
    });
    let platform = |secret: &str| {
        let settings = ["kafka.msk_iam_region=eu-west-1", "kafka.properties.security.protocol=sasl_plaintext"];
        let mut platform = Platform::on(&broker, &settings);
        platform.set("log.level=debug");
        platform.daemon_brokers = address.clone();
        platform.environment.extend(ENVIRONMENT.map(|(name, value)| (name, value.into())));
        platform.environment.push(("AWS_SECRET_ACCESS_KEY", secret.into()));
        platform
    };
    assert!(platform("made-up-guess").spawn("a").refusal().contains("invalid_token"));

    let platform = platform("made-up-secret");
    let daemon = platform.start("a");
    platform.publish([&question("q", OPINION)]);
    platform.expect("route.users", 1);
    platform.run(&["check"]);
    // Every token starts with the second of these.
    assert!(!daemon.log().contains("made-up") && !daemon.log().contains("aHR0cHM6"));
}
