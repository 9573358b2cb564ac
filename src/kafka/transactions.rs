//! Records and input offsets, published together or not at all.
//!
//! Nothing here aborts. After any failure the producers are dropped and new ones take their transactional ids, which
//! makes the broker finish an old transaction one way or the other. That also covers a commit of unknown outcome.

use std::collections::BTreeSet;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use rayon::{ThreadPool, ThreadPoolBuilder};
use rdkafka::TopicPartitionList;
use rdkafka::consumer::ConsumerGroupMetadata;
use rdkafka::producer::Producer;

use super::client::{OrFault, millis};
use super::publisher::Partition;
use super::{Cluster, Publisher};
use crate::runtime::{Fault, Records};

/// A call that takes this long is suspected of waiting for a dead broker.
const SLOW_CALL: Duration = Duration::from_secs(1);

/// The library copies what it is given, so a large transaction is handed over in steps of about this size.
const MAX_QUEUED_BYTES: usize = 1 << 20;

/// The records for one topic, and where they go in it.
pub(super) type Writes = (String, Partition, Records);

type Answer = mpsc::Receiver<Result<(), Fault>>;

pub(super) struct Transactions {
    /// They take turns. After a commit a producer must wait for its markers, but the outcome is already decided.
    publishers: [Arc<Publisher>; 2],
    /// Once the library has lost the coordinator, its calls can ignore their timeout and never return. So they run on
    /// a thread that can be left behind, which is safe because the next producer fences this one. It also lets the
    /// worker go on during a commit.
    caller: ThreadPool,
    committing: Option<Answer>,
    timeout: Duration,
    /// The live brokers when the producers started.
    brokers: Option<BTreeSet<i32>>,
    /// Asking about one topic is the cheapest way to list them.
    any_topic: String,
}

impl Transactions {
    pub fn start(cluster: &Cluster, name: &str, tracked_partitions: u32) -> Result<Self, Fault> {
        let (timeout, mut config) = (cluster.settings.transaction_timeout, cluster.config());
        config.set("transaction.timeout.ms", millis(timeout));
        let [a, b] = Self::ids(cluster, name);
        let mut publisher = |id| {
            config.set("transactional.id", id);
            Publisher::with(&config, cluster, tracked_partitions, timeout).map(Arc::new)
        };
        let caller = ThreadPoolBuilder::new().num_threads(1).build().context("cannot start a thread")?;
        let (publishers, any_topic) = ([publisher(a)?, publisher(b)?], cluster.topics.changelog.clone());
        let mut transactions = Self { publishers, caller, committing: None, timeout, brokers: None, any_topic };
        for publisher in &transactions.publishers {
            let doing = "cannot start transactions";
            let topic = transactions.any_topic.clone();
            let init = move |Publisher { producer, .. }: &Publisher| {
                // If no broker is connected when it looks for the coordinator, the library waits half a second.
                producer.client().fetch_metadata(Some(&topic), SLOW_CALL).ok();
                producer.init_transactions(timeout).or_fault(doing)
            };
            transactions.wait(&transactions.call(publisher, init), doing)?;
        }
        transactions.brokers = transactions.live_brokers();
        Ok(transactions)
    }

    /// The transactional ids of the worker with this name.
    pub fn ids(cluster: &Cluster, name: &str) -> [String; 2] {
        ['a', 'b'].map(|turn| format!("{}-{name}-{turn}", cluster.group))
    }

    /// Only once the last commit has finished.
    pub fn start_commit(
        &mut self,
        offsets: TopicPartitionList,
        group: Arc<ConsumerGroupMetadata>,
        writes: Vec<Writes>,
    ) {
        self.publishers.reverse();
        let timeout = self.timeout;
        self.committing = Some(self.call(&self.publishers[0], move |publisher| {
            let producer = &publisher.producer;
            producer.begin_transaction().or_fault("cannot begin a transaction")?;
            // Offsets go first. A member that lost its place is then fenced before it writes, and any wait for markers
            // costs retry.backoff.ms here, against a fixed 20 ms when records come first.
            producer.send_offsets_to_transaction(&offsets, &group, timeout).or_fault("cannot commit offsets")?;
            let mut queued_bytes = 0;
            for (topic, partition, records) in writes {
                if queued_bytes > MAX_QUEUED_BYTES {
                    publisher.flush()?;
                    queued_bytes = 0;
                }
                queued_bytes += records.size_bytes();
                publisher.send_all(&topic, partition, records)?;
            }
            publisher.flush()?;
            producer.commit_transaction(timeout).or_fault("cannot commit")
        }));
    }

    pub fn finish_commit(&mut self) -> Result<(), Fault> {
        self.committing.take().map_or(Ok(()), |answer| self.wait(&answer, "cannot commit"))
    }

    /// Whether a producer has ever been cut off from every broker. During a commit, that commit will tell.
    pub fn was_cut_off(&self) -> bool {
        self.committing.is_none() && self.publishers.iter().any(|publisher| publisher.was_cut_off())
    }

    /// The offset after the last commit's last record in a tracked partition, or an earlier one if it had none.
    pub fn end(&self, partition: u32) -> i64 {
        self.publishers[0].end(partition)
    }

    fn call(
        &self,
        publisher: &Arc<Publisher>,
        call: impl FnOnce(&Publisher) -> Result<(), Fault> + Send + 'static,
    ) -> Answer {
        let (publisher, (reply, answer)) = (publisher.clone(), mpsc::channel());
        self.caller.spawn(move || drop(reply.send(call(&publisher))));
        answer
    }

    fn wait(&self, answer: &Answer, doing: &str) -> Result<(), Fault> {
        let deadline = Instant::now() + self.timeout;
        loop {
            if let Ok(answer) = answer.recv_timeout(SLOW_CALL) {
                return answer;
            }
            if Instant::now() > deadline + SLOW_CALL {
                return Err(Fault::Transient(anyhow!("{doing}: the client library did not return")));
            }
            // The library waits for ever for a coordinator that has left the cluster, while a new producer finds the next.
            if self.brokers.as_ref().is_some_and(|known| self.live_brokers().is_some_and(|live| live != *known)) {
                return Err(Fault::Transient(anyhow!("{doing}: a broker has left or joined")));
            }
        }
    }

    /// Nothing if no broker answers soon.
    fn live_brokers(&self) -> Option<BTreeSet<i32>> {
        let metadata = self.publishers[0].producer.client().fetch_metadata(Some(&self.any_topic), SLOW_CALL).ok()?;
        Some(metadata.brokers().iter().map(|broker| broker.id()).collect())
    }
}
