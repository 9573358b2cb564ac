//! Compares this machine's clock with the brokers', which they tell by stamping a record of the clock topic.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rdkafka::{Message, Offset, Timestamp};
use tracing::warn;

use super::client::millis;
use super::publisher::Partition;
use super::{Cluster, Publisher, Reader};
use crate::contract::Time;
use crate::runtime::{Headers, Outgoing, clock};

/// Kafka 4 allows a record as much by default. It is little beside the days in which a thread ages.
const MAX_ERROR: Duration = Duration::from_secs(3600);

impl Cluster {
    /// Under a clock that is ahead, an instance would age every thread at once. Under one that is behind, it would date
    /// threads so that the next instance does. Either clock may be the wrong one, so neither is adopted.
    pub(super) fn check_clock(&self) -> Result<()> {
        let Some(theirs) = self.brokers_time()? else {
            let topic = &self.topics.clock;
            warn!("a wrong clock would go unnoticed: create {topic} with message.timestamp.type=LogAppendTime");
            return Ok(());
        };
        let ours = clock::now();
        ensure!(
            ours.since(theirs).max(theirs.since(ours)) <= MAX_ERROR,
            "this machine's clock says {ours}, and the brokers' says {theirs}: set the wrong one right, or threads \
             would settle and expire at the wrong time"
        );
        Ok(())
    }

    fn brokers_time(&self) -> Result<Option<Time>> {
        let topic = &self.topics.clock;
        if self.probe()?.partitions(topic)?.is_none() {
            return Ok(None);
        }
        let (mut config, timeout) = (self.config(), 3 * self.timeout());
        // Getting a producer id can take half a second, and a repeat does no harm here.
        config.set("enable.idempotence", "false").set("message.timeout.ms", millis(timeout));
        let (publisher, reader) = (Publisher::with(&config, self, 1, timeout)?, Reader::new(self, topic)?);
        let empty = Outgoing { key: Some(Vec::new()), value: Some(Vec::new()), headers: Headers::new() };
        publisher.send(topic, Partition::Tracked(0), &empty)?;
        publisher.flush()?;
        reader.start([(0, Offset::Offset(publisher.end(0) - 1))])?;
        // A new leader can report an end below what it has acknowledged, but not twice.
        let record = reader.next_before_end()?.map_or_else(|| reader.next_before_end(), |record| Ok(Some(record)))?;
        Ok(match record.context("cannot read the brokers' time")?.0.timestamp() {
            Timestamp::LogAppendTime(millis) => Some(Time::from_millis(millis)),
            Timestamp::CreateTime(_) | Timestamp::NotAvailable => None,
        })
    }
}
