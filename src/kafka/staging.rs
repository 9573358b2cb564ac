//! Kafka cannot take partitions away. So for fewer shards, the threads and the unread forwarded events wait in two
//! topics of one partition while the changelog and the forward topic are deleted and made anew.
//!
//! A last record says that the copy is complete. Until it is there the originals are untouched, and once it is there
//! only the copy counts.

use anyhow::{Result, ensure};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset};
use tracing::info;

use super::maintenance::{Maintenance, send, shard_of};
use super::offsets::Committed;
use super::publisher::Partition;
use super::{Cluster, Publisher, records};
use crate::runtime::{Outgoing, header};

/// It is the key of no part.
const COMPLETE: &[u8] = b"complete";

pub(super) struct Staging<'a> {
    cluster: &'a Cluster,
    pub changelog: String,
    forward: String,
}

impl<'a> Staging<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        let [changelog, forward] =
            [&cluster.topics.changelog, &cluster.topics.forward].map(|it| format!("{it}.reshard"));
        Self { cluster, changelog, forward }
    }

    pub fn is_complete(&self, stopped: &Maintenance) -> Result<bool> {
        let mut is_complete = false;
        if stopped.uncommitted.partitions(&self.changelog)?.is_some() {
            for (place, end) in stopped.bounds(&self.changelog, Offset::End)? {
                stopped.scan(&place, Offset::Offset(end - 1), end, |last| {
                    is_complete = last.key() == Some(COMPLETE);
                    Ok(())
                })?;
            }
        }
        Ok(is_complete)
    }

    pub fn fill(&self, stopped: &Maintenance, committed: &Committed) -> Result<()> {
        let topics = &self.cluster.topics;
        self.cluster.recreate_topic(&self.changelog, &topics.changelog, 1)?;
        self.cluster.recreate_topic(&self.forward, &topics.forward, 1)?;
        let publisher = Publisher::new(self.cluster)?;
        for (place, end) in stopped.bounds(&topics.changelog, Offset::End)? {
            stopped.scan_parts(&place, end, |key, value| send(&publisher, &self.changelog, 0, key, Some(value)))?;
            info!(shard = place.1, "copied its threads");
        }
        for (place, end) in stopped.bounds(&topics.forward, Offset::End)? {
            let unread = committed.get(&place).map_or(Offset::Beginning, |&(offset, _)| Offset::Offset(offset));
            stopped.scan(&place, unread, end, |event| forward(&publisher, &self.forward, event))?;
        }
        publisher.flush()?;
        send(&publisher, &self.changelog, 0, COMPLETE, Some(b""))?;
        Ok(publisher.flush()?)
    }

    /// Makes both topics anew with `count` partitions, and says how many records the changelog then has.
    pub fn empty_into(&self, stopped: &Maintenance, count: u32) -> Result<usize> {
        let topics = &self.cluster.topics;
        self.cluster.recreate_topic(&topics.forward, &self.forward, count)?;
        self.cluster.recreate_topic(&topics.changelog, &self.changelog, count)?;
        info!("made the changelog and the forward topic anew");
        let (publisher, mut parts) = (Publisher::new(self.cluster)?, 0);
        for (place, end) in stopped.bounds(&self.changelog, Offset::End)? {
            stopped.scan(&place, Offset::Beginning, end, |part| {
                let Some(key) = part.key().filter(|&key| key != COMPLETE) else { return Ok(()) };
                parts += 1;
                send(&publisher, &topics.changelog, shard_of(key, count)?, key, part.payload())
            })?;
        }
        for (place, end) in stopped.bounds(&self.forward, Offset::End)? {
            stopped.scan(&place, Offset::Beginning, end, |event| forward(&publisher, &topics.forward, event))?;
        }
        publisher.flush()?;
        // A broker that had not heard of the deletion would have put its records in the old topic.
        let length: i64 = Maintenance::new(self.cluster)?.bounds(&topics.changelog, Offset::End)?.values().sum();
        ensure!(length == parts as i64, "the new changelog has {length} records of {parts}: run this again");
        Ok(parts)
    }

    /// The one that says that the copy is complete goes first.
    pub fn delete(&self) -> Result<()> {
        self.cluster.delete_topic(&self.changelog)?;
        self.cluster.delete_topic(&self.forward)
    }
}

/// The key is the question's id, and so gives its shard.
fn forward(publisher: &Publisher, topic: &str, event: &BorrowedMessage) -> Result<()> {
    let names = [header::TOPIC, header::PARTITION, header::OFFSET, header::PUBLISHED_AT].into_iter();
    let headers = names.chain(header::TRACE).filter_map(|name| Some((name, records::find(event, name)?.into())));
    let (key, value) = (event.key().map(Vec::from), event.payload().map(Vec::from));
    Ok(publisher.send(topic, Partition::ByKey, &Outgoing { key, value, headers: headers.collect() })?)
}
