//! Shards that move from one instance to another.

use askroute::contract::Id;
use fastrand::Rng;
use rdkafka::producer::{BaseRecord, Producer};

use crate::delivery::{CHECKABLE, freeze_in_transaction};
use crate::support::{PATIENCE, Platform, wait_until};
use crate::traffic::{self, OPINION, question};

#[test]
fn a_shard_that_cannot_finish_its_restore_holds_up_no_other() {
    let platform = Platform::new(&["daemon.workers=1"]);
    let (survivor, leaver) = (platform.start("a"), platform.start("b"));
    wait_until("the shards to be shared", || survivor.metric("askroute_homes") == 2.0);
    let stuck = if survivor.log().contains("shards=[0, 1] ") { 3 } else { 0 };
    let (writer, changelog) = (platform.transaction(), platform.topic("changelog"));
    writer.send(BaseRecord::to(&changelog).partition(stuck as i32).key("a stray").payload("record")).unwrap();
    writer.flush(PATIENCE).unwrap();
    leaver.stop();

    let ids = Vec::from_iter((0..40_u64).map(Id::from));
    platform.publish(&Vec::from_iter(ids.iter().map(|id| question(id.as_str(), OPINION))));
    let of_others = ids.iter().filter(|id| id.partition(4) != stuck).count();
    assert_eq!(platform.expect("decisions", of_others).len(), of_others);
    assert_eq!((survivor.metric("askroute_homes"), survivor.get("/readyz").0), (3.0, 200));

    writer.commit_transaction(PATIENCE).unwrap();
    assert_eq!(platform.expect("decisions", ids.len()).len(), ids.len());
    assert_eq!(survivor.metric("askroute_stray_records_total{topic=\"changelog\"}"), 1.0);
    assert!(platform.read("forward").is_empty());
}

#[test]
fn a_standby_takes_over_from_a_tail_and_waits_for_no_dead_transaction() {
    // Longer than any test waits.
    let settings = ["daemon.standby=true", "daemon.workers=1", "daemon.max_batch=50", "kafka.transaction_timeout=10m"];
    let mut platform = Platform::new(&[&CHECKABLE[..], &settings, &["kafka.session_timeout=6s"]].concat());
    let events = traffic::threads(&mut Rng::with_seed(6), 0..400);
    let (before, after) = events.split_at(events.len() / 2);
    platform.set("topics.partitions=1");
    platform.set("kafka.instance=a");
    let doomed = platform.start("a");
    platform.set("kafka.instance=b");
    let survivor = platform.start("b");
    platform.publish(before);
    platform.drain();
    wait_until("the standby to be warm", || survivor.metric("askroute_standby_shards") == 1.0);

    freeze_in_transaction(&platform, &doomed, after);
    drop(doomed);
    platform.assert_ended_like_process(&events);
    assert_eq!(survivor.metric("askroute_restored_records_total"), 0.0);
    assert!(survivor.log().contains("aborting the open transaction of an earlier owner"));
    println!("{}", survivor.log());
}
