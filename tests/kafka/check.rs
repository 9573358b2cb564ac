//! `askroute check` on a deployment.

use crate::support::Platform;
use crate::traffic::{OPINION, question};

#[track_caller]
pub fn assert_check(platform: &Platform, flags: &[&str], code: i32, phrases: &[&str]) {
    let output = platform.askroute().arg("check").args(flags).output().unwrap();
    let report = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(code), "{report}{}", String::from_utf8_lossy(&output.stderr));
    for phrase in phrases {
        assert!(report.contains(phrase), "{phrase:?} is not in:\n{report}");
    }
}

#[test]
fn it_passes_before_the_first_start_and_creates_nothing() {
    let platform = Platform::new(&[]);
    assert_check(&platform, &[], 0, &[&format!("will create {}", platform.topic("questions"))]);
    assert_check(
        &platform,
        &["--set", "topics.create=false"],
        1,
        &[&format!("Create {}", platform.topic("questions"))],
    );
}

#[test]
fn it_names_every_fault_of_the_topics_that_exist() {
    let platform = Platform::new(&[]);
    platform.create_topic("changelog", 4, &[("cleanup.policy", "delete")]);
    platform.create_topic("forward", 2, &[]);
    let phrases = ["and needs cleanup.policy=compact", "forward has 2 partitions, and needs 4", "kafka-configs.sh"];
    assert_check(&platform, &[], 1, &phrases);
}

#[test]
fn it_gives_the_lag_and_notices_lost_offsets() {
    let platform = Platform::new(&[]);
    let daemon = platform.start("a");
    platform.publish([&question("q1", OPINION)]);
    platform.drain();
    daemon.stop();
    platform.publish([&question("q2", OPINION), &question("q3", OPINION)]);
    assert_check(&platform, &[], 0, &["all exist, and", "a lag of 2"]);
    let other_group = format!("kafka.group={}-other", platform.prefix);
    assert_check(&platform, &["--set", &other_group], 1, &["the group has no offset", "kafka.on_lost_offsets"]);
}

#[test]
fn it_explains_a_silent_broker_and_a_wrong_property() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut platform = Platform::new(&["kafka.connect_timeout=1s"]);
    platform.daemon_brokers = silent.local_addr().unwrap().to_string();
    assert_check(&platform, &[], 1, &["cannot reach Kafka at 127.0.0.1", "advertised.listeners"]);
    assert_check(&platform, &["--offline"], 0, &["all are known"]);
    let wrong = ["--offline", "--set", "kafka.properties.sasl_pasword=x", "--set", "model.path=absent"];
    assert_check(&platform, &wrong, 1, &["FAILED  model", "FAILED  settings", "sasl.pasword"]);
}
