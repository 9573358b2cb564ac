//! Records and input offsets, published together or not at all.
//!
//! Nothing here aborts. After any failure the producer is dropped and a new one takes its transactional id, which makes
//! the broker finish the old transaction one way or the other. That also covers a commit of unknown outcome.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context, anyhow};
use rdkafka::TopicPartitionList;
use rdkafka::consumer::ConsumerGroupMetadata;
use rdkafka::error::KafkaResult;
use rdkafka::producer::{BaseProducer, Producer};

use super::client::{OrFault, millis};
use super::publisher::Receipts;
use super::{Cluster, Publisher};
use crate::runtime::Fault;

pub(super) struct Transactions {
    pub publisher: Arc<Publisher>,
    timeout: Duration,
}

impl Transactions {
    pub fn start(cluster: &Cluster, name: &str, tracked_partitions: u32) -> Result<Self, Fault> {
        let timeout = cluster.settings.transaction_timeout;
        let mut config = cluster.config();
        config
            .set("transactional.id", format!("{}-{name}", cluster.group))
            .set("transaction.timeout.ms", millis(timeout));
        let transactions =
            Self { publisher: Publisher::with(&config, cluster, tracked_partitions, timeout)?.into(), timeout };
        transactions.call("cannot start transactions", |producer, timeout| producer.init_transactions(timeout))?;
        Ok(transactions)
    }

    pub fn commit(
        &self,
        offsets: TopicPartitionList,
        group: &Arc<ConsumerGroupMetadata>,
        send: impl FnOnce(&Publisher) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let group = group.clone();
        self.publisher.producer.begin_transaction().or_fault("cannot begin a transaction")?;
        // Offsets go first. A member that lost its place is then fenced before it writes, and the wait for the last
        // transaction's markers costs retry.backoff.ms here, against a fixed 20 ms when records come first.
        self.call("cannot commit offsets", move |producer, timeout| {
            producer.send_offsets_to_transaction(&offsets, &group, timeout)
        })?;
        send(&self.publisher)?;
        self.publisher.flush()?;
        self.call("cannot commit", |producer, timeout| producer.commit_transaction(timeout))
    }

    /// Once the library has lost the coordinator, these calls can ignore their timeout and never return. So they run on
    /// a thread that can be left behind, which is safe because the next producer fences this one.
    fn call(
        &self,
        doing: &str,
        call: impl FnOnce(&BaseProducer<Receipts>, Duration) -> KafkaResult<()> + Send + 'static,
    ) -> Result<(), Fault> {
        let (publisher, timeout, (reply, answer)) = (self.publisher.clone(), self.timeout, mpsc::channel());
        let thread = std::thread::Builder::new().spawn(move || reply.send(call(&publisher.producer, timeout)));
        thread.context("cannot start a thread")?;
        let answer = answer.recv_timeout(timeout + Duration::from_secs(1));
        answer.map_err(|_| Fault::Transient(anyhow!("{doing}: the client library did not return")))?.or_fault(doing)
    }
}
