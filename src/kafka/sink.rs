//! A producer for many callers at once, each of whom waits for its own records alone.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use rdkafka::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer, ProducerContext, ThreadedProducer};
use tokio::sync::oneshot;

use super::client::{Logger, OrFault, millis};
use super::iam::{MakeClient, renews_tokens};
use super::publisher::Partition;
use super::{Cluster, Publisher};
use crate::contract::Id;
use crate::runtime::{Fault, Headers, Outgoing};

const METADATA_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Sink {
    producer: ThreadedProducer<Acknowledger>,
    topic: String,
}

struct Acknowledger(Logger);

impl ClientContext for Acknowledger {
    renews_tokens!();

    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.0.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.0.error(error, reason);
    }
}

impl ProducerContext for Acknowledger {
    type DeliveryOpaque = Box<oneshot::Sender<KafkaResult<()>>>;

    fn delivery(&self, result: &DeliveryResult, caller: Self::DeliveryOpaque) {
        // A caller that has stopped waiting has reported a failure already.
        let _ = caller.send(result.as_ref().map(drop).map_err(|(error, _)| error.clone()));
    }
}

impl Sink {
    /// A record that no broker has taken within `timeout` is dropped.
    pub fn new(cluster: &Cluster, topic: &str, timeout: Duration) -> Result<Self> {
        let mut config = cluster.config();
        let producer = config.set("message.timeout.ms", millis(timeout)).make(Acknowledger(Logger::default()));
        Ok(Self { producer: producer.or_fault("cannot make a producer")?, topic: topic.into() })
    }

    /// Sends events as JSON, in order, and returns once every in-sync replica has them all.
    pub async fn send(&self, events: &[(Id, Vec<u8>)]) -> Result<()> {
        let receipts = events.iter().map(|(question_id, json)| self.queue(question_id.as_str(), json));
        for receipt in receipts.collect::<Result<Vec<_>>>()? {
            receipt.await?.with_context(|| self.failure())?;
        }
        Ok(())
    }

    pub(super) fn queue(&self, key: &str, value: &[u8]) -> Result<oneshot::Receiver<KafkaResult<()>>> {
        let (sender, receipt) = oneshot::channel();
        let record = BaseRecord::with_opaque_to(&self.topic, Box::new(sender)).key(key).payload(value);
        self.producer.send(record).map(|()| receipt).map_err(|(error, _)| error).with_context(|| self.failure())
    }

    fn failure(&self) -> String {
        format!("cannot write to {}", self.topic)
    }

    /// Whether a broker answers, and knows the topic. It fails if this producer can never send again.
    pub fn is_up(&self) -> Result<bool> {
        if let Some((_, reason)) = self.producer.client().fatal_error() {
            bail!("the producer has failed for good: {reason}");
        }
        let metadata = self.producer.client().fetch_metadata(Some(&self.topic), METADATA_TIMEOUT);
        Ok(metadata.is_ok_and(|metadata| metadata.topics().iter().all(|topic| topic.error().is_none())))
    }
}

impl Publisher {
    /// Queues an event that is JSON already.
    pub fn publish_json(&self, topic: &str, question_id: &str, json: &[u8]) -> Result<(), Fault> {
        let record = Outgoing { key: Some(question_id.into()), value: Some(json.into()), headers: Headers::new() };
        self.send(topic, Partition::ByKey, &record)
    }
}
