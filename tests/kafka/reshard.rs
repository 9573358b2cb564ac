//! `askroute reshard`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use fastrand::Rng;
use rdkafka::admin::ResourceSpecifier;
use rdkafka::producer::{BaseRecord, Producer};
use serde_json::json;

use crate::check::assert_check;
use crate::delivery::CHECKABLE;
use crate::restore::revisions;
use crate::support::{PATIENCE, Platform};
use crate::traffic::{self, OPINION, event, question};

/// Kills a reshard once its log has said this.
fn interrupt(platform: &Platform, count: &str, phrase: &str) {
    let mut reshard = platform.askroute().args(["reshard", count]).stderr(Stdio::piped()).spawn().unwrap();
    assert!(BufReader::new(reshard.stderr.as_mut().unwrap()).lines().any(|line| line.unwrap().contains(phrase)));
    reshard.kill().unwrap();
    reshard.wait().unwrap();
}

#[test]
fn an_interrupted_reshard_is_run_again_and_loses_and_doubles_nothing() {
    let platform = Platform::new(&[&CHECKABLE[..], &["topics.partitions=2"]].concat());
    let mut events = traffic::threads(&mut Rng::with_seed(7), 0..300);
    Rng::with_seed(7).shuffle(&mut events);
    let (before, after) = events.split_at(events.len() / 2);
    let daemon = platform.start("a");
    platform.publish(before);
    platform.drain();
    assert!(platform.refusal(&["reshard", "3"]).contains("stop every instance"));
    daemon.stop();

    // An open transaction stops it between the first shard and the second.
    let (writer, changelog) = (platform.transaction(), platform.topic("changelog"));
    writer.send(BaseRecord::to(&changelog).partition(1).key("never").payload("committed")).unwrap();
    writer.flush(PATIENCE).unwrap();
    interrupt(&platform, "3", "shard=0");
    writer.abort_transaction(PATIENCE).unwrap();
    assert!(platform.spawn("a").refusal().contains("run `askroute reshard` again"));
    assert_check(&platform, &[], 1, &["run `askroute reshard` again"]);

    platform.run(&["reshard", "5"]);
    assert!(platform.run(&["reshard", "5"]).contains(" 0 records"));
    let daemon = platform.start("a");
    platform.publish(after);
    platform.assert_ended_like_process(&events);
    assert_eq!(daemon.metric("askroute_homes"), 5.0);
}

#[test]
fn a_reshard_to_fewer_may_be_interrupted_at_each_step_and_keeps_unread_forwarded_events() {
    let platform = Platform::new(&[&CHECKABLE[..], &["topics.partitions=4"]].concat());
    platform.create_topic("changelog", 4, &[("cleanup.policy", "compact"), ("delete.retention.ms", "123456789")]);
    let events = traffic::threads(&mut Rng::with_seed(8), 0..300);
    let (before, rest) = events.split_at(events.len() / 2);
    let (forwarded, after) = rest.split_at(100);
    let daemon = platform.start("a");
    platform.publish(before);
    platform.drain();
    daemon.stop();
    for event in forwarded {
        let (key, value) = (event["question_id"].as_str().unwrap(), event.to_string());
        platform.send(BaseRecord::to(&platform.topic("forward")).key(key.as_bytes()).payload(value.as_bytes()));
    }
    platform.flush();

    let deleted = |name| format!("deleted a topic topic={:?}", platform.topic(name));
    for (count, phrase) in [("2", "shard=1"), ("3", &deleted("forward")), ("5", &deleted("changelog")), ("1", "anew")] {
        interrupt(&platform, count, phrase);
        assert!(platform.spawn("a").refusal().contains("run `askroute reshard` again"));
    }
    interrupt(&platform, "3", &deleted("changelog.reshard"));
    platform.run(&["reshard", "2"]);

    let daemon = platform.start("a");
    platform.publish(after);
    platform.assert_ended_like_process(&events);
    assert_eq!(daemon.metric("askroute_homes"), 2.0);
    let counts = ["changelog", "changelog.reshard", "forward.reshard"].map(|name| platform.partitions(name));
    assert_eq!(counts, [2, 0, 0]);
    let changelog = platform.topic("changelog");
    let settings = [ResourceSpecifier::Topic(&changelog)];
    let settings = platform.admin(async |admin, options| admin.describe_configs(&settings, options).await).unwrap();
    assert_eq!(settings[0].as_ref().unwrap().get("delete.retention.ms").unwrap().value.as_deref(), Some("123456789"));
}

#[test]
fn a_reshard_finds_the_threads_of_a_community() {
    let platform = Platform::new(&["topics.partitions=1"]);
    let publish = |event_of: &dyn Fn(&str) -> serde_json::Value| {
        let mut events = Vec::from_iter((0..10).map(|id| event_of(&id.to_string())));
        events.iter_mut().for_each(|event| event["community"] = json!("coffee"));
        platform.publish(&events);
    };
    let daemon = platform.start("a");
    publish(&|id| question(id, OPINION));
    platform.drain();
    daemon.stop();
    platform.run(&["reshard", "4"]);

    let _daemon = platform.start("b");
    publish(&|id| event("label", id, json!({"orientation": "objective"})));
    assert_eq!(revisions(&platform).iter().filter(|&&revision| revision == 2).count(), 10);
}
