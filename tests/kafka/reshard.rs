//! `askroute reshard`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use fastrand::Rng;
use rdkafka::producer::{BaseRecord, Producer};
use serde_json::json;

use crate::check::assert_check;
use crate::delivery::CHECKABLE;
use crate::restore::revisions;
use crate::support::{PATIENCE, Platform};
use crate::traffic::{self, OPINION, event, question};

fn refusal(platform: &Platform, count: &str) -> String {
    let output = platform.askroute().args(["reshard", count]).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stderr).unwrap()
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
    assert!(refusal(&platform, "3").contains("stop every instance"));
    daemon.stop();
    assert!(refusal(&platform, "1").contains("cannot take partitions away"));

    // An open transaction stops it between the first shard and the second.
    let (writer, changelog) = (platform.transaction(), platform.topic("changelog"));
    writer.send(BaseRecord::to(&changelog).partition(1).key("never").payload("committed")).unwrap();
    writer.flush(PATIENCE).unwrap();
    let mut first = platform.askroute().args(["reshard", "3"]).stderr(Stdio::piped()).spawn().unwrap();
    assert!(BufReader::new(first.stderr.as_mut().unwrap()).lines().any(|line| line.unwrap().contains("shard=0")));
    first.kill().unwrap();
    first.wait().unwrap();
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
