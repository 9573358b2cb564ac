//! Exactly once, through deaths, freezes and outages.

use std::time::Duration;

use fastrand::Rng;
use rdkafka::producer::{BaseRecord, Producer};
use serde_json::Value;

use crate::support::{Broker, Instance, PATIENCE, Platform, eventually, signal, wait_until};
use crate::traffic::{self, OPINION, question};

/// The model stands still and the whole lesson log stays, so that a run can be checked afterwards.
pub const CHECKABLE: [&str; 2] = ["learning.enabled=false", "model.snapshot_every=1000000000"];

/// Publishes `events`, and leaves the daemon frozen with decisions written but not committed.
pub fn freeze_in_transaction(platform: &Platform, daemon: &Instance, events: &[Value]) {
    daemon.signal("STOP");
    platform.publish(events);
    for attempt in 0.. {
        assert!(attempt < 3000, "the daemon was never caught inside a transaction");
        daemon.signal("CONT");
        daemon.signal("STOP");
        // Twice, since a commit that was already on its way may still land.
        let is_open = || platform.held_back("decisions") > 0;
        if is_open() && (std::thread::sleep(Duration::from_millis(300)), is_open()).1 {
            break;
        }
    }
}

#[test]
fn a_kill_inside_a_transaction_and_a_deleted_state_folder_lose_and_double_nothing() {
    let platform = Platform::new(&[&CHECKABLE[..], &["daemon.max_batch=300"]].concat());
    let events = traffic::threads(&mut Rng::with_seed(1), 0..1000);
    let (before, after) = events.split_at(3000);
    let daemon = platform.start("a");
    platform.publish(before);
    platform.drain();
    freeze_in_transaction(&platform, &daemon, after);
    drop(daemon);
    std::fs::remove_dir_all(platform.path("a")).unwrap();

    let _daemon = platform.spawn("a");
    platform.assert_ended_like_process(&events);
    let mut sent = 0;
    platform.scan("decisions", "read_uncommitted", |_| sent += 1);
    let aborted = sent - platform.read("decisions").len();
    println!("{aborted} of {sent} decisions were in the aborted transaction");
    assert!(aborted > 0);
}

#[test]
fn an_instance_that_wakes_after_its_partitions_moved_is_fenced() {
    let platform = Platform::new(&[&CHECKABLE[..], &["daemon.max_batch=300"]].concat());
    let events = traffic::threads(&mut Rng::with_seed(2), 0..1000);
    let (before, after) = events.split_at(7000);
    let frozen = platform.start("a");
    freeze_in_transaction(&platform, &frozen, before);
    let successor = platform.start("b");
    platform.drain();

    frozen.signal("CONT");
    wait_until("its commit to fail", || frozen.metric("askroute_transactions_total{outcome=\"aborted\"}") > 0.0);
    wait_until("it to get shards again", || frozen.metric("askroute_homes") == 2.0);
    platform.publish(after);
    platform.assert_ended_like_process(&events);
    assert_eq!(successor.metric("askroute_homes"), 2.0);
}

#[test]
fn a_rebalance_under_a_backlog_waits_for_the_commit_that_is_under_way() {
    // Every batch is full, so one is always being committed while the next is polled.
    let platform = Platform::new(&[&CHECKABLE[..], &["daemon.max_batch=10", "daemon.workers=1"]].concat());
    let events = traffic::threads(&mut Rng::with_seed(3), 0..1000);
    let busy = platform.start("a");
    platform.publish(&events);
    let joining = platform.start("b");
    platform.assert_ended_like_process(&events);
    assert!(joining.metric("askroute_decisions_total") > 0.0, "the backlog was over before the rebalance");
    assert!(!busy.log().contains("going back"), "{}", busy.log());
}

#[test]
fn aborted_input_is_never_scored() {
    let platform = Platform::new(&[]);
    let _daemon = platform.start("a");
    let (producer, topic) = (platform.transaction(), platform.topic("questions"));
    producer.send(BaseRecord::<(), _>::to(&topic).payload(&question("aborted", OPINION).to_string())).unwrap();
    producer.flush(PATIENCE).unwrap();
    producer.abort_transaction(PATIENCE).unwrap();
    platform.publish([&question("real", OPINION)]);
    platform.drain();
    assert_eq!(platform.read("decisions").iter().map(|record| &record.key).collect::<Vec<_>>(), [b"real"]);
}

#[test]
fn a_static_member_restarts_without_disturbing_the_others() {
    let mut platform = Platform::new(&["kafka.session_timeout=60s", "daemon.workers=1", "kafka.instance=a"]);
    let steady = platform.start("a");
    platform.set("kafka.instance=b");
    let restarting = platform.start("b");
    wait_until("the shards to be shared", || {
        steady.metric("askroute_homes") + restarting.metric("askroute_homes") == 4.0
    });
    let restores = steady.log().matches("restored").count();

    restarting.stop();
    let restarted = platform.start("b");
    assert_eq!(restarted.metric("askroute_homes"), 2.0);
    assert_eq!(steady.log().matches("restored").count(), restores);
}

#[test]
fn a_static_member_that_was_fenced_goes_on_unless_it_has_a_rival() {
    let platform = Platform::new(&["daemon.workers=1", "kafka.instance=same"]);
    let mut first = platform.start("a");
    first.signal("STOP");
    drop(platform.start("b"));
    first.signal("CONT");
    platform.publish([&question("q", OPINION)]);
    platform.expect("decisions", 1);
    assert!(first.log().contains("FencedInstanceId") && first.exit_status().is_none());

    let mut rivals = [first, platform.spawn("b")];
    let loser = eventually("one to give up", || rivals.iter_mut().position(|rival| rival.exit_status().is_some()));
    assert!(rivals[loser].log().contains("does another instance have this kafka.instance?"));
}

#[test]
fn a_hung_broker_fails_the_health_checks_and_sigterm_still_works() {
    let broker = Broker::start(|_| String::new());
    let settings = ["daemon.stall_timeout=3s", "daemon.shutdown_grace=2s", "kafka.connect_timeout=600s"];
    let platform = Platform::on(&broker, &settings);
    let running = platform.start("a");
    assert_eq!(running.get("/healthz").0, 200);

    signal(broker.pid(), "STOP");
    let starting = platform.spawn("b");
    for mut daemon in [running, starting] {
        wait_until("liveness to fail", || daemon.get("/healthz").0 == 503);
        assert_eq!(daemon.get("/readyz").0, 503);
        daemon.signal("TERM");
        assert_eq!(daemon.exited().code(), Some(1));
    }
}

#[test]
fn an_idle_instance_goes_on_after_the_broker_restarts() {
    let broker = Broker::start(|_| String::new());
    let platform = Platform::on(&broker, &[]);
    let _daemon = platform.start("a");
    platform.publish([&question("before", OPINION)]);
    platform.drain();
    broker.pause();
    broker.resume();
    platform.publish([&question("after", OPINION)]);
    platform.drain();
    assert_eq!(platform.read("decisions").len(), 2);
}
