//! Starting on topics and offsets that are not as they were left.

use std::time::Duration;

use askroute::contract::Id;
use rdkafka::Offset;
use rdkafka::producer::{BaseRecord, Producer};
use serde_json::json;

use crate::support::{PATIENCE, Platform, eventually, wait_until};
use crate::traffic::{OPINION, event, question};

/// A deployment with one routed question and no daemon running.
pub fn used_once(settings: &[&str]) -> Platform {
    let platform = Platform::new(settings);
    let daemon = platform.start("a");
    platform.publish([&question("q", OPINION)]);
    platform.drain();
    daemon.stop();
    platform
}

pub fn revisions(platform: &Platform) -> Vec<u64> {
    platform.drain();
    platform.read("decisions").iter().map(|record| record.json()["revision"].as_u64().unwrap()).collect()
}

pub fn delete_topics(platform: &Platform, names: &[&str]) {
    let topics: Vec<_> = names.iter().map(|name| platform.topic(name)).collect();
    let topics: Vec<_> = topics.iter().map(String::as_str).collect();
    platform.admin(async |admin, options| admin.delete_topics(&topics, options).await).unwrap();
    std::thread::sleep(Duration::from_secs(1));
}

#[test]
fn restore_waits_for_an_open_transaction_below_newer_commits() {
    let platform = used_once(&[]);
    let daemon = platform.start("a");
    let (dead_writer, changelog) = (platform.transaction(), platform.topic("changelog"));
    for partition in 0..4 {
        dead_writer.send(BaseRecord::to(&changelog).partition(partition).key("never").payload("committed")).unwrap();
    }
    dead_writer.flush(PATIENCE).unwrap();
    platform.publish([&event("resolved", "q", json!({}))]);
    platform.drain();
    daemon.stop();

    let successor = platform.spawn("b");
    platform.publish([&event("reopened", "q", json!({}))]);
    std::thread::sleep(Duration::from_secs(4));
    assert_eq!(successor.get("/readyz").0, 503);
    assert_eq!(platform.read("decisions").len(), 2);
    dead_writer.abort_transaction(PATIENCE).unwrap();
    assert_eq!(revisions(&platform), [1, 2, 3]);
}

#[test]
fn local_state_is_reused_but_not_by_another_deployment() {
    let platform = used_once(&[]);
    let daemon = platform.start("a");
    assert_eq!(daemon.metric("askroute_restored_records_total"), 0.0);
    wait_until("the open thread to be counted", || daemon.metric("askroute_open_threads") == 1.0);
    assert!(platform.spawn("a").refusal().contains("another askroute is using it"));
    daemon.stop();

    // Its changelog is longer than the copy's offset, so only the identity tells them apart.
    let other = Platform::new(&[]);
    let first = other.start("a");
    other.publish(&Vec::from_iter((0..100).map(|id| question(&id.to_string(), OPINION))));
    other.drain();
    first.stop();
    let _second = other.start(platform.path("a").to_str().unwrap());
    other.publish([&question("q", OPINION)]);
    assert_eq!(revisions(&other), [1; 101]);
}

#[test]
fn lost_group_offsets_are_refused_until_a_remedy_is_chosen() {
    let mut platform = used_once(&[]);
    let delete_group =
        || platform.admin(async |admin, options| admin.delete_groups(&[&platform.prefix], options).await);
    eventually("the group to go", || delete_group().unwrap().remove(0).ok());
    assert!(platform.spawn("a").refusal().contains("kafka.on_lost_offsets"));

    platform.set("kafka.on_lost_offsets=earliest");
    let _daemon = platform.start("a");
    assert_eq!(revisions(&platform), [1]);
}

#[test]
fn input_that_retention_took_is_refused() {
    let platform = used_once(&[]);
    platform.publish([&question("unread", OPINION)]);
    let everything = platform.everywhere(&["questions"], Offset::End);
    platform.admin(async |admin, options| admin.delete_records(&everything, options).await).unwrap();
    let refusal = platform.spawn("a").refusal();
    assert!(refusal.contains("which now holds") && refusal.contains("kafka.on_lost_offsets"));
}

#[test]
fn a_recreated_changelog_is_not_taken_for_empty_state() {
    let platform = used_once(&[]);
    delete_topics(&platform, &["changelog"]);
    platform.create_topic("changelog", 4, &[("cleanup.policy", "compact")]);
    let shard = Id::new("q").unwrap().partition(4);
    // With a record in another partition, the topic as a whole does not look new.
    let topic = platform.topic("changelog");
    platform.send(BaseRecord::to(&topic).partition((shard as i32 + 1) % 4).key(&b"\0\0"[..]));
    platform.flush();
    assert!(platform.spawn("a").refusal().contains(&format!("partition {shard} of the changelog has lost records")));
}

#[test]
fn misconfigured_internal_topics_are_refused_by_name() {
    let platform = Platform::new(&[]);
    platform.create_topic("changelog", 2, &[("cleanup.policy", "delete")]);
    platform.create_topic("forward", 3, &[]);
    platform.create_topic("lessons", 2, &[]);
    let refusal = platform.spawn("a").refusal();
    for fault in [
        "changelog has cleanup.policy=delete, and needs cleanup.policy=compact",
        "forward has 3 partitions, and needs 2",
        "lessons has 2 partitions, and needs 1",
        "needs retention.ms=-1",
    ] {
        assert!(refusal.contains(fault), "{refusal}");
    }
}

#[test]
fn quiet_threads_settle_and_expire_on_the_real_clock() {
    let platform = used_once(&["threads.settle_after=1s", "threads.expire_after=2s"]);
    let _daemon = platform.start("a");
    assert_eq!(platform.expect("decisions", 2)[1].json()["stage"], "resolved");
    wait_until("its text to go", || platform.read("changelog").iter().any(|record| record.value.is_none()));
}
