//! A member of the consumer group that reads nothing until it is told where to start.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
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
use crate::runtime::{Fault, Origin, Polled};

/// A poll's records are decoded together, and should still be in the processor's cache when they are handled.
const MAX_POLL_RECORDS: usize = 200;
const MAX_POLL_BYTES: usize = 128 << 10;

/// The library unpacks all that one fetch brings before it counts any of it, and text can shrink a thousandfold. A
/// broker still sends a larger batch, on its own.
const FETCH_BYTES: &str = "65536";

/// Some 50 ms of work. The library counts only values, and takes a few hundred bytes more for each record.
const TUNING: &[(&str, &str)] = &[("queued.max.messages.kbytes", "3072"), ("queued.min.messages", "10000")];

/// A process with the same `kafka.instance` takes its place back well within this time.
const RIVAL_ANSWERS_WITHIN: Duration = Duration::from_secs(10);

pub(super) struct Member {
    pub consumer: BaseConsumer<Rebalances>,
    topics: Vec<Arc<str>>,
    /// The rebalance that the current work began under.
    term: u64,
    /// Whether a partition has come to a batch that cannot be unpacked, since reading last started.
    pub is_stuck: bool,
    waiting: Waiting,
    worker: usize,
    /// When it took the place of a member that was fenced.
    replaced_at: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Rebalances {
    logger: Logger,
    /// How many there have been, and what the last one assigned.
    latest: Mutex<(u64, Option<Vec<Place>>)>,
    /// Whether the group is waiting for this member to give up its partitions.
    is_revoking: AtomicBool,
    is_closing: AtomicBool,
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
    /// Accepts an assignment without fetching from it, so that the group moves on while state is restored. A
    /// revocation is answered by [`Member::stop`], so that the worker can first commit what it has handled.
    fn rebalance(&self, consumer: &BaseConsumer<Self>, change: RDKafkaRespErr, partitions: &mut TopicPartitionList) {
        let assigned = change == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
        let places =
            partitions.elements().iter().map(|element| (element.topic().into(), element.partition())).collect();
        let mut latest = self.latest.lock();
        *latest = (latest.0 + 1, assigned.then_some(places));
        if !assigned && !self.is_closing.load(Ordering::Relaxed) {
            self.is_revoking.store(true, Ordering::Relaxed);
        } else if let Err(error) =
            if assigned { consumer.assign(&TopicPartitionList::new()) } else { consumer.unassign() }
        {
            warn!("cannot answer a rebalance: {error}");
        }
    }
}

impl Member {
    pub fn new(cluster: &Cluster, worker: usize) -> Result<Self, Fault> {
        let (mut config, topics) = (cluster.tuned(TUNING), cluster.topics.subscribed());
        let fetch_bytes = cluster.input_fetch_bytes.as_deref().unwrap_or(FETCH_BYTES);
        // To a consumer the second is only the least that the library accepts for a fetch.
        config.set("fetch.max.bytes", fetch_bytes).set("message.max.bytes", fetch_bytes);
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
            is_stuck: false,
            waiting: Waiting::default(),
            worker,
            replaced_at: None,
        })
    }

    /// The library ends a static member for good once the broker says that another has its name. That also happens with
    /// no rival, when a coordinator's failover outlasts the session and the member joins again. So it gets a second try.
    pub fn replace_if_fenced(&mut self, cluster: &Cluster) -> Result<(), Fault> {
        let Some((code, _)) = self.consumer.client().fatal_error() else { return Ok(()) };
        if self.replaced_at.is_some_and(|at| at.elapsed() < RIVAL_ANSWERS_WITHIN) {
            return Err(KafkaError::MessageConsumptionFatal(code)).or_fault("cannot stay in the group");
        }
        *self = Self::new(cluster, self.worker)?;
        self.replaced_at = Some(Instant::now());
        Ok(())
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
        let is_revoking = self.consumer.context().is_revoking.swap(false, Ordering::Relaxed);
        if is_revoking || self.consumer.assignment().or_fault("cannot read the assignment")?.count() > 0 {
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
        while !self.positions()?.is_empty() {
            if Instant::now() > deadline {
                return Err(Fault::Transient(anyhow!("the consumer did not rewind")));
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }

    /// It returns every record that it takes, since the positions count them.
    pub fn poll(&mut self, mut wait: Duration, sources: &Sources) -> Result<Vec<Polled>, Fault> {
        let (mut batch, mut bytes) = (self.waiting.release(&self.consumer, sources)?, 0);
        while batch.len() < MAX_POLL_RECORDS && bytes < MAX_POLL_BYTES {
            match self.consumer.poll(std::mem::take(&mut wait)) {
                None => break,
                Some(Err(KafkaError::MessageConsumption(Code::BadCompression))) => {
                    self.is_stuck = true;
                    break;
                }
                Some(Err(error)) => check(error)?,
                Some(Ok(message)) => {
                    let name = message.topic();
                    let topic =
                        self.topics.iter().find(|topic| ***topic == *name).cloned().unwrap_or_else(|| name.into());
                    bytes += message.payload_len() + message.key_len();
                    let read_at =
                        Origin { topic: topic.clone(), partition: message.partition(), offset: message.offset() };
                    let polled = Polled { read_at, record: records::incoming(&message, topic) };
                    batch.extend(self.waiting.admit(polled, &self.consumer, sources)?);
                }
            }
        }
        if batch.is_empty() { self.check_term().map(|()| batch) } else { Ok(batch) }
    }

    /// For each partition that has moved, the offset after all that was polled, transaction markers included.
    pub fn positions(&self) -> Result<BTreeMap<Place, i64>, Fault> {
        let positions = self.consumer.position().or_fault("cannot read the consumer's position")?;
        let moved = positions.elements().into_iter().filter_map(|element| match element.offset() {
            Offset::Offset(offset) => Some(((element.topic().into(), element.partition()), offset)),
            _ => None,
        });
        Ok(moved.chain(self.waiting.positions()).collect())
    }

    fn serve(&self, wait: Duration) -> Result<(), Fault> {
        match self.consumer.poll(wait) {
            Some(Err(error)) => check(error),
            // A record now is left over from an earlier term, and will be read again.
            Some(Ok(_)) | None => Ok(()),
        }
    }

    pub fn check_term(&self) -> Result<(), Fault> {
        if self.consumer.context().latest.lock().0 == self.term { Ok(()) } else { Err(Fault::Interrupted) }
    }
}

fn check(error: KafkaError) -> Result<(), Fault> {
    match error {
        KafkaError::MessageConsumptionFatal(Code::FencedInstanceId) => Err(Fault::Transient(error.into())),
        _ => check_poll_error(error),
    }
}

impl Drop for Member {
    /// Closing waits for every revocation to be answered.
    fn drop(&mut self) {
        self.consumer.context().is_closing.store(true, Ordering::Relaxed);
        if let Err(fault) = self.stop() {
            warn!("{:#}", anyhow::Error::from(fault));
        }
    }
}
