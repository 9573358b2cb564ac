//! Records and input offsets, published together or not at all.
//!
//! Nothing here aborts. After any failure the producer is dropped and a new one takes its transactional id, which makes
//! the broker finish the old transaction one way or the other. That also covers a commit of unknown outcome.

use std::time::Duration;

use rdkafka::TopicPartitionList;
use rdkafka::consumer::ConsumerGroupMetadata;
use rdkafka::producer::Producer;

use super::client::{OrFault, millis};
use super::{Cluster, Publisher};
use crate::runtime::Fault;

pub(super) struct Transactions {
    pub publisher: Publisher,
    timeout: Duration,
}

impl Transactions {
    pub fn start(cluster: &Cluster, name: &str, tracked_partitions: u32) -> Result<Self, Fault> {
        let timeout = cluster.settings.transaction_timeout;
        let mut config = cluster.config();
        config
            .set("transactional.id", format!("{}-{name}", cluster.group))
            .set("transaction.timeout.ms", millis(timeout));
        let publisher = Publisher::with(&config, cluster, tracked_partitions, timeout)?;
        publisher.producer.init_transactions(cluster.timeout()).or_fault("cannot start transactions")?;
        Ok(Self { publisher, timeout })
    }

    pub fn commit(
        &self,
        offsets: &TopicPartitionList,
        group: &ConsumerGroupMetadata,
        send: impl FnOnce(&Publisher) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let producer = &self.publisher.producer;
        producer.begin_transaction().or_fault("cannot begin a transaction")?;
        // Offsets go first. A member that lost its place is then fenced before it writes, and the wait for the last
        // transaction's markers costs retry.backoff.ms here, against a fixed 20 ms when records come first.
        producer.send_offsets_to_transaction(offsets, group, self.timeout).or_fault("cannot commit offsets")?;
        send(&self.publisher)?;
        self.publisher.flush()?;
        producer.commit_transaction(self.timeout).or_fault("cannot commit")
    }
}
