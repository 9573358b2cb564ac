//! The lesson log: reading it into a model, and adding an operator's entries.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use parking_lot::RwLock;
use rdkafka::{Message, Offset};
use tracing::info;

use super::publisher::Partition;
use super::reader::Record;
use super::{Cluster, Publisher, Read, Reader, Snapshots};
use crate::runtime::{Fault, Headers, LessonRecord, ModelReplica, Outgoing, SnapshotKind, stray};

/// Handing the model between this thread and a busy worker costs more than a lesson. So many take half a millisecond.
const ENTRIES_PER_LOCK: usize = 100;

#[derive(Debug, thiserror::Error)]
#[error("the cluster has no model yet: start `askroute run` first")]
struct NoModel;

pub struct LessonLog<'a> {
    cluster: &'a Cluster,
    reader: Reader,
}

impl<'a> LessonLog<'a> {
    pub fn new(cluster: &'a Cluster) -> Result<Self, Fault> {
        // Lessons can wait a moment, and fetching them in bulk is far cheaper than after every commit.
        let tuning = [("fetch.min.bytes", "262144"), ("fetch.wait.max.ms", "100")];
        Ok(Self { cluster, reader: Reader::tuned(cluster, &cluster.topics.lessons, &tuning)? })
    }

    /// The newest checkpoint and everything since. If the cluster has no model yet, `first` may supply one.
    pub fn load(&self, first: impl FnOnce() -> Result<ModelReplica>) -> Result<RwLock<ModelReplica>, Fault> {
        let snapshots = Snapshots::read(self.cluster)?;
        let replica = match snapshots.checkpoints().first() {
            Some(newest) => snapshots.open(newest.id)?,
            None => self.first_model(snapshots, first)?,
        };
        let replica = RwLock::new(replica);
        self.resume(&replica)?;
        while let Some(record) = self.reader.next_before_end()? {
            self.apply(&replica, vec![decode(&record)?])?;
        }
        Ok(replica)
    }

    /// The same for a command, which must not give a cluster its first model.
    pub fn load_existing(&self) -> Result<RwLock<ModelReplica>> {
        self.load_if_any()?.context(NoModel)
    }

    pub fn load_if_any(&self) -> Result<Option<RwLock<ModelReplica>>> {
        if self.cluster.probe()?.partitions(&self.cluster.topics.snapshots)?.is_none() {
            return Ok(None);
        }
        match self.load(|| Err(NoModel.into())) {
            Err(Fault::Fatal(error)) if error.is::<NoModel>() => Ok(None),
            loaded => Ok(Some(loaded?)),
        }
    }

    fn first_model(
        &self,
        mut snapshots: Snapshots,
        first: impl FnOnce() -> Result<ModelReplica>,
    ) -> Result<ModelReplica, Fault> {
        self.reader.start([(0, Offset::Offset(0))])?;
        let mut record = self.next_of_ours()?;
        if record.is_none() {
            self.adopt(&first()?, SnapshotKind::Start, 0)?;
            record = self.next_of_ours()?;
        }
        let record = record.ok_or_else(|| Fault::Transient(anyhow!("the first model is not yet readable")))?;
        let (offset, LessonRecord::Adopt { snapshot, reason: SnapshotKind::Start }) = record else {
            return Err(anyhow!("the lesson log does not begin with a model, and there is no snapshot").into());
        };
        if snapshots.list().all(|known| known.id != snapshot) {
            snapshots = Snapshots::read(self.cluster)?;
        }
        Ok(snapshots.open(snapshot)?.adopted_at(offset))
    }

    fn next_of_ours(&self) -> Result<Option<(u64, LessonRecord)>, Fault> {
        while let Some(record) = self.reader.next_before_end()? {
            if let (offset, Some(entry)) = decode(&record)? {
                return Ok(Some((offset, entry)));
            }
        }
        Ok(None)
    }

    pub(super) fn resume(&self, replica: &RwLock<ModelReplica>) -> Result<(), Fault> {
        self.reader.start([(0, Offset::Offset(replica.read().version() as i64))])
    }

    /// Applies the next few entries, if any come soon.
    pub(super) fn advance(&self, replica: &RwLock<ModelReplica>) -> Result<(), Fault> {
        let (mut entries, mut wait) = (Vec::new(), Duration::from_millis(100));
        while entries.len() < ENTRIES_PER_LOCK
            && let Read::Record(record) = self.reader.poll(std::mem::take(&mut wait))?
        {
            entries.push(decode(&record)?);
        }
        if let Some(reason) = self.apply(replica, entries)? {
            info!(?reason, model = replica.read().scorer().name, "the model was replaced");
        }
        Ok(())
    }

    /// Reads on until the entry at `offset` has been applied.
    pub fn advance_past(&self, replica: &RwLock<ModelReplica>, offset: u64) -> Result<()> {
        let deadline = Instant::now() + self.cluster.timeout() + self.cluster.settings.transaction_timeout;
        while replica.read().version() <= offset {
            (Instant::now() < deadline).then_some(()).context("the entry was written, but is not yet readable")?;
            self.advance(replica)?;
        }
        Ok(())
    }

    /// Makes `replica` the model of every instance. Returns the offset of its entry.
    pub fn adopt(&self, replica: &ModelReplica, reason: SnapshotKind, version: u64) -> Result<u64, Fault> {
        self.append(&LessonRecord::Adopt {
            snapshot: Snapshots::write(self.cluster, replica, reason, version)?.id,
            reason,
        })
    }

    pub fn append(&self, entry: &LessonRecord) -> Result<u64, Fault> {
        let publisher = Publisher::new(self.cluster)?;
        let record = Outgoing { key: None, value: Some(entry.to_bytes()?), headers: Headers::new() };
        publisher.send(&self.cluster.topics.lessons, Partition::Tracked(0), &record)?;
        publisher.flush().map(|()| (publisher.end(0) - 1) as u64)
    }

    /// Says why, if an entry replaced the model.
    fn apply(
        &self,
        replica: &RwLock<ModelReplica>,
        entries: Vec<(u64, Option<LessonRecord>)>,
    ) -> Result<Option<SnapshotKind>, Fault> {
        let mut replaced = None;
        let (mut locked, lock) = (None, || ModelReplica::lock_to_change(replica));
        for (offset, entry) in entries {
            match entry {
                Some(LessonRecord::Adopt { snapshot, reason }) if reason != SnapshotKind::Start => {
                    // Workers must not wait for the brokers.
                    locked = None;
                    let snapshot = Snapshots::read(self.cluster)?.open(snapshot)?;
                    lock().adopt(offset, snapshot);
                    replaced = Some(reason);
                }
                Some(entry) => locked.get_or_insert_with(lock).apply(offset, &entry),
                None => locked.get_or_insert_with(lock).skip(offset),
            }
        }
        Ok(replaced)
    }
}

/// A record's offset, and its entry unless it is a stray.
fn decode(record: &Record) -> Result<(u64, Option<LessonRecord>)> {
    let offset = record.0.offset();
    let entry = LessonRecord::unless_stray(record.value()).with_context(|| format!("at offset {offset}"))?;
    if entry.is_none() {
        stray::report("lessons", 0, offset);
    }
    Ok((offset as u64, entry))
}
