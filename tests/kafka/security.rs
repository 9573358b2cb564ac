//! TLS, mutual TLS, SASL, OIDC and ACLs.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;
use tempfile::TempDir;

use crate::support::issuer::{TOKEN_SECONDS, issuer};
use crate::support::{Broker, Platform, wait_until};
use crate::traffic::{OPINION, event, question};

const PASSWORD: &str = "correct-horse-007";

/// A self-signed certificate for 127.0.0.1, as NAME.key, NAME.crt and both in NAME.pem.
fn certificate(folder: &Path, name: &str) {
    let arguments = format!(
        "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN={name} -addext subjectAltName=IP:127.0.0.1 \
         -keyout {name}.key -out {name}.crt"
    );
    assert!(Command::new("openssl").args(arguments.split(' ')).current_dir(folder).output().unwrap().status.success());
    let both = ["key", "crt"].map(|part| std::fs::read(folder.join(format!("{name}.{part}"))).unwrap());
    std::fs::write(folder.join(format!("{name}.pem")), both.concat()).unwrap();
}

fn secured(folder: &str, issuer: &str, port: u16) -> String {
    let [controller, tls, mutual, sasl] = [1, 2, 3, 4].map(|step| port + step);
    let public = format!(
        "PLAINTEXT://127.0.0.1:{port},TLS://127.0.0.1:{tls},MUTUAL://127.0.0.1:{mutual},SASL://127.0.0.1:{sasl}"
    );
    format!(
        r#"listeners={public},CONTROLLER://127.0.0.1:{controller}
advertised.listeners={public}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,TLS:SSL,MUTUAL:SSL,SASL:SASL_SSL
ssl.keystore.type=PEM
ssl.keystore.location={folder}/broker.pem
ssl.truststore.type=PEM
ssl.truststore.location={folder}/client.crt
listener.name.mutual.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512,OAUTHBEARER
listener.name.sasl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_root="{PASSWORD}";
listener.name.sasl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.sasl.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required;
listener.name.sasl.oauthbearer.sasl.server.callback.handler.class=org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallbackHandler
listener.name.sasl.oauthbearer.connections.max.reauth.ms=60000
sasl.oauthbearer.jwks.endpoint.url={issuer}/keys
sasl.oauthbearer.expected.issuer=tests
sasl.oauthbearer.expected.audience=kafka
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS;User:root;User:CN=client
"#
    )
}

/// A deployment whose daemons use the listener `step` ports above the plain one.
fn platform(broker: &Broker, step: u16, folder: &str, properties: &[&str]) -> Platform {
    let mut platform = Platform::on(broker, &["kafka.connect_timeout=8s", "log.level=debug"]);
    let port: u16 = broker.address.rsplit(':').next().unwrap().parse().unwrap();
    platform.daemon_brokers = format!("127.0.0.1:{}", port + step);
    platform.set(&format!("kafka.properties.ssl.ca.location={folder}/broker.crt"));
    properties.iter().for_each(|property| platform.set(&format!("kafka.properties.{property}")));
    platform
}

fn routes_a_question(platform: &Platform) {
    let daemon = platform.start("a");
    platform.publish([&question("q", OPINION)]);
    platform.expect("route.users", 1);
    assert!(!daemon.log().contains(PASSWORD) && !daemon.log().contains("espresso"));
}

#[track_caller]
fn assert_refused(platform: &Platform, cause: &str) {
    let log = platform.spawn("a").refusal();
    let message = log.lines().last().unwrap().to_lowercase();
    assert!(message.contains(cause) && !log.contains(PASSWORD), "{message}");
}

