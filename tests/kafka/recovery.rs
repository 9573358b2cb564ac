//! Internal topics that someone wrote to or deleted.

use std::time::Duration;

use askroute::contract::Time;
use rdkafka::producer::BaseRecord;
use serde_json::{Value, json};

use crate::check::assert_check;
use crate::restore::{delete_topics, revisions, used_once};
use crate::support::{Platform, eventually, wait_until};
use crate::traffic::{OPINION, event, question};

fn write(platform: &Platform, name: &str, value: &[u8]) {
    platform.send(BaseRecord::to(&platform.topic(name)).partition(0).payload(value));
    platform.flush();
}

#[test]
fn stray_records_are_passed_over_alike_and_a_newer_release_is_refused() {
    let platform = Platform::new(&[]);
    platform.create_topic("lessons", 1, &[("retention.ms", "-1")]);
    write(&platform, "lessons", b"before the first model");
    let running = platform.start("a");
    for stray in [&br#"{"type": "question"}"#[..], b"", b"\0\0\0\0\x07avro", b"\x01\xff"] {
        write(&platform, "lessons", stray);
        write(&platform, "snapshots", stray);
    }
    platform.publish([&question("q", OPINION), &event("label", "q", json!({"orientation": "subjective"}))]);
    platform.drain();

    for action in ["snapshot", "snapshot", "publish", "rollback"] {
        platform.run(&["model", action]);
    }
    let (restarted, shown) = (platform.start("b"), platform.run(&["model", "show"]).parse::<Value>().unwrap());
    for daemon in [&running, &restarted] {
        wait_until("the models to agree", || daemon.get("/v1/model").1.parse::<Value>().unwrap() == shown);
    }
    assert_eq!(running.metric("askroute_stray_records_total{topic=\"lessons\"}"), 5.0);
    assert!(restarted.log().contains("a record that askroute did not write topic=\"snapshots\""));
    assert_check(&platform, &[], 0, &[shown["model"].as_str().unwrap()]);

    let history = platform.run(&["model", "history"]);
    let history = Vec::from_iter(history.lines().map(|line| line.parse::<Value>().unwrap()));
    assert_eq!(Vec::from_iter(history.iter().map(|line| &line["reason"])), ["start", "publish", "rollback"]);
    assert!(history.is_sorted_by(|a, b| a["version"].as_u64() < b["version"].as_u64()));

    write(&platform, "lessons", b"\x07of a later release");
    assert!(running.refusal().contains("upgrade askroute"));
    assert_check(&platform, &[], 1, &["FAILED  lessons", "upgrade askroute"]);
}

#[test]
fn a_deleted_changelog_or_model_is_refused() {
    for names in [&["changelog"][..], &["lessons", "snapshots"]] {
        let platform = used_once(&[]);
        delete_topics(&platform, names);
        let loss = format!("nothing is left of {}", platform.topic(names[0]));
        assert!(platform.spawn("a").refusal().contains(&loss));
        assert_check(&platform, &[], 1, &["FAILED  topics", &loss]);
    }
}

/// The steps of "Starting over" in docs/operations.md.
#[test]
fn starting_over_pages_nobody_twice() {
    let mut platform = used_once(&[]);
    platform.run(&["model", "export", "--output", platform.path("backup").to_str().unwrap()]);
    let stopped_at = Time::now();
    std::thread::sleep(Duration::from_millis(2));
    platform.publish([&question("meanwhile", OPINION)]);
    delete_topics(&platform, &["forward", "changelog", "lessons", "snapshots"]);
    let delete_group =
        || platform.admin(async |admin, options| admin.delete_groups(&[&platform.prefix], options).await);
    eventually("the group to go", || delete_group().unwrap().remove(0).ok());
    assert!(platform.spawn("a").refusal().contains("Starting over"));
    assert_check(&platform, &[], 1, &["Starting over"]);

    platform.set("kafka.on_lost_offsets=earliest");
    platform.set(&format!("routing.muted_before={stopped_at}"));
    platform.set(&format!("model.path={}", platform.path("backup").display()));
    let _daemon = platform.start("a");
    platform.drain();
    platform.publish([&question("q", OPINION)]);
    assert_eq!(revisions(&platform), [1, 1, 1], "q has its decision again");
    let mut paged = Vec::from_iter(platform.read("route.users").into_iter().map(|record| record.key));
    paged.sort();
    assert_eq!(paged, [&b"meanwhile"[..], b"q"]);
    assert_check(&platform, &["--set", "kafka.on_lost_offsets=refuse"], 0, &[]);
}
