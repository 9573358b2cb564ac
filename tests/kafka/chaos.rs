//! Three instances under a storm of faults, which overlap.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;
use rdkafka::producer::{BaseRecord, Producer};
use serde_json::Value;

use crate::delivery::{CHECKABLE, freeze_in_transaction};
use crate::support::{Broker, Instance, PATIENCE, Platform, wait_until};
use crate::traffic;
use Fault::*;

const SHARDS: usize = 6;
const SLOTS: [usize; 3] = [0, 1, 2];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Kill,
    KillAndDeleteState,
    KillPastSession,
    Freeze,
    FreezePastSession,
    Restart,
    KillBroker,
    RollingRestart,
    AddPartition,
    Reshard(usize),
}

#[test]
fn short_chaos() {
    let faults = [Kill, FreezePastSession, Restart, AddPartition, KillAndDeleteState, Kill, RollingRestart];
    Storm::new(&Broker::start(|_| String::new()), Duration::from_secs(3)).run(30_000, &faults);
}

/// `EVENTS`, `FAULTS` and `SEED` in the environment change its size and its dice.
#[test]
#[ignore = "takes a quarter of an hour: scripts/test-long"]
fn long_chaos() {
    let mut rng = Rng::with_seed(number("SEED", 1) as u64);
    let mix = [(Kill, 6), (KillAndDeleteState, 2), (KillPastSession, 1), (Freeze, 6), (FreezePastSession, 1)];
    let mut round = Vec::from_iter(mix.into_iter().flat_map(|(fault, count)| vec![fault; count]));
    round.extend([Restart, Restart, AddPartition]);
    let rounds = [KillBroker, RollingRestart, KillBroker, KillBroker].into_iter().cycle().flat_map(|of_brokers| {
        rng.shuffle(&mut round);
        [&[of_brokers], &round[..]].concat()
    });
    let count = number("FAULTS", 200);
    let mut faults = Vec::from_iter(rounds.take(count - 2));
    faults.insert(count / 3, Reshard(SHARDS + 2));
    faults.insert(2 * count / 3, Reshard(SHARDS - 1));
    // The shortest session that brokers allow by default.
    Storm::new(&Broker::three(), Duration::from_secs(6)).run(number("EVENTS", 1_000_000), &faults);
}

fn number(variable: &str, default: usize) -> usize {
    std::env::var(variable).map_or(default, |number| number.parse().unwrap())
}

struct Storm<'a> {
    brokers: &'a Broker,
    platform: Platform,
    session: Duration,
    /// How many events the platform has yet to publish.
    unsent: AtomicUsize,
}

impl<'a> Storm<'a> {
    fn new(brokers: &'a Broker, session: Duration) -> Self {
        let settings = ["daemon.standby=true", "daemon.workers=1", "kafka.connect_timeout=30s"];
        let mut platform = Platform::on(brokers, &[&CHECKABLE[..], &settings].concat());
        platform.set(&format!("topics.partitions={SHARDS}"));
        platform.set(&format!("kafka.session_timeout={}s", session.as_secs()));
        Self { brokers, platform, session, unsent: AtomicUsize::new(usize::MAX) }
    }

    fn run(&self, least_events: usize, faults: &[Fault]) {
        let (platform, mut rng) = (&self.platform, Rng::with_seed(number("SEED", 1) as u64));
        // A thread has just under ten events on average.
        let events = traffic::threads(&mut rng, 0..least_events * 103 / 1000);
        let (stream, backlog) = events.split_at(events.len() - events.len() / 50);
        let instances = self.rage(stream, faults, &mut rng);
        platform.drain();

        // Whatever the dice did, one death comes in the middle of a transaction.
        instances.into_iter().for_each(Instance::stop);
        let last = self.spawn(0).ready();
        wait_until("it to have every shard", || {
            last.metric("askroute_homes") == f64::from(platform.partitions("forward"))
        });
        freeze_in_transaction(platform, &last, backlog);
        drop(last);
        let _survivors = SLOTS.map(|slot| self.spawn(slot));

        platform.assert_ended_like_process(&events);
        // This reader sees all that was ever sent, as every reader would if there were no transactions.
        let without_transactions = platform.endings("read_uncommitted").unwrap_err();
        let mut counts = BTreeMap::new();
        faults.iter().for_each(|fault| *counts.entry(fault).or_insert(0) += 1);
        println!("{} events and {} faults, {counts:?}: nothing lost or doubled", events.len(), faults.len());
        println!("without transactions: {without_transactions}");
    }

