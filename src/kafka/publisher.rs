//! A producer that knows whether, and where, its records arrived.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Message};

use super::client::{Logger, OrFault, millis};
use super::iam::{MakeClient, renews_tokens};
use super::{Cluster, records};
use crate::contract::{Event, Time};
use crate::runtime::{Fault, Headers, Incoming, Outgoing, Records, clock};

/// Every first decision waits for half of this, and each look costs a few microseconds.
const RECEIPT_POLL: Duration = Duration::from_micros(100);

pub struct Publisher {
    pub(super) producer: BaseProducer<Receipts>,
    input: String,
    timeout: Duration,
}

pub(super) struct Receipts {
    logger: Logger,
    /// For each tracked partition, the offset after its last delivered record.
    ends: Vec<AtomicI64>,
    failure: Mutex<Option<(String, KafkaError)>>,
    lost_all_brokers: AtomicBool,
}

/// Which partition a record goes to.
#[derive(Clone, Copy)]
pub(super) enum Partition {
    ByKey,
    Exactly(u32),
    /// Exactly this one, whose end [`Publisher::end`] then tells.
    Tracked(u32),
}

impl ClientContext for Receipts {
    renews_tokens!();

    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.logger.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.lost_all_brokers.fetch_or(error.rdkafka_error_code() == Some(Code::AllBrokersDown), Ordering::Relaxed);
        self.logger.error(error, reason);
    }
}

impl ProducerContext for Receipts {
    /// An index into `ends`, or beyond it.
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult, tracked: usize) {
        match (result, self.ends.get(tracked)) {
            (Ok(message), Some(end)) => drop(end.fetch_max(message.offset() + 1, Ordering::Relaxed)),
            (Ok(_), None) => {}
            (Err((error, message)), _) => {
                self.failure.lock().get_or_insert((message.topic().into(), error.clone()));
            }
        }
    }
}

impl Publisher {
    pub fn new(cluster: &Cluster) -> Result<Self> {
        Self::lingering(cluster, "5")
    }

    /// One that sends each record at once, for when somebody is waiting.
    pub fn prompt(cluster: &Cluster) -> Result<Self> {
        Self::lingering(cluster, "0")
    }

    fn lingering(cluster: &Cluster, linger_ms: &str) -> Result<Self> {
        let timeout = 3 * cluster.timeout();
        let mut config = cluster.tuned(&[("linger.ms", linger_ms)]);
        config.set("message.timeout.ms", millis(timeout));
        Ok(Self::with(&config, cluster, 1, timeout)?)
    }

    pub(super) fn with(
        config: &ClientConfig,
        cluster: &Cluster,
        tracked: u32,
        timeout: Duration,
    ) -> Result<Self, Fault> {
        let ends = (0..tracked).map(|_| AtomicI64::new(0)).collect();
        let receipts =
            Receipts { logger: Logger::default(), ends, failure: Mutex::new(None), lost_all_brokers: false.into() };
        let producer = config.make(receipts).or_fault("cannot make a producer")?;
        Ok(Self { producer, input: cluster.topics.inputs[0].clone(), timeout })
    }

    /// Queues an event for the first input topic. One topic keeps the events of a thread in order.
    pub fn publish(&self, event: &Event) -> Result<(), Fault> {
        self.publish_to(&self.input, event)
    }

    pub fn publish_to(&self, topic: &str, event: &Event) -> Result<(), Fault> {
        let (key, value) =
            (Some(event.question_id.as_str().into()), Some(serde_json::to_vec(event).map_err(anyhow::Error::from)?));
        self.send(topic, Partition::ByKey, &Outgoing { key, value, headers: Headers::new() })
    }

    /// Queues a copy of a record, to be dealt with later.
    pub fn defer(&self, topic: &str, record: Incoming) -> Result<(), Fault> {
        self.send(topic, Partition::ByKey, &Outgoing { key: record.key, value: record.value, headers: record.trace })
    }

    /// Waits for room in the queue if the brokers are slow.
    pub(super) fn send(&self, topic: &str, partition: Partition, record: &Outgoing) -> Result<(), Fault> {
        self.queue(topic, partition, [record.key.as_deref(), record.value.as_deref()], &record.headers, clock::now())
    }

    pub(super) fn send_all(&self, topic: &str, partition: Partition, records: Records) -> Result<(), Fault> {
        let now = clock::now();
        records.try_for_each(|key, value, headers| self.queue(topic, partition, [key, value], &headers, now))
    }

    fn queue(
        &self,
        topic: &str,
        partition: Partition,
        [key, payload]: [Option<&[u8]>; 2],
        headers: &Headers,
        now: Time,
    ) -> Result<(), Fault> {
        let (partition, delivery_opaque) = match partition {
            Partition::ByKey => (None, usize::MAX),
            Partition::Exactly(partition) => (Some(partition as i32), usize::MAX),
            Partition::Tracked(partition) => (Some(partition as i32), partition as usize),
        };
        let (headers, timestamp) = (records::headers(headers), Some(now.millis()));
        let mut record = BaseRecord { topic, partition, key, payload, headers, timestamp, delivery_opaque };
        loop {
            match self.producer.send(record) {
                Ok(()) => return Ok(()),
                Err((KafkaError::MessageProduction(Code::QueueFull), unsent)) => {
                    self.flush()?;
                    record = unsent;
                }
                Err((error, _)) => return self.check().and(Err(error).or_fault(&format!("cannot write to {topic}"))),
            }
        }
    }

    /// Waits until every record has arrived. The library's own flush would round this up to 100 ms.
    pub fn flush(&self) -> Result<(), Fault> {
        let deadline = Instant::now() + self.timeout;
        loop {
            let waiting = self.producer.in_flight_count();
            if waiting == 0 || self.producer.context().failure.lock().is_some() {
                return self.check();
            }
            self.producer.poll(Duration::ZERO);
            if self.producer.in_flight_count() == waiting {
                if Instant::now() > deadline {
                    return Err(Fault::Transient(anyhow!("the brokers did not take our records in time")));
                }
                std::thread::sleep(RECEIPT_POLL);
            }
        }
    }

    /// Whether it has ever been cut off from every broker. Ask when nothing is in flight.
    pub(super) fn was_cut_off(&self) -> bool {
        // The count includes notices that wait to be served.
        (0..self.producer.in_flight_count()).for_each(|_| self.producer.poll(Duration::ZERO));
        self.producer.context().lost_all_brokers.load(Ordering::Relaxed)
    }

    pub(super) fn end(&self, partition: u32) -> i64 {
        self.producer.context().ends.get(partition as usize).map_or(0, |end| end.load(Ordering::Relaxed))
    }

    fn check(&self) -> Result<(), Fault> {
        let failure = self.producer.context().failure.lock().clone();
        failure.map_or(Ok(()), |(topic, error)| Err(error).or_fault(&format!("cannot write to {topic}")))
    }
}
