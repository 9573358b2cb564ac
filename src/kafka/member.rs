//! A member of the consumer group that reads nothing until it is told where to start.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, ConsumerGroupMetadata};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, Message, Offset, TopicPartitionList};
use tracing::warn;

use super::client::{Logger, OrFault, check_poll_error};
use super::iam::{MakeClient, renews_tokens};
use super::partitions::Place;
use super::waiting::Waiting;
use super::{Cluster, records};
use crate::intake::Sources;
use crate::runtime::{Fault, Incoming, Origin};

/// Larger batches fall out of the processor's cache, which costs more than the commits that they save.
const MAX_BATCH_BYTES: usize = 2 << 20;

/// The library unpacks all that one fetch brings before it counts any of it, and text can shrink a thousandfold. A
/// broker still sends a larger batch, on its own.
const FETCH_BYTES: &str = "65536";

pub(super) struct Member {
    pub consumer: BaseConsumer<Rebalances>,
    topics: Vec<Arc<str>>,
    /// The rebalance that the current work began under.
    term: u64,
    /// Where the records of the last poll lie.
    polled: Vec<Origin>,
    /// Whether a partition has come to a batch that cannot be unpacked, since reading last started.
    pub is_stuck: bool,
    waiting: Waiting,
}

#[derive(Default)]
pub(super) struct Rebalances {
    logger: Logger,
    /// How many there have been, and what the last one assigned.
    latest: Mutex<(u64, Option<Vec<Place>>)>,
}

impl ClientContext for Rebalances {
    renews_tokens!();

    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.logger.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.logger.error(error, reason);
    }
}

impl ConsumerContext for Rebalances {
    /// Accepts an assignment without fetching from it, so that the group moves on while state is restored. No
    /// transaction is open during a poll, so a revocation has nothing to finish.
    fn rebalance(&self, consumer: &BaseConsumer<Self>, change: RDKafkaRespErr, partitions: &mut TopicPartitionList) {
        let assigned = change == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
        let places =
            partitions.elements().iter().map(|element| (element.topic().into(), element.partition())).collect();
        let mut latest = self.latest.lock();
        *latest = (latest.0 + 1, assigned.then_some(places));
        if let Err(error) = if assigned { consumer.assign(&TopicPartitionList::new()) } else { consumer.unassign() } {
            warn!("cannot answer a rebalance: {error}");
        }
    }
}

impl Member {
    pub fn new(cluster: &Cluster, worker: usize) -> Result<Self, Fault> {
        let (mut config, topics) = (cluster.tuned(&[("fetch.max.bytes", FETCH_BYTES)]), cluster.topics.subscribed());
        // To a consumer this is only the least that the library accepts for a fetch.
        config.set("message.max.bytes", FETCH_BYTES);
        if !cluster.settings.instance.is_empty() {
            // A static member that returns gets its old assignment, even if it now asks for other topics.
            let subscription = crc32fast::hash(topics.join(",").as_bytes());
            config.set("group.instance.id", format!("{}-{worker}-{subscription:08x}", cluster.settings.instance));
        }
        let consumer: BaseConsumer<_> = config.make(Rebalances::default()).or_fault("cannot make a consumer")?;
        consumer.subscribe(&topics).or_fault("cannot subscribe")?;
        Ok(Self {
            consumer,
            topics: topics.into_iter().map(Arc::from).collect(),
            term: 0,
            polled: Vec::new(),
            is_stuck: false,
            waiting: Waiting::default(),
        })
    }

    /// Stops fetching, and starts a new term if the group has assigned anything.
    pub fn assignment(&mut self) -> Result<(Vec<Place>, ConsumerGroupMetadata), Fault> {
        self.stop()?;
        let wait = if self.consumer.context().latest.lock().1.is_some() { 0 } else { 100 };
        self.serve(Duration::from_millis(wait))?;
        let (term, places) = self.consumer.context().latest.lock().clone();
        self.term = term;
        places.zip(self.consumer.group_metadata()).ok_or(Fault::Interrupted)
    }

    pub fn stop(&mut self) -> Result<(), Fault> {
        self.is_stuck = false;
        self.waiting.clear(&self.consumer)?;
        if self.consumer.assignment().or_fault("cannot read the assignment")?.count() > 0 {
            self.consumer.unassign().or_fault("cannot stop reading")?;
        }
        Ok(())
    }

    /// Keeps the membership alive while nothing is being fetched, and says if the term has ended.
    pub fn stay(&self) -> Result<(), Fault> {
        self.serve(Duration::ZERO)?;
        self.check_term()
    }

    pub fn start(&self, offsets: &TopicPartitionList) -> Result<(), Fault> {
        self.consumer.assign(offsets).or_fault("cannot start reading")?;
        // Positions from before a failure are cleared in the background, and committing one would skip records.
        let deadline = Instant::now() + Duration::from_secs(5);
        while !self.positions(0)?.is_empty() {
            if Instant::now() > deadline {
                return Err(Fault::Transient(anyhow!("the consumer did not rewind")));
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }

    pub fn poll(&mut self, max_records: usize, mut wait: Duration, sources: &Sources) -> Result<Vec<Incoming>, Fault> {
        let (mut batch, mut bytes): (Vec<_>, _);
        ((self.polled, batch), bytes) = (self.waiting.release(&self.consumer, sources)?.into_iter().unzip(), 0);
        while batch.len() < max_records && bytes < MAX_BATCH_BYTES {
            match self.consumer.poll(std::mem::take(&mut wait)) {
                None => break,
                Some(Err(KafkaError::MessageConsumption(Code::BadCompression))) => {
                    self.is_stuck = true;
                    break;
                }
                Some(Err(error)) => check_poll_error(error)?,
                Some(Ok(message)) => {
                    let name = message.topic();
                    let topic =
                        self.topics.iter().find(|topic| ***topic == *name).cloned().unwrap_or_else(|| name.into());
                    bytes += message.payload_len() + message.key_len();
                    let read_at =
                        Origin { topic: topic.clone(), partition: message.partition(), offset: message.offset() };
                    let held = (read_at, records::incoming(&message, topic));
                    if let Some((read_at, record)) = self.waiting.admit(held, &self.consumer, sources)? {
                        self.polled.push(read_at);
                        batch.push(record);
                    }
                }
            }
        }
        self.check_term().map(|()| batch)
    }

    /// For each partition that has moved, the offset after all that was polled, transaction markers included, or of
    /// the first of the last `unhandled` records.
    pub fn positions(&self, unhandled: usize) -> Result<BTreeMap<Place, i64>, Fault> {
        let positions = self.consumer.position().or_fault("cannot read the consumer's position")?;
        let moved = positions.elements().into_iter().filter_map(|element| match element.offset() {
            Offset::Offset(offset) => Some(((element.topic().into(), element.partition()), offset)),
            _ => None,
        });
        let unhandled = self.polled.iter().rev().take(unhandled);
        let mut positions: BTreeMap<Place, i64> = moved.chain(self.waiting.positions()).collect();
        positions.extend(unhandled.map(|record| ((record.topic.to_string(), record.partition), record.offset)));
        Ok(positions)
    }

    fn serve(&self, wait: Duration) -> Result<(), Fault> {
        match self.consumer.poll(wait) {
            Some(Err(error)) => check_poll_error(error),
            // A record now is left over from an earlier term, and will be read again.
            Some(Ok(_)) | None => Ok(()),
        }
    }

    fn check_term(&self) -> Result<(), Fault> {
        if self.consumer.context().latest.lock().0 == self.term { Ok(()) } else { Err(Fault::Interrupted) }
    }
}
