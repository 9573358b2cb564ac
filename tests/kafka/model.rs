//! One model for the whole cluster, and the commands that act on it.

use askroute::model::Model;
use fastrand::Rng;
use serde_json::Value;

use crate::support::{Instance, Platform, eventually, wait_until};
use crate::traffic::{self, OPINION, question};

fn model(platform: &Platform, args: &[&str]) -> Value {
    platform.run(&[&["model"], args].concat()).parse().unwrap()
}

fn exported(platform: &Platform) -> Vec<u8> {
    let path = platform.path("exported");
    platform.run(&["model", "export", "--output", path.to_str().unwrap()]);
    std::fs::read(path).unwrap()
}

fn teach(platform: &Platform, threads: std::ops::Range<usize>) {
    platform.publish(&traffic::threads(&mut Rng::with_seed(5), threads));
    platform.drain();
}

/// Waits until they all hold what the log gives, version and checksum included.
fn agreed(platform: &Platform, instances: &[&Instance]) -> Value {
    eventually("the instances to agree", || {
        let shown = model(platform, &["show"]);
        instances.iter().all(|instance| instance.get("/v1/model").1.parse::<Value>().unwrap() == shown).then_some(shown)
    })
}

#[test]
fn instances_hold_identical_models_whatever_they_were_built_with_or_started_from() {
    let mut platform = Platform::new(&["model.snapshot_every=150", "model.snapshots_kept=2"]);
    let (a, b) = (platform.start("a"), platform.start("b"));
    let untaught = agreed(&platform, &[&a, &b]);
    // As in a rolling upgrade, the later instances would start a cluster from another model and other settings.
    Model::default().save(&platform.path("other")).unwrap();
    platform.set(&format!("model.path={}", platform.path("other").display()));
    platform.set("learning.enabled=false");
    let c = platform.start("c");

    for round in 0..4 {
        teach(&platform, round * 200..(round + 1) * 200);
        wait_until("a snapshot", || {
            [&a, &b, &c].iter().map(|it| it.metric("askroute_snapshots_total")).sum::<f64>() > round as f64
        });
    }
    assert!(platform.read("lessons")[0].offset > 150, "the log was cut");
    assert!(platform.run(&["model", "history"]).lines().count() <= 3);

    let from_snapshot = platform.start("d");
    let taught = agreed(&platform, &[&a, &b, &c, &from_snapshot]);
    assert_ne!(taught["checksum"], untaught["checksum"]);
    assert_eq!(taught["paused"], false);
}

#[test]
fn pause_publish_and_rollback_reach_a_running_instance_and_rollback_is_exact() {
    let platform = Platform::new(&[]);
    let daemon = platform.start("a");
    teach(&platform, 0..200);
    let (kept, kept_bytes) = (model(&platform, &["snapshot"]), exported(&platform));

    assert_eq!(model(&platform, &["pause"])["paused"], true);
    teach(&platform, 200..400);
    assert!(exported(&platform) == kept_bytes);
    model(&platform, &["resume"]);
    teach(&platform, 400..600);
    assert!(exported(&platform) != kept_bytes);

    let (taught, taught_bytes) = (model(&platform, &["show"]), exported(&platform));
    let log = platform.askroute().args(["model", "publish"]).output().unwrap().stderr;
    assert!(String::from_utf8(log).unwrap().contains("kept what the communities have learned"));
    assert_eq!(agreed(&platform, &[&daemon])["learning"]["lessons"], taught["learning"]["lessons"]);
    assert!(exported(&platform) == taught_bytes);

    Model::default().save(&platform.path("blank")).unwrap();
    let published = model(&platform, &["publish", "--fresh", platform.path("blank").to_str().unwrap()]);
    agreed(&platform, &[&daemon]);
    let log = platform.askroute().args(["model", "show"]).output().unwrap().stderr;
    assert!(!String::from_utf8(log).unwrap().contains("replaced"), "reading history logs none of it");
    platform.publish([&question("new", OPINION)]);
    platform.drain();
    let decision = platform.read("decisions").into_iter().find(|record| record.key == b"new").unwrap().json();
    assert_eq!((&decision["model"], decision["p_subjective"].as_f64()), (&published["model"], Some(0.5)));

    model(&platform, &["rollback", &kept["version"].to_string()]);
    assert_eq!(agreed(&platform, &[&daemon])["checksum"], kept["checksum"]);
    assert!(exported(&platform) == kept_bytes);
}

#[test]
fn a_gap_in_the_lesson_log_is_fatal() {
    let platform = Platform::new(&[]);
    let daemon = platform.start("a");
    teach(&platform, 0..20);
    daemon.stop();
    let some = platform.everywhere(&["lessons"], rdkafka::Offset::Offset(5));
    platform.admin(async |admin, options| admin.delete_records(&some, options).await).unwrap();
    assert!(platform.spawn("a").refusal().contains("has a gap"));
}
