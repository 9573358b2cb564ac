//! What `reshard`, `backup` and `restore` do to the topics and the offsets of a stopped deployment.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use foldhash::HashMap;
use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset, TopicPartitionList};

use super::client::OrFault;
use super::offsets::{self, ChangelogIdentity, Committed};
use super::partitions::{Place, Probe, bounds};
use super::publisher::Partition;
use super::{Cluster, Publisher, Read, Reader};
use crate::engine::Key;
use crate::runtime::{Headers, Outgoing};

/// Brokers look for transactions that have timed out this often, by default.
const TRANSACTION_SWEEP: Duration = Duration::from_secs(10);

const POLL: Duration = Duration::from_millis(100);

pub(super) struct Maintenance<'a> {
    pub cluster: &'a Cluster,
    /// It speaks for the group, and sees past open transactions.
    pub uncommitted: Probe,
    /// Long enough for a dead instance's transaction to end.
    patience: Duration,
}

impl<'a> Maintenance<'a> {
    pub fn new(cluster: &'a Cluster) -> Result<Self> {
        let patience = cluster.timeout() + cluster.settings.transaction_timeout + TRANSACTION_SWEEP;
        Ok(Self { cluster, uncommitted: Probe(cluster.uncommitted()?, cluster.timeout()), patience })
    }

    pub fn places(&self, topic: &str) -> Result<Vec<Place>> {
        let partitions = self.uncommitted.partitions(topic)?.with_context(|| format!("there is no topic {topic}"))?;
        Ok((0..partitions as i32).map(|partition| (topic.into(), partition)).collect())
    }

    pub fn bounds(&self, topic: &str, side: Offset) -> Result<BTreeMap<Place, i64>> {
        Ok(bounds(&self.uncommitted.0, &self.places(topic)?, side, self.cluster.timeout())?)
    }

    /// The group's offsets for the forward topic, once every transaction that moves them has ended.
    pub fn committed(&self) -> Result<Committed> {
        Ok(offsets::read(&self.cluster.committed()?, &self.places(&self.cluster.topics.forward)?, self.patience)?)
    }

    /// The broker takes offsets from outside a group only while the group has no members.
    pub fn commit(&self, committed: &Committed) -> Result<()> {
        let mut list = TopicPartitionList::new();
        for ((topic, partition), (offset, identity)) in committed {
            let mut element = list.add_partition(topic, *partition);
            element.set_offset(Offset::Offset(*offset))?;
            identity.iter().for_each(|identity| element.set_metadata(identity.to_string()));
        }
        match self.uncommitted.0.commit(&list, CommitMode::Sync) {
            Err(KafkaError::ConsumerCommit(Code::UnknownMemberId | Code::RebalanceInProgress)) => {
                bail!("the group still has members: stop every instance, and wait for kafka.session_timeout")
            }
            result => Ok(result.or_fault("cannot commit the group's offsets")?),
        }
    }

    /// Commits an identity for each partition that the changelog now has. Those in `committed` keep their offsets and
    /// ids, and so their local copies.
    pub fn commit_shards(&self, committed: &mut Committed, shard_count: u32) -> Result<()> {
        let topics = &self.cluster.topics;
        let ends = self.bounds(&topics.changelog, Offset::End)?.into_values();
        for ((place, first), length) in self.bounds(&topics.forward, Offset::Beginning)?.into_iter().zip(ends) {
            let (_, identity) = committed.entry(place).or_insert((first, None));
            let id = identity.as_ref().map_or_else(|| fastrand::u64(..), |known| known.id);
            *identity = Some(ChangelogIdentity { id, shard_count, length, owner: None });
        }
        self.commit(committed)
    }

    /// Shows `visit` each committed record of a partition from `start`, up to `end` at least.
    pub fn scan(
        &self,
        (topic, partition): &Place,
        start: Offset,
        end: i64,
        mut visit: impl FnMut(&BorrowedMessage) -> Result<()>,
    ) -> Result<()> {
        if end == 0 || start == Offset::Offset(end) {
            return Ok(());
        }
        let (reader, mut heard_at) = (Reader::new(self.cluster, topic)?, Instant::now());
        reader.start([(*partition as u32, start)])?;
        while heard_at.elapsed() < self.patience {
            match reader.poll(POLL)? {
                Read::Record(record) => {
                    visit(&record.0)?;
                    heard_at = Instant::now();
                }
                Read::End(_) if reader.offset_of_end()? >= end => return Ok(()),
                Read::End(_) | Read::Nothing => {}
            }
        }
        bail!("cannot read partition {partition} of {topic} to its end: is a transaction open there?")
    }

    /// Shows `visit` the key and the last value of each part in a partition of the changelog that has not been deleted.
    pub fn scan_parts(&self, place: &Place, end: i64, mut visit: impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<()> {
        let mut last_offsets = HashMap::default();
        self.scan(place, Offset::Beginning, end, |record| {
            if let Some(key) = record.key().filter(|key| Key::parse(key).is_ok()) {
                last_offsets.insert(key.to_vec(), record.offset());
            }
            Ok(())
        })?;
        self.scan(place, Offset::Beginning, end, |record| match record.key().zip(record.payload()) {
            Some((key, value)) if last_offsets.get(key) == Some(&record.offset()) => visit(key, value),
            _ => Ok(()),
        })
    }
}

/// Which of `shard_count` shards a key of the changelog belongs to.
pub(super) fn shard_of(key: &[u8], shard_count: u32) -> Result<u32> {
    Ok(Key::parse(key)?.thread.split().1.partition(shard_count))
}

pub(super) fn send(publisher: &Publisher, topic: &str, partition: u32, key: &[u8], value: Option<&[u8]>) -> Result<()> {
    let record = Outgoing { key: Some(key.into()), value: value.map(Vec::from), headers: Headers::new() };
    Ok(publisher.send(topic, Partition::Exactly(partition), &record)?)
}
