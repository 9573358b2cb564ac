//! Raises the number of shards of a stopped deployment. Each step can be done again, so it may be interrupted anywhere.
//!
//! 1. The group's offsets are marked. No instance starts while they are.
//! 2. The changelog and the forward topic gain partitions.
//! 3. Each part that now belongs elsewhere is copied there, and then deleted where it was.
//! 4. The offsets get the new number.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use foldhash::HashMap;
use rdkafka::admin::NewPartitions;
use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{Message, Offset, TopicPartitionList};
use tracing::info;

use super::client::OrFault;
use super::offsets::{self, ChangelogIdentity, Committed, RESHARDING};
use super::partitions::{Place, Probe, bounds};
use super::publisher::Partition;
use super::topics::wait;
use super::{Cluster, Publisher, Read, Reader};
use crate::engine::Key;
use crate::runtime::{Headers, Outgoing};

/// Brokers look for transactions that have timed out this often, by default.
const TRANSACTION_SWEEP: Duration = Duration::from_secs(10);

const POLL: Duration = Duration::from_millis(100);

struct Resharding<'a> {
    cluster: &'a Cluster,
    count: u32,
    /// It speaks for the group, and sees past open transactions.
    uncommitted: Probe,
    /// Long enough for a dead instance's transaction to end.
    patience: Duration,
}

impl Cluster {
    /// Says how many changelog records it moved.
    pub fn reshard(&self, count: u32) -> Result<usize> {
        let patience = self.timeout() + self.settings.transaction_timeout + TRANSACTION_SWEEP;
        Resharding { cluster: self, count, uncommitted: Probe(self.uncommitted()?, self.timeout()), patience }.run()
    }
}

