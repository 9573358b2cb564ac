//! The review topic as a queue, in a consumer group of its own. Each record is delivered at least once.

use std::collections::BTreeMap;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::{Message, Offset};

use super::client::{Logger, OrFault, Place, check_poll_error, list};
use super::{Cluster, records};
use crate::runtime::{Fault, Incoming};

const WAIT: Duration = Duration::from_millis(100);

pub struct ReviewQueue {
    consumer: BaseConsumer<Logger>,
    topic: String,
    /// Where to go on from, once what was taken is done.
    taken: BTreeMap<Place, i64>,
}

impl ReviewQueue {
    pub fn join(cluster: &Cluster) -> Result<Self, Fault> {
        let (mut config, topic) = (cluster.config(), cluster.topics.review.clone());
        // Reviewing a question twice does no harm, so lost offsets need no refusal.
        config.set("group.id", format!("{}.review", cluster.group)).set("auto.offset.reset", "earliest");
        let consumer: BaseConsumer<_> =
            config.create_with_context(Logger::default()).or_fault("cannot make a consumer")?;
        consumer.subscribe(&[&topic]).or_fault("cannot join the reviewers' group")?;
        Ok(Self { consumer, topic, taken: BTreeMap::new() })
    }

    /// Whatever is waiting, up to `most` records. It waits briefly for the first, and never for more.
    pub fn take(&mut self, most: usize) -> Result<Vec<Incoming>, Fault> {
        let mut records = Vec::new();
        while records.len() < most {
            match self.consumer.poll(if records.is_empty() { WAIT } else { Duration::ZERO }) {
                None => break,
                Some(Err(error)) => check_poll_error(error)?,
                Some(Ok(message)) => {
                    self.taken.insert((self.topic.clone(), message.partition()), message.offset() + 1);
                    records.push(records::incoming(&message, self.topic.as_str().into()));
                }
            }
        }
        Ok(records)
    }

    /// Marks what was taken as done. If the brokers never hear of it, it is only done again.
    pub fn done(&mut self) -> Result<(), Fault> {
        let taken = std::mem::take(&mut self.taken);
        if taken.is_empty() {
            return Ok(());
        }
        let offsets = list(taken.iter().map(|(place, &offset)| (place, Offset::Offset(offset))))?;
        self.consumer.commit(&offsets, CommitMode::Async).or_fault("cannot commit the reviewers' offsets")
    }
}
