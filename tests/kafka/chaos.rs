//! Three instances under a storm of faults.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use rdkafka::producer::BaseRecord;
use serde_json::Value;

use crate::delivery::{CHECKABLE, freeze_in_transaction};
use crate::support::{Broker, Instance, Platform};
use crate::traffic;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Kill,
    KillAndDeleteState,
    FreezePastSession,
    Leave,
    Join,
    RestartBroker,
}

#[test]
fn short_chaos() {
    use Fault::*;
    storm(3_000, &[Kill, FreezePastSession, Leave, KillAndDeleteState, Join, RestartBroker]);
}

#[test]
#[ignore = "takes about ten minutes: scripts/test --test kafka -- --ignored --nocapture"]
fn long_chaos() {
    use Fault::*;
    let round = [Kill, Leave, KillAndDeleteState, Join, FreezePastSession, Kill, Leave, Join];
    storm(101_000, &[&round[..], &round, &round, &[RestartBroker]].concat().repeat(4));
}

fn storm(threads: usize, faults: &[Fault]) {
    let seed = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
    let (broker, mut rng) = (Broker::start(|_| String::new()), Rng::with_seed(seed));
    let platform = Platform::on(
        &broker,
        &[&CHECKABLE[..], &["topics.partitions=6", "daemon.standby=true", "kafka.connect_timeout=30s"]].concat(),
    );
    let mut events = traffic::threads(&mut rng, 0..threads);
    let backlog = events.split_off(events.len() - events.len() / 20);
    let mut instances: Vec<_> = (0..3).map(|slot| Some(platform.start(&slot.to_string()))).collect();
    let mut counts = BTreeMap::new();

    for (index, (&fault, some)) in faults.iter().zip(events.chunks(events.len().div_ceil(faults.len()))).enumerate() {
        std::thread::scope(|scope| {
            scope.spawn(|| trickle(&platform, some));
            sleep(Duration::from_millis(rng.u64(300..1500)));
            strike(fault, &mut instances, &platform, &broker, &mut rng);
        });
        for instance in instances.iter_mut().flatten() {
            assert_eq!(instance.exit_status(), None, "an instance gave up");
        }
        // Or on a slow machine every later fault would strike an instance that is still restoring.
        if index % 4 == 3 {
            platform.drain();
        }
        *counts.entry(fault).or_insert(0) += 1;
    }
    // Whatever the dice did, one death comes in the middle of a transaction.
    platform.drain();
    instances.into_iter().flatten().for_each(Instance::stop);
    let mut last = platform.start("0");
    freeze_in_transaction(&platform, &last, &backlog);
    last.signal("KILL");
    last.exited();
    let _survivors = ["0", "1", "2"].map(|slot| platform.spawn(slot));

    events.extend(backlog);
    platform.assert_ended_like_process(&events);
    // This reader sees all that was ever sent, as every reader would if there were no transactions.
    let without_transactions = platform.endings("read_uncommitted").unwrap_err();
    println!("{} events and {counts:?}: nothing lost or doubled", events.len());
    println!("without transactions: {without_transactions}");
}

/// Publishes over a second or two. One record in ten has no key, and so lands anywhere.
fn trickle(platform: &Platform, events: &[Value]) {
    let topic = platform.topic("questions");
    for some in events.chunks(events.len().div_ceil(20)) {
        let (unkeyed, keyed) = some.split_at(some.len() / 10);
        unkeyed.iter().for_each(|event| platform.send(BaseRecord::to(&topic).payload(event.to_string().as_bytes())));
        platform.publish(keyed);
        sleep(Duration::from_millis(50));
    }
}

fn strike(fault: Fault, instances: &mut [Option<Instance>], platform: &Platform, broker: &Broker, rng: &mut Rng) {
    let wanted = |slot: &usize| instances[*slot].is_none() == (fault == Fault::Join);
    let slot = rng.choice((0..instances.len()).filter(wanted).collect::<Vec<_>>()).unwrap();
    let start = || {
        let instance = platform.spawn(&slot.to_string());
        instance.address();
        Some(instance)
    };
    match (fault, instances[slot].take()) {
        (Fault::Leave, Some(instance)) => instance.stop(),
        (Fault::Kill | Fault::KillAndDeleteState, Some(instance)) => {
            let state_dir = instance.state_dir.clone();
            drop(instance);
            if fault == Fault::KillAndDeleteState {
                std::fs::remove_dir_all(state_dir).unwrap();
            }
            instances[slot] = start();
        }
        (Fault::FreezePastSession, Some(instance)) => {
            instance.signal("STOP");
            sleep(Duration::from_millis(rng.u64(3500..6500)));
            instance.signal("CONT");
            instances[slot] = Some(instance);
        }
        (Fault::RestartBroker, instance) => {
            broker.pause();
            broker.resume();
            instances[slot] = instance;
        }
        _ => instances[slot] = start(),
    }
}
