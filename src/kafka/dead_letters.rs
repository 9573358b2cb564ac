//! Reads refused records, and sends them in again.

use anyhow::{Context, Result};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{Message, Offset};
use serde::Serialize;

use super::client::{Logger, OrFault, Place, bounds, list};
use super::publisher::Partition;
use super::transactions::Transactions;
use super::{Cluster, Reader, offsets, records};
use crate::contract::Time;
use crate::runtime::{Incoming, Outgoing, header};

const REPLAY_BATCH_BYTES: usize = 8 << 20;

/// The dead letters that have not been replayed. A consumer group of their own remembers which have.
pub struct DeadLetters<'a> {
    cluster: &'a Cluster,
    group: BaseConsumer<Logger>,
    /// For each partition, the next offset to read and the end at the time of opening.
    spans: Vec<(Place, i64, i64)>,
}

#[derive(Serialize)]
pub struct DeadLetter {
    pub reason: String,
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
    pub published_at: Time,
    /// The size of the record, if only its start was kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub truncated_from: Option<u64>,
    pub value: String,
}

impl<'a> DeadLetters<'a> {
    pub fn open(cluster: &'a Cluster) -> Result<Self> {
        let (topic, timeout) = (&cluster.topics.dead_letters, cluster.timeout());
        let partitions = cluster.probe()?.partitions(topic)?.with_context(|| format!("there is no topic {topic}"))?;
        let places: Vec<_> = (0..partitions).map(|partition| (topic.clone(), partition as i32)).collect();
        let mut config = cluster.config();
        let group: BaseConsumer<_> =
            config.set("group.id", format!("{}-replay", cluster.group)).create_with_context(Logger::default())?;
        let asked = list(places.iter().map(|place| (place, Offset::Invalid)))?;
        let replayed = offsets::committed(&group.committed_offsets(asked, timeout).or_fault("cannot read offsets")?)?;
        let firsts = bounds(&group, &places, Offset::Beginning, timeout)?;
        let spans = firsts.into_iter().zip(bounds(&group, &places, Offset::End, timeout)?.into_values());
        let spans = spans.map(|((place, first), end)| {
            let next = replayed.get(&place).map_or(first, |known| known.0.max(first));
            (place, next, end)
        });
        Ok(Self { cluster, spans: spans.collect(), group })
    }

    pub fn show(&self, mut show: impl FnMut(DeadLetter) -> Result<()>) -> Result<()> {
        self.read(|_, letter, _| show(letter))
    }

    /// Publishes each to the topic that it came from, once. Returns how many, and shows `skipped` the truncated ones.
    pub fn replay(&self, mut skipped: impl FnMut(DeadLetter)) -> Result<u64> {
        let mut transactions = Transactions::start(self.cluster, "replay", 0)?;
        let group = self.group.group_metadata().context("the replay has no consumer group")?.into();
        let mut commit = |batch: Vec<(String, Outgoing)>, next: &[(Place, i64)]| {
            let offsets = list(next.iter().map(|(place, next)| (place, Offset::Offset(*next))))?;
            anyhow::Ok(transactions.commit(offsets, &group, |publisher| {
                batch.iter().try_for_each(|(topic, record)| publisher.send(topic, Partition::ByKey, record))
            })?)
        };
        let mut next: Vec<_> = self.spans.iter().map(|(place, next, _)| (place.clone(), *next)).collect();
        let (mut batch, mut bytes, mut count) = (Vec::new(), 0, 0);
        let inputs = &self.cluster.topics.inputs;
        self.read(|(partition, offset), letter, Incoming { key, value, published_at, trace: mut headers, .. }| {
            next[partition].1 = offset + 1;
            // These would only be refused again, by us or by the input topic.
            if letter.truncated_from.is_some() || letter.value.len() > crate::contract::MAX_EVENT_BYTES {
                skipped(letter);
                return Ok(());
            }
            // Without an occurred_at of its own, the event must not pass for a new one.
            headers.push((header::PUBLISHED_AT, published_at.millis().to_string().into()));
            let topic = if inputs.contains(&letter.topic) { letter.topic } else { inputs[0].clone() };
            batch.push((topic, Outgoing { key, value, headers }));
            (bytes, count) = (bytes + letter.value.len() + 100, count + 1);
            if bytes > REPLAY_BATCH_BYTES {
                bytes = 0;
                commit(std::mem::take(&mut batch), &next)?;
            }
            Ok(())
        })?;
        commit(batch, &next).map(|()| count)
    }

    fn read(&self, mut visit: impl FnMut((usize, i64), DeadLetter, Incoming) -> Result<()>) -> Result<()> {
        let reader = Reader::new(self.cluster, &self.cluster.topics.dead_letters)?;
        reader.start(self.spans.iter().map(|((_, partition), next, _)| (*partition as u32, Offset::Offset(*next))))?;
        Ok(reader.read_to_end(self.spans.len(), |record| {
            let Some(message) = record.as_ref().map(|record| &record.0) else { return Ok(()) };
            let (partition, offset) = (message.partition() as usize, message.offset());
            // A replayed record that is refused again lands past the end, and waits for the next replay.
            if self.spans.get(partition).is_some_and(|(_, _, end)| offset < *end) {
                let record = records::incoming(message, message.topic().into());
                let letter = DeadLetter {
                    reason: records::parsed(message, header::REASON).unwrap_or_default(),
                    topic: record.origin.topic.to_string(),
                    partition: record.origin.partition,
                    offset: record.origin.offset,
                    published_at: record.published_at,
                    truncated_from: records::parsed(message, header::TRUNCATED_FROM),
                    value: String::from_utf8_lossy(record.value.as_deref().unwrap_or_default()).into(),
                };
                visit((partition, offset), letter, record)?;
            }
            Ok(())
        })?)
    }
}
