//! Reads committed records from given offsets, outside any group.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{BorrowedMessage, Message};

use super::Cluster;
use super::client::{Logger, OrFault, check_poll_error};
use super::iam::MakeClient;
use super::partitions::list;
use crate::runtime::Fault;

const LEADER_LOOKUP: Duration = Duration::from_millis(250);

pub struct Reader {
    consumer: BaseConsumer<Logger>,
    topic: String,
    patience: Duration,
}

pub enum Read<'a> {
    Record(Record<'a>),
    /// A partition has no more committed records for now.
    End(u32),
    Nothing,
}

pub struct Record<'a>(pub(super) BorrowedMessage<'a>);

impl Record<'_> {
    pub fn value(&self) -> &[u8] {
        self.0.payload().unwrap_or_default()
    }
}

impl Reader {
    /// Reads all of a topic's partitions from the beginning, and says how many there are.
    pub fn from_beginning(cluster: &Cluster, topic: &str) -> Result<(Self, u32), Fault> {
        let partitions = cluster.probe()?.partitions(topic)?.ok_or_else(|| anyhow!("there is no topic {topic}"))?;
        let reader = Self::new(cluster, topic)?;
        reader.start((0..partitions).map(|partition| (partition, Offset::Beginning)))?;
        Ok((reader, partitions))
    }

    pub(super) fn new(cluster: &Cluster, topic: &str) -> Result<Self, Fault> {
        Self::tuned(cluster, topic, &[("fetch.wait.max.ms", "10")])
    }

    pub(super) fn tuned(cluster: &Cluster, topic: &str, properties: &[(&str, &str)]) -> Result<Self, Fault> {
        let mut config = cluster.tuned(properties);
        config.set("enable.partition.eof", "true");
        let consumer = config.make(Logger::default()).or_fault("cannot make a consumer")?;
        Ok(Self { consumer, topic: topic.into(), patience: cluster.timeout() })
    }

    /// Replaces whatever was being read.
    pub(super) fn start(&self, from: impl IntoIterator<Item = (u32, Offset)>) -> Result<(), Fault> {
        let from: Vec<_> =
            from.into_iter().map(|(partition, at)| ((self.topic.clone(), partition as i32), at)).collect();
        if !from.is_empty() {
            // Left to itself, the library takes up to a second to look for the leaders. It does so if this fails.
            self.consumer.fetch_metadata(Some(&self.topic), LEADER_LOOKUP).ok();
        }
        let from = list(from.iter().map(|(place, offset)| (place, *offset)))?;
        self.consumer.assign(&from).or_fault("cannot start reading")
    }

    pub fn poll(&self, wait: Duration) -> Result<Read<'_>, Fault> {
        match self.consumer.poll(wait) {
            None => Ok(Read::Nothing),
            Some(Ok(message)) => Ok(Read::Record(Record(message))),
            Some(Err(KafkaError::PartitionEOF(partition))) => Ok(Read::End(partition as u32)),
            Some(Err(KafkaError::MessageConsumption(Code::AutoOffsetReset))) => {
                Err(Fault::Fatal(anyhow!("{} has a gap: records that are still needed have been deleted", self.topic)))
            }
            Some(Err(error)) => check_poll_error(error).map(|()| Read::Nothing),
        }
    }

    /// The next record of the one partition being read, unless its end comes first.
    pub(super) fn next_before_end(&self) -> Result<Option<Record<'_>>, Fault> {
        match self.next(|| Ok(()))? {
            Read::Record(record) => Ok(Some(record)),
            Read::End(_) | Read::Nothing => Ok(None),
        }
    }

    /// The library's message, if the next batch of the one partition being read cannot be unpacked.
    pub(super) fn failure_to_unpack(&self) -> Result<Option<String>, Fault> {
        let deadline = Instant::now() + self.patience;
        while Instant::now() < deadline {
            match self.consumer.poll(Duration::from_millis(100)) {
                Some(Err(KafkaError::MessageConsumption(Code::BadCompression))) => {
                    return Ok(Some(self.consumer.context().last_message()));
                }
                Some(Ok(_) | Err(KafkaError::PartitionEOF(_))) => return Ok(None),
                Some(Err(error)) => check_poll_error(error)?,
                None => {}
            }
        }
        Err(self.silence())
    }

    /// The offset of the [`Read::End`] that was just read. Only the library's message holds it.
    pub(super) fn offset_of_end(&self) -> Result<i64> {
        let message = self.consumer.context().last_message();
        let offset = message.split_once(" at offset ").and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
        offset.ok_or_else(|| anyhow!("the end of {} came without an offset: {message}", self.topic))
    }

    fn silence(&self) -> Fault {
        Fault::Transient(anyhow!("cannot read {}: no broker answers", self.topic))
    }

    /// Shows `visit` each record until this many partitions have reached their end, and nothing while it waits.
    pub fn read_to_end(
        &self,
        partitions: usize,
        mut visit: impl FnMut(Option<Record>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let mut ended = BTreeSet::new();
        while ended.len() < partitions {
            match self.next(|| visit(None))? {
                Read::Record(record) => visit(Some(record))?,
                Read::End(partition) => drop(ended.insert(partition)),
                Read::Nothing => {}
            }
        }
        Ok(())
    }

    fn next(&self, mut while_waiting: impl FnMut() -> Result<(), Fault>) -> Result<Read<'_>, Fault> {
        let mut waiting_since = None;
        loop {
            match self.poll(Duration::from_millis(100))? {
                Read::Nothing if waiting_since.get_or_insert_with(Instant::now).elapsed() < self.patience => {
                    while_waiting()?
                }
                Read::Nothing => return Err(self.silence()),
                read => return Ok(read),
            }
        }
    }
}
