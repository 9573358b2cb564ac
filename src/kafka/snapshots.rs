//! Whole states of the model, in chunks on one partition.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use rdkafka::{Message, Offset};
use serde::{Deserialize, Serialize};

use super::publisher::Partition;
use super::{Cluster, Publisher, Reader};
use crate::contract::Time;
use crate::runtime::{Fault, Headers, ModelReplica, Outgoing, SnapshotKind, stray};
use crate::stored::RecordFormat;

const CHUNK: RecordFormat = RecordFormat { name: "snapshot chunk", version: 1 };
const CHUNK_BYTES: usize = 512 * 1024;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub id: u64,
    pub reason: SnapshotKind,
    /// How far its writer had read the lesson log.
    pub version: u64,
    /// What decisions called the model.
    pub model: String,
    pub written_at: Time,
    pub bytes: u64,
}

struct Assembly {
    snapshot: Snapshot,
    first_offset: i64,
    bytes: Vec<u8>,
}

/// The complete snapshots on the topic, in the order of writing.
pub struct Snapshots(Vec<Assembly>);

impl Snapshots {
    pub fn read(cluster: &Cluster) -> Result<Self, Fault> {
        let reader = Reader::new(cluster, &cluster.topics.snapshots)?;
        reader.start([(0, Offset::Beginning)])?;
        let mut found = BTreeMap::new();
        while let Some(record) = reader.next_before_end()? {
            let first_offset = record.0.offset();
            let decode = |bytes: &[u8]| CHUNK.decode::<(Snapshot, Vec<u8>)>(bytes);
            let Some((snapshot, chunk)) = stray::unless_stray(&CHUNK, record.value(), decode)? else {
                stray::report("snapshots", 0, first_offset);
                continue;
            };
            found
                .entry(snapshot.id)
                .or_insert(Assembly { snapshot, first_offset, bytes: Vec::new() })
                .bytes
                .extend(chunk);
        }
        // A writer may have died halfway, or a cut may have taken the first chunks.
        let mut whole: Vec<_> =
            found.into_values().filter(|found| found.bytes.len() as u64 == found.snapshot.bytes).collect();
        whole.sort_by_key(|found| found.first_offset);
        Ok(Self(whole))
    }

    pub fn write(
        cluster: &Cluster,
        replica: &ModelReplica,
        reason: SnapshotKind,
        version: u64,
    ) -> Result<Snapshot, Fault> {
        let (bytes, publisher) = (replica.to_bytes()?, Publisher::new(cluster)?);
        let (id, model, written_at) = (fastrand::u64(..), replica.scorer().name.into(), Time::now());
        let snapshot = Snapshot { id, reason, version, model, written_at, bytes: bytes.len() as u64 };
        for chunk in bytes.chunks(CHUNK_BYTES) {
            let record =
                Outgoing { key: None, value: Some(CHUNK.encode(&(&snapshot, chunk))?), headers: Headers::new() };
            publisher.send(&cluster.topics.snapshots, Partition::Exactly(0), &record)?;
        }
        publisher.flush().map(|()| snapshot)
    }

    pub fn list(&self) -> impl DoubleEndedIterator<Item = &Snapshot> {
        self.0.iter().map(|found| &found.snapshot)
    }

    /// The states that the cluster has been in, and can go back to, by version.
    pub fn states(&self) -> BTreeMap<u64, &Snapshot> {
        let is_state = |snapshot: &&Snapshot| matches!(snapshot.reason, SnapshotKind::Checkpoint | SnapshotKind::Start);
        self.list().filter(is_state).map(|snapshot| (snapshot.version, snapshot)).collect()
    }

    pub fn open(&self, id: u64) -> Result<ModelReplica> {
        let found = self.0.iter().find(|found| found.snapshot.id == id);
        ModelReplica::from_bytes(&found.context("a snapshot that the lesson log needs is missing")?.bytes)
    }

    /// One for each version, newest first.
    pub(super) fn checkpoints(&self) -> Vec<&Snapshot> {
        let checkpoints = self.list().filter(|snapshot| snapshot.reason == SnapshotKind::Checkpoint);
        checkpoints
            .map(|snapshot| (snapshot.version, snapshot))
            .collect::<BTreeMap<_, _>>()
            .into_values()
            .rev()
            .collect()
    }

    /// Cuts both topics below the oldest of the newest `kept` checkpoints, once each of those has been read back.
    pub(super) fn prune(&self, cluster: &Cluster, kept: usize) -> Result<()> {
        let checkpoints = self.checkpoints();
        let Some(kept @ [.., oldest]) = checkpoints.get(..kept) else { return Ok(()) };
        kept.iter().try_for_each(|checkpoint| self.open(checkpoint.id).map(drop))?;
        // The log first: while an entry is there, so is the snapshot that it names.
        cluster.cut(&cluster.topics.lessons, oldest.version as i64)?;
        let older = checkpoints.get(kept.len()).map_or(0, |checkpoint| checkpoint.version);
        let needed = self.0.iter().find(|found| match found.snapshot.reason {
            SnapshotKind::Checkpoint | SnapshotKind::Start => found.snapshot.version >= oldest.version,
            // Its entry was written a little after its version, and so perhaps just after the cut.
            SnapshotKind::Publish | SnapshotKind::Rollback => found.snapshot.version >= older,
        });
        needed.map_or(Ok(()), |found| cluster.cut(&cluster.topics.snapshots, found.first_offset))
    }
}
