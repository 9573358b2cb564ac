//! Questions about partitions: how many there are, and where they begin and end.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{Offset, TopicPartitionList};

use super::client::{Logger, OrFault};
use crate::runtime::Fault;

/// A question to a dead leader is never answered, so it gets only a share of the time before the leader is looked up again.
const ATTEMPTS_PER_TIMEOUT: u32 = 5;

const RETRY_AFTER: Duration = Duration::from_millis(100);

/// A topic and a partition.
pub(super) type Place = (String, i32);

/// Asks about topics. It fetches no records, so its questions never queue behind a fetch.
pub(super) struct Probe(pub BaseConsumer<Logger>, pub Duration);

impl Probe {
    /// Passes on the log lines that the client has queued up.
    pub fn serve(&self) {
        while self.0.poll(Duration::ZERO).is_some() {}
    }

    /// Nothing if there is no such topic.
    pub fn partitions(&self, topic: &str) -> Result<Option<u32>, Fault> {
        self.serve();
        let metadata = self.0.fetch_metadata(Some(topic), self.1).or_fault("cannot read a topic's metadata")?;
        let Some(found) = metadata.topics().first() else { return Ok(None) };
        match found.error().map(Code::from) {
            None => Ok(Some(found.partitions().len() as u32)),
            Some(Code::UnknownTopicOrPartition) => Ok(None),
            Some(code) => Err(KafkaError::MetadataFetch(code)).or_fault(&format!("cannot use the topic {topic}")),
        }
    }
}

/// Where each partition begins, for [`Offset::Beginning`], or ends. With `read_committed`, it ends at the first open
/// transaction.
pub(super) fn bounds<'a, C: ConsumerContext>(
    client: &BaseConsumer<C>,
    places: impl IntoIterator<Item = &'a Place>,
    side: Offset,
    timeout: Duration,
) -> Result<BTreeMap<Place, i64>, Fault> {
    let (places, deadline) = (Vec::from_iter(places), Instant::now() + timeout);
    loop {
        match ask_leaders(client, &places, side, timeout / ATTEMPTS_PER_TIMEOUT) {
            Err(Fault::Transient(_)) if Instant::now() < deadline => std::thread::sleep(RETRY_AFTER),
            answer => return answer,
        }
    }
}

fn ask_leaders<C: ConsumerContext>(
    client: &BaseConsumer<C>,
    places: &[&Place],
    side: Offset,
    timeout: Duration,
) -> Result<BTreeMap<Place, i64>, Fault> {
    if places.is_empty() {
        return Ok(BTreeMap::new());
    }
    // The library would ask the leaders that it has cached, and know of no partition that has been added since.
    for topic in BTreeSet::from_iter(places.iter().map(|(topic, _)| topic)) {
        client.fetch_metadata(Some(topic), timeout).or_fault("cannot read a topic's metadata")?;
    }
    let asked = list(places.iter().map(|&place| (place, side)))?;
    let answered = client.offsets_for_times(asked, timeout).or_fault("cannot read where partitions end")?;
    let bounds = answered.elements().into_iter().map(|element| {
        let (topic, partition) = (element.topic(), element.partition());
        element.error().or_fault(&format!("cannot read where {topic} ends"))?;
        match element.offset() {
            Offset::Offset(offset) => Ok(((topic.into(), partition), offset)),
            _ => Err(Fault::Transient(anyhow!("partition {partition} of {topic} reported no offset"))),
        }
    });
    bounds.collect()
}

pub(super) fn list<'a>(offsets: impl IntoIterator<Item = (&'a Place, Offset)>) -> Result<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for ((topic, partition), offset) in offsets {
        list.add_partition(topic, *partition).set_offset(offset)?;
    }
    Ok(list)
}
