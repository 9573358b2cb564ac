//! What the files in deploy/ and the manual's steps ask of the daemon.

use askroute::contract::Id;
use askroute::settings::Settings;
use serde_json::json;

use crate::restore::used_once;
use crate::support::Platform;
use crate::traffic::{OPINION, event, question};

#[test]
fn kubernetes_scales_to_no_more_workers_than_there_are_shards() {
    let settings = Settings::from_toml(include_str!("../../deploy/kubernetes/askroute.toml")).unwrap();
    let scaler = include_str!("../../deploy/kubernetes/scaled-object.yaml");
    let pods: usize = scaler.split_once("maxReplicaCount: ").unwrap().1.lines().next().unwrap().parse().unwrap();
    assert!((1..=settings.topics.partitions.into()).contains(&(pods * settings.daemon.workers)));
}

#[test]
fn the_daemon_makes_no_call_that_the_systemd_unit_forbids_for_resources() {
    let mut platform = Platform::new(&["encoder.review=true", "encoder.base=/absent", "routing.wait=0s"]);
    platform.preload("sandbox");
    let daemon = platform.start("a");
    platform.publish([&question("q", OPINION)]);
    platform.expect("route.users", 1);
    daemon.stop();
}

/// As `topics.output_partitions` says to add them.
#[test]
fn partitions_added_to_an_output_during_a_stop_keep_later_revisions_together() {
    let platform = used_once(&["topics.output_partitions=1"]);
    let moves_it = |&count: &usize| Id::new("q").unwrap().partition(count as u32) > 0;
    platform.add_partitions("decisions", (2..).find(moves_it).unwrap());
    let _daemon = platform.start("a");
    for kind in ["resolved", "reopened", "resolved"] {
        platform.publish([&event(kind, "q", json!({}))]);
        platform.drain();
    }
    let mut found =
        Vec::from_iter(platform.read("decisions").iter().map(|it| (it.json()["revision"].as_u64(), it.offset)));
    found.sort();
    assert_eq!(found.len(), 4);
    assert!(found[1].1 == 0 && found[1..].is_sorted_by(|earlier, later| earlier.1 < later.1), "{found:?}");
}
