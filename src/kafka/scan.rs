//! Reads whole topics, for the commands that look into a running cluster.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use rdkafka::Message;

use super::{Cluster, Reader};
use crate::contract::Id;
use crate::engine::{Key, StoredThread};
use crate::runtime::HEARTBEAT;

impl Cluster {
    /// Shows `visit` the key and value of every committed record, in order within each partition.
    pub fn scan(&self, topic: &str, mut visit: impl FnMut(&[u8], Option<&[u8]>) -> Result<()>) -> Result<()> {
        let (reader, partitions) = Reader::from_beginning(self, topic)?;
        let read = reader.read_to_end(partitions as usize, |record| match record {
            Some(record) => Ok(visit(record.0.key().unwrap_or_default(), record.0.payload())?),
            None => Ok(()),
        });
        read.map_err(anyhow::Error::from).with_context(|| format!("cannot read {topic}"))
    }

    pub fn scan_changelog(&self, mut visit: impl FnMut(Key, Option<&[u8]>) -> Result<()>) -> Result<()> {
        self.scan(
            &self.topics.changelog,
            |key, value| if key == HEARTBEAT { Ok(()) } else { visit(Key::parse(key)?, value) },
        )
    }

    /// Those of these threads that the changelog has.
    pub fn stored_threads(&self, is_wanted: impl Fn(&Id) -> bool) -> Result<BTreeMap<Id, StoredThread>> {
        let mut threads = BTreeMap::<Id, StoredThread>::new();
        self.scan_changelog(|Key { thread, part }, value| {
            if is_wanted(&thread) {
                threads.entry(thread).or_default().set(part, value);
            }
            Ok(())
        })?;
        Ok(threads)
    }
}
