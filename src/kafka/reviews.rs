//! A review topic as a queue, in a consumer group of its own. Each record is delivered at least once.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::{Message, Offset};

use super::client::{Logger, OrFault, check_poll_error};
use super::iam::MakeClient;
use super::partitions::{Place, list};
use super::{Cluster, records};
use crate::runtime::{Fault, Incoming};

pub struct ReviewQueue {
    consumer: BaseConsumer<Logger>,
    topic: Arc<str>,
    /// Where to go on from, once what was taken is done.
    taken: BTreeMap<Place, i64>,
}

impl ReviewQueue {
    /// The group is the daemon's with `suffix` added. A reviewer inside the daemon shares its static membership.
    pub fn join(cluster: &Cluster, topic: &str, suffix: &str, is_in_daemon: bool) -> Result<Self, Fault> {
        let mut config = cluster.config();
        // Reviewing a question twice does no harm, so lost offsets need no refusal.
        config.set("group.id", format!("{}.{suffix}", cluster.group)).set("auto.offset.reset", "earliest");
        if is_in_daemon && !cluster.settings.instance.is_empty() {
            config.set("group.instance.id", &cluster.settings.instance);
        }
        let consumer: BaseConsumer<_> = config.make(Logger::default()).or_fault("cannot make a consumer")?;
        consumer.subscribe(&[topic]).or_fault("cannot join the reviewers' group")?;
        Ok(Self { consumer, topic: topic.into(), taken: BTreeMap::new() })
    }

    pub fn has_joined(&self) -> bool {
        self.consumer.context().has_rebalanced()
    }

    /// Whatever is waiting. It waits this long for the first record, and never for more.
    pub fn take(&mut self, mut wait: Duration) -> impl Iterator<Item = Result<Incoming, Fault>> {
        std::iter::from_fn(move || {
            loop {
                match self.consumer.poll(std::mem::take(&mut wait))? {
                    Ok(message) => {
                        self.taken.insert((self.topic.to_string(), message.partition()), message.offset() + 1);
                        return Some(Ok(records::incoming(&message, self.topic.clone())));
                    }
                    Err(error) => {
                        if let Err(fault) = check_poll_error(error) {
                            return Some(Err(fault));
                        }
                    }
                }
            }
        })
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