    /// Each fault runs on a thread of its own, which hands its victim back when it is over.
    fn rage(&self, events: &[Value], faults: &[Fault], rng: &mut Rng) -> [Instance; 3] {
        let (hand_back, unharmed) = mpsc::channel();
        SLOTS.into_iter().for_each(|slot| hand_back.send((slot, self.spawn(slot).ready())).unwrap());
        let victim = || unharmed.recv_timeout(PATIENCE).unwrap();
        let (started, mut partitions) = (Instant::now(), SHARDS);
        std::thread::scope(|scope| {
            let (release, released) = mpsc::channel();
            scope.spawn(move || self.feed(events, &released));
            let mut among_brokers: Option<std::thread::ScopedJoinHandle<()>> = None;
            for (index, &fault) in faults.iter().enumerate() {
                let (slot, mut instance) = victim();
                // Most faults wait for their victim to be at work. The others meet restores and rebalances.
                if rng.u8(..5) > 0 {
                    self.wait_for_work(&mut instance);
                }
                release.send(events.len() * (index + 1) / (faults.len() + 1)).unwrap();
                sleep(Duration::from_millis(rng.u64(50..400)));
                println!("{:4.0?}: fault {index} is {fault:?}, at instance {slot}'s turn", started.elapsed());
                let (hand_back, mut rng) = (hand_back.clone(), rng.fork());
                match fault {
                    KillBroker | RollingRestart => {
                        among_brokers.take().into_iter().for_each(|earlier| earlier.join().unwrap());
                        among_brokers = Some(scope.spawn(move || self.strike_brokers(fault, &mut rng)));
                        hand_back.send((slot, instance)).unwrap();
                    }
                    AddPartition => {
                        partitions += 1;
                        self.platform.add_partitions(rng.choice(["questions", "answers"]).unwrap(), partitions);
                        hand_back.send((slot, instance)).unwrap();
                    }
                    Reshard(count) => {
                        [instance, victim().1, victim().1].into_iter().for_each(kill);
                        self.reshard(count);
                        SLOTS.into_iter().for_each(|slot| hand_back.send((slot, self.spawn(slot))).unwrap());
                    }
                    _ => {
                        drop(scope.spawn(move || hand_back.send((slot, self.strike(fault, slot, instance, &mut rng)))))
                    }
                }
            }
        });
        SLOTS.map(|_| victim().1)
    }

    /// Publishes up to each count that is released, in a burst that tails off to a trickle, and at last the rest. One
    /// record in ten has no key, and so lands anywhere.
    fn feed(&self, events: &[Value], released: &Receiver<usize>) {
        let (platform, topic, mut sent, mut goal) = (&self.platform, self.platform.topic("questions"), 0, 0);
        while sent < events.len() {
            goal = match released.try_recv() {
                Ok(count) => count,
                Err(TryRecvError::Empty) => goal,
                Err(TryRecvError::Disconnected) => events.len(),
            };
            let end = events.len().min(sent + 1 + goal.saturating_sub(sent) / 10);
            for (index, event) in events.iter().enumerate().take(end).skip(sent) {
                match index % 10 {
                    0 => platform.send(BaseRecord::to(&topic).payload(event.to_string().as_bytes())),
                    _ => platform.queue(event),
                }
            }
            sent = end;
            self.unsent.store(events.len() - sent, Ordering::Relaxed);
            sleep(Duration::from_millis(30));
            (0..100).for_each(|_| platform.producer.poll(Duration::ZERO));
        }
        platform.flush();
    }

    /// Two of them are static members of the group. Two have batches so small that one is handled while another commits.
    fn spawn(&self, slot: usize) -> Instance {
        let settings: [&[&str]; 3] =
            [&["kafka.instance=0"], &["kafka.instance=1", "daemon.max_batch=1000"], &["daemon.max_batch=1000"]];
        let instance = self.platform.spawn_with(&slot.to_string(), settings[slot]);
        instance.address();
        instance
    }

    fn wait_for_work(&self, instance: &mut Instance) {
        let mut first = None;
        wait_until("an instance to handle events", || {
            assert_eq!(instance.exit_status(), None, "an instance gave up");
            let handled = instance.metric("askroute_events_total");
            handled > *first.get_or_insert(handled) || self.unsent.load(Ordering::Relaxed) == 0
        });
    }

    fn strike(&self, fault: Fault, slot: usize, instance: Instance, rng: &mut Rng) -> Instance {
        let absence = match fault {
            KillPastSession | FreezePastSession => self.session + Duration::from_millis(rng.u64(500..3000)),
            Freeze => Duration::from_millis(rng.u64(100..1500)),
            _ => Duration::ZERO,
        };
        let state_dir = instance.state_dir.clone();
        match fault {
            Freeze | FreezePastSession => {
                instance.signal("STOP");
                sleep(absence);
                instance.signal("CONT");
                return instance;
            }
            Restart => terminate(instance),
            _ => kill(instance),
        }
        if fault == KillAndDeleteState {
            std::fs::remove_dir_all(state_dir).unwrap();
        }
        sleep(absence);
        self.spawn(slot)
    }

    fn strike_brokers(&self, fault: Fault, rng: &mut Rng) {
        let nodes = if fault == KillBroker { vec![rng.u8(1..=3)] } else { Vec::from_iter(1..=self.brokers.nodes) };
        for node in nodes {
            if fault == KillBroker {
                self.brokers.kill(node);
                // Sometimes it is back before Kafka has replaced it.
                sleep(Duration::from_secs(rng.u64(..12)));
            } else {
                self.brokers.pause_node(node);
            }
            self.brokers.resume();
            wait_until("the replicas to be in step", || {
                self.platform.producer.client().fetch_metadata(None, self.session).is_ok_and(|metadata| {
                    let mut partitions = metadata.topics().iter().flat_map(|topic| topic.partitions());
                    partitions.all(|partition| partition.isr().len() == usize::from(self.brokers.nodes))
                })
            });
        }
    }

    /// It is refused until the dead instances' sessions have ended, and a broker's fault may interrupt it.
    fn reshard(&self, count: usize) {
        sleep(self.session);
        wait_until("a reshard to succeed", || {
            let output = self.platform.askroute().args(["reshard", &count.to_string()]).output().unwrap();
            println!(
                "{}",
                String::from_utf8_lossy(if output.status.success() { &output.stdout } else { &output.stderr })
            );
            output.status.success()
        });
    }
}

fn kill(mut instance: Instance) {
    assert_eq!(instance.exit_status(), None, "an instance gave up");
}

/// While a broker is dead, it may have to end without leaving its group.
fn terminate(mut instance: Instance) {
    instance.signal("TERM");
    assert!(instance.exited().success() || instance.log().contains("did not stop within daemon.shutdown_grace"));
}