impl Resharding<'_> {
    fn run(&self) -> Result<usize> {
        let (topics, count) = (&self.cluster.topics, self.count);
        let present = self.places(&topics.changelog)?.len().max(self.places(&topics.forward)?.len());
        ensure!(count as usize >= present, "there are {present} shards, and Kafka cannot take partitions away");
        let mut committed = self.committed()?;
        committed.values_mut().flat_map(|(_, identity)| identity).for_each(|it| it.shard_count = RESHARDING);
        self.commit(&committed)?;

        self.grow(&topics.changelog)?;
        self.grow(&topics.forward)?;
        let mut moved = 0;
        for ((_, shard), end) in self.bounds(&topics.changelog, Offset::End)? {
            let records = self.move_out(shard as u32, end)?;
            info!(shard, records, "moved what belongs to other shards");
            moved += records;
        }

        let ends = self.bounds(&topics.changelog, Offset::End)?.into_values();
        for ((place, first), length) in self.bounds(&topics.forward, Offset::Beginning)?.into_iter().zip(ends) {
            let (_, identity) = committed.entry(place).or_insert((first, None));
            // Local copies stay valid, since the moves are in their changelogs.
            let id = identity.as_ref().map_or_else(|| fastrand::u64(..), |known| known.id);
            *identity = Some(ChangelogIdentity { id, shard_count: count, length, owner: None });
        }
        self.commit(&committed).map(|()| moved)
    }

    /// The forward topic's offsets, unless writing new ones would hide that some, or their changelog, were lost.
    fn committed(&self) -> Result<Committed> {
        let topics = &self.cluster.topics;
        let committed = offsets::read(&self.cluster.committed()?, &self.places(&topics.forward)?, self.patience)?;
        let is_whole = |((_, shard), end): (Place, i64)| match committed.get(&(topics.forward.clone(), shard)) {
            Some((_, Some(identity))) => identity.length <= end,
            _ => end == 0 || offsets::is_resharding(&committed),
        };
        ensure!(
            offsets::identities(&committed).next().is_some()
                && self.bounds(&topics.changelog, Offset::End)?.into_iter().all(is_whole),
            "the group's offsets do not fit the changelog: start `askroute run` once first"
        );
        Ok(committed)
    }

    /// The broker takes offsets from outside a group only while the group has no members.
    fn commit(&self, committed: &Committed) -> Result<()> {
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

    fn grow(&self, topic: &str) -> Result<()> {
        let (cluster, has_grown) = (self.cluster, || anyhow::Ok(self.places(topic)?.len() >= self.count as usize));
        if has_grown()? {
            return Ok(());
        }
        let growth = [NewPartitions::new(topic, self.count as usize)];
        for result in wait(cluster.admin()?.create_partitions(&growth, &cluster.admin_options()))?? {
            result
                .map_err(|(_, code)| KafkaError::AdminOp(code))
                .or_fault(&format!("cannot add partitions to {topic}"))?;
        }
        let deadline = Instant::now() + cluster.timeout();
        while !has_grown()? {
            ensure!(Instant::now() < deadline, "the new partitions of {topic} have not appeared");
            std::thread::sleep(POLL);
        }
        Ok(())
    }

    fn move_out(&self, shard: u32, end: i64) -> Result<usize> {
        // Only the last record of a key may be copied. After an interruption, that is the deletion of one that has moved.
        let mut leaving = HashMap::default();
        self.scan(shard, end, |offset, key, value| {
            let Ok(Key { thread, .. }) = Key::parse(key) else { return Ok(()) };
            let target = thread.split().1.partition(self.count);
            match value {
                Some(_) if target != shard => leaving.insert(key.to_vec(), (offset, target)),
                _ => leaving.remove(key),
            };
            Ok(())
        })?;
        if leaving.is_empty() {
            return Ok(0);
        }
        let publisher = Publisher::new(self.cluster)?;
        let send = |shard, key: &[u8], value: Option<&[u8]>| {
            let record = Outgoing { key: Some(key.into()), value: value.map(Vec::from), headers: Headers::new() };
            anyhow::Ok(publisher.send(&self.cluster.topics.changelog, Partition::Exactly(shard), &record)?)
        };
        self.scan(shard, end, |offset, key, value| match leaving.get(key) {
            Some(&(last, target)) if last == offset => send(target, key, value),
            _ => Ok(()),
        })?;
        publisher.flush()?;
        leaving.keys().try_for_each(|key| send(shard, key, None))?;
        publisher.flush()?;
        Ok(leaving.len())
    }

    /// Shows `visit` the offset, key and value of each committed record of a shard, up to `end` at least.
    fn scan(&self, shard: u32, end: i64, mut visit: impl FnMut(i64, &[u8], Option<&[u8]>) -> Result<()>) -> Result<()> {
        if end == 0 {
            return Ok(());
        }
        let (reader, mut heard_at) = (Reader::new(self.cluster, &self.cluster.topics.changelog)?, Instant::now());
        reader.start([(shard, Offset::Beginning)])?;
        while heard_at.elapsed() < self.patience {
            match reader.poll(POLL)? {
                Read::Record(record) => {
                    visit(record.0.offset(), record.0.key().unwrap_or_default(), record.0.payload())?;
                    heard_at = Instant::now();
                }
                Read::End(_) if reader.offset_of_end()? >= end => return Ok(()),
                Read::End(_) | Read::Nothing => {}
            }
        }
        bail!("cannot read partition {shard} of the changelog to its end: is a transaction open there?")
    }

    fn places(&self, topic: &str) -> Result<Vec<Place>> {
        let partitions = self.uncommitted.partitions(topic)?.with_context(|| format!("there is no topic {topic}"))?;
        Ok((0..partitions as i32).map(|partition| (topic.into(), partition)).collect())
    }

    fn bounds(&self, topic: &str, side: Offset) -> Result<BTreeMap<Place, i64>> {
        let places = self.places(topic)?;
        Ok(bounds(&self.uncommitted.0, &places, side, self.cluster.timeout())?)
    }
}
