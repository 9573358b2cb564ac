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
use rdkafka::error::KafkaResult;
use rdkafka::producer::{BaseProducer, Producer};

use super::client::{OrFault, millis};
use super::publisher::Receipts;
use super::{Cluster, Publisher};
use crate::runtime::Fault;

/// A call that takes this long is suspected of waiting for a dead broker.
const SLOW_CALL: Duration = Duration::from_secs(1);

pub(super) struct Transactions {
    /// They take turns. After a commit a producer must wait for its markers, but the outcome is already decided.
    publishers: [Arc<Publisher>; 2],
    /// Once the library has lost the coordinator, its calls can ignore their timeout and never return. So they run on
    /// a thread that can be left behind, which is safe because the next producer fences this one.
    caller: ThreadPool,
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
        let mut transactions = Self { publishers, caller, timeout, brokers: None, any_topic };
        for publisher in &transactions.publishers {
            transactions.call(publisher, "cannot start transactions", BaseProducer::init_transactions)?;
        }
        transactions.brokers = transactions.live_brokers();
        Ok(transactions)
    }

    /// The transactional ids of the worker with this name.
    pub fn ids(cluster: &Cluster, name: &str) -> [String; 2] {
        ['a', 'b'].map(|turn| format!("{}-{name}-{turn}", cluster.group))
    }

    pub fn commit(
        &mut self,
        offsets: TopicPartitionList,
        group: &Arc<ConsumerGroupMetadata>,
        send: impl FnOnce(&Publisher) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.publishers.reverse();
        let (publisher, group) = (&self.publishers[0], group.clone());
        publisher.producer.begin_transaction().or_fault("cannot begin a transaction")?;
        // Offsets go first. A member that lost its place is then fenced before it writes, and any wait for markers
        // costs retry.backoff.ms here, against a fixed 20 ms when records come first.
        self.call(publisher, "cannot commit offsets", move |producer, timeout| {
            producer.send_offsets_to_transaction(&offsets, &group, timeout)
        })?;
        send(publisher)?;
        publisher.flush()?;
        self.call(publisher, "cannot commit", BaseProducer::commit_transaction)
    }

    /// Whether a producer has ever been cut off from every broker.
    pub fn was_cut_off(&self) -> bool {
        self.publishers.iter().any(|publisher| publisher.was_cut_off())
    }

    /// The offset after the last commit's last record in a tracked partition, or an earlier one if it had none.
    pub fn end(&self, partition: u32) -> i64 {
        self.publishers[0].end(partition)
    }

    fn call(
        &self,
        publisher: &Arc<Publisher>,
        doing: &str,
        call: impl FnOnce(&BaseProducer<Receipts>, Duration) -> KafkaResult<()> + Send + 'static,
    ) -> Result<(), Fault> {
        let (publisher, timeout, (reply, answer)) = (publisher.clone(), self.timeout, mpsc::channel());
        self.caller.spawn(move || drop(reply.send(call(&publisher.producer, timeout))));
        let deadline = Instant::now() + timeout;
        loop {
            if let Ok(answer) = answer.recv_timeout(SLOW_CALL) {
                return answer.or_fault(doing);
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
