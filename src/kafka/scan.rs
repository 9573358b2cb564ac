//! Reads whole topics, for the commands that look into a running cluster.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use rdkafka::Message;

use super::{Cluster, Reader};
use crate::contract::Id;
use crate::engine::{Inspected, Key, Part, StoredThread, ThreadStatus};
use crate::stored::RecordFormat;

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

    fn scan_changelog(&self, mut visit: impl FnMut(Key, Option<&[u8]>) -> Result<()>) -> Result<()> {
        self.scan(&self.topics.changelog, |key, value| {
            changelog_key(key, value).map_or(Ok(()), |key| visit(key, value))
        })
    }

    /// Fails unless the topic exists, so that a command with the wrong prefix writes to no stray one.
    pub fn require_topic(&self, topic: &str) -> Result<()> {
        let advice = || format!("there is no topic {topic}: has `askroute run` started, with this topics.prefix?");
        self.probe()?.partitions(topic)?.map(drop).with_context(advice)
    }

    /// Every thread that has a decision and its text. This reads no text into memory.
    pub fn thread_statuses(&self) -> Result<BTreeMap<Id, ThreadStatus>> {
        let mut statuses = BTreeMap::new();
        self.scan_changelog(|Key { thread, part }, value| {
            if part == Part::Summary {
                match value.map(ThreadStatus::of_summary).transpose()?.flatten() {
                    Some(status) => statuses.insert(thread, status),
                    None => statuses.remove(&thread),
                };
            }
            Ok(())
        })?;
        Ok(statuses)
    }

    /// Those of these threads that still have their text.
    pub fn inspect(&self, is_wanted: impl Fn(&Id) -> bool) -> Result<BTreeMap<Id, Inspected>> {
        let mut threads = BTreeMap::<Id, StoredThread>::new();
        self.scan_changelog(|Key { thread, part }, value| {
            if is_wanted(&thread) {
                threads.entry(thread).or_default().set(part, value);
            }
            Ok(())
        })?;
        threads
            .into_iter()
            .filter_map(|(id, thread)| Some(thread.inspect(&id).transpose()?.map(|it| (id, it))))
            .collect()
    }
}

/// Nothing for a heartbeat, or for a record that another program wrote.
pub(super) fn changelog_key(key: &[u8], value: Option<&[u8]>) -> Option<Key> {
    Key::parse(key).ok().filter(|_| value.is_none_or(RecordFormat::is_versioned))
}