#[test]
fn every_way_to_connect_works_and_every_way_to_fail_names_its_cause() {
    let files = TempDir::new().unwrap();
    let folder = files.path().to_str().unwrap();
    ["broker", "client"].iter().for_each(|name| certificate(files.path(), name));
    std::fs::write(files.path().join("password"), format!("{PASSWORD}\n")).unwrap();
    let issuer = issuer(&files.path().join("client.key"), "root", PASSWORD);
    let broker = Broker::start(|port| secured(folder, &issuer, port));
    let credential = format!("SCRAM-SHA-512=[password={PASSWORD}]");
    broker.tool("ConfigCommand", &["--alter", "--user", "router", "--add-config", &credential]);

    let tls = "security.protocol=ssl";
    routes_a_question(&platform(&broker, 2, folder, &[tls]));
    assert_refused(
        &platform(&broker, 2, folder, &[tls, &format!("ssl.ca.location={folder}/client.crt")]),
        "certificate",
    );

    let identity =
        [format!("ssl.key.location={folder}/client.key"), format!("ssl.certificate.location={folder}/client.crt")];
    routes_a_question(&platform(&broker, 3, folder, &[tls, &identity[0], &identity[1]]));
    assert_refused(&platform(&broker, 3, folder, &[tls]), "certificate");

    let sasl = "security.protocol=sasl_ssl";
    let mut plain = platform(&broker, 4, folder, &[sasl, "sasl.mechanism=PLAIN", "sasl.username=root"]);
    plain.environment.push(("ASKROUTE__KAFKA__PROPERTIES__SASL_PASSWORD", format!("{PASSWORD}x")));
    assert_refused(&plain, "authentication failed");
    plain.environment[0].1 = PASSWORD.into();
    routes_a_question(&plain);

    let endpoint = format!("sasl.oauthbearer.token.endpoint.url={issuer}/token");
    let oidc = ["sasl.mechanism=OAUTHBEARER", "sasl.oauthbearer.method=oidc", "sasl.oauthbearer.client.id=root"];
    let mut oidc = platform(&broker, 4, folder, &[&[sasl, &endpoint], &oidc[..]].concat());
    oidc.environment.push(("ASKROUTE__KAFKA__PROPERTIES__SASL_OAUTHBEARER_CLIENT_SECRET", format!("{PASSWORD}x")));
    assert_refused(&oidc, "oauthbearer token");
    oidc.environment[0].1 = PASSWORD.into();
    // It runs on while the other ways are tried, and so outlives its first tokens.
    let (renewing, expiry) = (oidc.start("a"), Instant::now() + Duration::from_secs(TOKEN_SECONDS as u64));

    let mut scram = platform(&broker, 4, folder, &[sasl, "sasl.mechanism=SCRAM-SHA-512", "sasl.username=router"]);
    scram.set(&format!("kafka.property_files.sasl.password={folder}/password"));
    scram.set("model.snapshot_every=2");
    scram.set("model.snapshots_kept=1");
    // The grants of docs/security.md, one at a time.
    let grant = |resource: &str, operations: &[&str]| {
        let mut args = vec![
            "--add",
            "--allow-principal",
            "User:router",
            "--resource-pattern-type",
            "prefixed",
            resource,
            &scram.prefix,
        ];
        args.extend(operations.iter().flat_map(|&operation| ["--operation", operation]));
        broker.tool("AclCommand", &args);
    };
    assert_refused(&scram, "acl is missing");
    grant("--topic", &["Create", "Read", "Write", "Delete", "DescribeConfigs"]);
    grant("--group", &["Read"]);
    assert_refused(&scram, "acl is missing");
    grant("--transactional-id", &["Write"]);
    routes_a_question(&scram);
    let daemon = scram.start("a");
    scram.publish([&event("resolved", "q", json!({}))]);
    wait_until("a snapshot and a cut", || daemon.metric("askroute_snapshots_total") > 0.0);

    wait_until("the first tokens to expire", || Instant::now() > expiry);
    oidc.publish([&question("q", OPINION)]);
    oidc.expect("route.users", 1);
    // Every token starts like this.
    assert!(!renewing.log().contains(PASSWORD) && !renewing.log().contains("eyJ"));

    assert_refused(&platform(&broker, 7, folder, &[]), "connection refused");
}
