//! Copies the threads and the model to a file, and back into empty internal topics.
//!
//! The file holds no offsets, which would mean nothing on another cluster. A restored deployment reads its inputs from
//! their beginning, where an event that its thread already has changes nothing.

use std::path::Path;

use anyhow::{Result, ensure};
use rdkafka::Offset;

use super::maintenance::{Maintenance, send, shard_of};
use super::offsets::Committed;
use super::{Cluster, LessonLog, Publisher};
use crate::runtime::{BackupWriter, SnapshotKind, read_backup};

impl Cluster {
    /// Says how many changelog records it copied.
    pub fn back_up(&self, path: &Path) -> Result<usize> {
        self.check_continuity()?;
        let stopped = Maintenance::new(self)?;
        let before = stopped.committed()?;
        let mut file = BackupWriter::new(path, &LessonLog::new(self)?.load_existing()?.into_inner())?;
        let mut parts = 0;
        for (place, end) in stopped.bounds(&self.topics.changelog, Offset::End)? {
            stopped.scan_parts(&place, end, |key, value| file.add(key, value).map(|()| parts += 1))?;
        }
        // Each write to a shard changes its identity. After one, a thread could retract what the model never learned.
        ensure!(stopped.committed()? == before, "the threads changed while they were read: stop every instance first");
        file.finish().map(|()| parts)
    }

    /// Says how many changelog records it wrote. No instance starts on what an interruption leaves.
    pub fn restore(&self, path: &Path, creates_topics: bool) -> Result<usize> {
        let (replica, topics) = (read_backup(path, |key, _| shard_of(key, 1).map(drop))?, &self.topics);
        if creates_topics {
            self.create_topics(topics.all())?;
        }
        let (shard_count, stopped) = (self.check_topics()?.shard_count, Maintenance::new(self)?);
        for topic in [&topics.changelog, &topics.lessons, &topics.snapshots] {
            let is_new = stopped.bounds(topic, Offset::End)?.values().all(|&end| end == 0);
            ensure!(is_new, "{topic} has been written to: see \"Restoring\" in docs/operations.md");
        }
        let mut firsts = Committed::new();
        for topic in &topics.inputs {
            let places = stopped.bounds(topic, Offset::Beginning)?.into_iter();
            firsts.extend(places.map(|(place, first)| (place, (first, None))));
        }
        stopped.commit(&firsts)?;

        let (publisher, mut parts) = (Publisher::new(self)?, 0);
        read_backup(path, |key, value| {
            parts += 1;
            send(&publisher, &topics.changelog, shard_of(key, shard_count)?, key, Some(value))
        })?;
        publisher.flush()?;
        stopped.commit_shards(&mut Committed::new(), shard_count)?;
        // Last, since threads without a model are refused.
        LessonLog::new(self)?.adopt(&replica, SnapshotKind::Start, 0)?;
        Ok(parts)
    }
}
