//! When each webhook that carries no time first arrived, agreed among all receivers through a topic.
//!
//! A receiver appends its own time, and then takes the first that the topic holds for the delivery. So a redelivery
//! is dated as the original was, after a restart or on another instance too, and undoes nothing that came since.

use std::time::Duration;

use anyhow::{Context, Result};
use hashlink::LruCache;
use parking_lot::{Condvar, Mutex};
use rdkafka::{Message, Offset};

use super::{Cluster, Read, Reader, Sink};
use crate::contract::Time;

/// As long as Discourse keeps a delivery by default, and so can repeat it.
pub(super) const RETENTION: Duration = Duration::from_secs(30 * 24 * 3600);

/// Weeks of likes on a busy forum, in about 40 MB.
const MAX_REMEMBERED: usize = 500_000;

/// A hash of all that makes a delivery.
pub type Fingerprint = [u8; 16];

pub struct Arrivals {
    sink: Sink,
    reader: Reader,
    known: Mutex<LruCache<Fingerprint, Time>>,
    has_grown: Condvar,
    timeout: Duration,
}

impl Arrivals {
    pub fn new(cluster: &Cluster, timeout: Duration) -> Result<Self> {
        let topic = &cluster.topics.deliveries;
        let (sink, reader) = (Sink::new(cluster, topic, timeout)?, Reader::tuned(cluster, topic, &[])?);
        Ok(Self { sink, reader, known: Mutex::new(LruCache::new(MAX_REMEMBERED)), has_grown: Condvar::new(), timeout })
    }

    /// Starts to read the topic, which must exist by now.
    pub fn start(&self, cluster: &Cluster) -> Result<()> {
        let topic = &cluster.topics.deliveries;
        let missing = || format!("the topic {topic} does not exist: create it, or run with topics.create = true");
        let partitions = cluster.probe()?.partitions(topic)?.with_context(missing)?;
        Ok(self.reader.start((0..partitions).map(|partition| (partition, Offset::Beginning)))?)
    }

    /// Waits this long for records, and takes them in. One thread must keep calling it.
    pub fn follow(&self, mut wait: Duration) -> Result<()> {
        while let Read::Record(record) = self.reader.poll(std::mem::take(&mut wait))? {
            // A record that is not ours is passed over.
            let delivery = record.0.key().and_then(|key| Fingerprint::try_from(hex::decode(key).ok()?).ok());
            let at = str::from_utf8(record.value()).ok().and_then(|time| time.parse().ok());
            let mut known = self.known.lock();
            if let Some((delivery, at)) = delivery.zip(at).filter(|(delivery, _)| !known.contains_key(delivery)) {
                known.insert(delivery, at);
            }
        }
        self.has_grown.notify_all();
        Ok(())
    }

    /// When this delivery first arrived, which is `now` unless it is a repeat. It blocks until Kafka has that time.
    pub fn first(&self, delivery: Fingerprint, now: Time) -> Result<Time> {
        let mut known = self.known.lock();
        if !known.contains_key(&delivery) {
            // Reading it back is the receipt.
            drop(self.sink.queue(&hex::encode(delivery), now.to_string().as_bytes())?);
            self.has_grown.wait_while_for(&mut known, |known| !known.contains_key(&delivery), self.timeout);
        }
        known.peek(&delivery).copied().context("Kafka has not noted its arrival")
    }
}
