//! How long questions wait while Kafka changes under the daemons.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rdkafka::admin::NewPartitions;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseProducer, BaseRecord};
use rdkafka::{Message, Offset};

use crate::support::{Broker, PATIENCE, Platform, wait_until};
use crate::traffic::{OPINION, question};

const PERIOD: Duration = Duration::from_millis(200);

/// A platform that asks five questions a second, and reads their decisions.
struct Asker<'a> {
    platform: &'a Platform,
    producer: BaseProducer,
    decisions: BaseConsumer,
    asked: usize,
}

impl<'a> Asker<'a> {
    fn new(platform: &'a Platform) -> Self {
        // Or the waits would be these clients' own.
        let mut config = platform.client();
        config.set("topic.metadata.refresh.interval.ms", "1000").set("partitioner", "murmur2_random");
        let decisions: BaseConsumer = config.create().unwrap();
        decisions.assign(&platform.everywhere(&["decisions"], Offset::Beginning)).unwrap();
        let producer = config.remove("group.id").set("enable.idempotence", "true").create().unwrap();
        Self { platform, producer, decisions, asked: 0 }
    }

    /// Asks so many, checks that each is decided once, and gives the longest wait.
    fn ask(&mut self, questions: usize) -> Duration {
        let (topic, started, total) = (self.platform.topic("questions"), Instant::now(), self.asked + questions);
        let (mut waiting, mut longest, mut next_at) = (BTreeMap::new(), Duration::ZERO, started);
        while self.asked < total || !waiting.is_empty() {
            assert!(Instant::now() < next_at + PATIENCE, "{} questions were never decided", waiting.len());
            if self.asked < total && Instant::now() >= next_at {
                let id = self.asked.to_string();
                self.producer
                    .send(BaseRecord::to(&topic).key(&id).payload(&question(&id, OPINION).to_string()))
                    .unwrap();
                waiting.insert(id.into_bytes(), Instant::now());
                (self.asked, next_at) = (self.asked + 1, next_at + PERIOD);
            }
            self.producer.poll(Duration::ZERO);
            if let Some(Ok(decision)) = self.decisions.poll(PERIOD / 10) {
                longest =
                    longest.max(waiting.remove(decision.key().unwrap()).expect("a decision came twice").elapsed());
            }
        }
        longest
    }
}

fn add_partitions(platform: &Platform, total: usize) {
    let topic = platform.topic("questions");
    let growth = [NewPartitions::new(&topic, total)];
    platform.admin(async |admin, options| admin.create_partitions(&growth, options).await).unwrap().remove(0).unwrap();
}

#[test]
#[ignore = "a benchmark of a few minutes: scripts/test --test kafka failover -- --ignored --nocapture"]
fn waits_on_three_brokers_with_default_timeouts() {
    let brokers = Broker::three();
    let defaults = ["kafka.session_timeout=15s", "kafka.transaction_timeout=10s", "topics.output_partitions=1"];
    let platform = Platform::on(&brokers, &[&defaults[..], &["daemon.workers=1"]].concat());
    let daemons = ["a", "b"].map(|name| platform.start(name));
    wait_until("the shards to be shared", || daemons.iter().all(|daemon| daemon.metric("askroute_homes") == 2.0));
    let mut asker = Asker::new(&platform);
    println!("undisturbed: {:.1?}", asker.ask(10));
    add_partitions(&platform, 6);
    println!("after partitions were added: {:.1?}", asker.ask(50));
    for node in 1..=3 {
        brokers.kill(node);
        println!("after broker {node} was killed: {:.1?}", asker.ask(75));
        brokers.resume();
        println!("after it came back: {:.1?}", asker.ask(25));
    }
    assert_eq!(platform.read("decisions").len(), asker.asked);
}
