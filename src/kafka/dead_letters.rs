//! Reads refused records, and sends them in again.

use std::sync::Arc;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset};
use serde::Serialize;

use super::client::{Logger, OrFault};
use super::iam::MakeClient;
use super::partitions::{Place, bounds, list};
use super::publisher::Partition;
use super::transactions::Transactions;
use super::{Cluster, Reader, offsets, records};
use crate::contract::{MAX_EVENT_BYTES, Time};
use crate::runtime::{Incoming, Outgoing, header};

const REPLAY_BATCH_BYTES: usize = 8 << 20;
const RECORD_OVERHEAD_BYTES: usize = 100;

/// The dead letters that have not been replayed.
///
/// A replay commits a marker to each partition that it read, which the topic keeps for longer than the letters before
/// it. It commits a consumer group's offsets too, which save reading the topic from its start, but which expire.
pub struct DeadLetters<'a> {
    cluster: &'a Cluster,
    group: BaseConsumer<Logger>,
    spans: Vec<Span>,
}

#[derive(Clone)]
struct Span {
    place: Place,
    /// The next offset to read.
    next: i64,
    /// The letters below this offset are behind a marker, or gone.
    marked: i64,
    /// The end at the time of opening.
    end: i64,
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
    /// The exact bytes, where they are not UTF-8 and `value` therefore differs from them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value_base64: Option<String>,
}

impl<'a> DeadLetters<'a> {
    pub fn open(cluster: &'a Cluster) -> Result<Self> {
        let (topic, timeout) = (&cluster.topics.dead_letters, cluster.timeout());
        let partitions = cluster.probe()?.partitions(topic)?.with_context(|| format!("there is no topic {topic}"))?;
        let places: Vec<_> = (0..partitions).map(|partition| (topic.clone(), partition as i32)).collect();
        let mut config = cluster.config();
        let group: BaseConsumer<_> =
            config.set("group.id", format!("{}-replay", cluster.group)).make(Logger::default())?;
        let asked = list(places.iter().map(|place| (place, Offset::Invalid)))?;
        let replayed = offsets::committed(&group.committed_offsets(asked, timeout).or_fault("cannot read offsets")?)?;
        let firsts = bounds(&group, &places, Offset::Beginning, timeout)?;
        let spans = firsts.into_iter().zip(bounds(&group, &places, Offset::End, timeout)?.into_values());
        let spans = spans.map(|((place, first), end)| {
            // An offset past the end is from before the topic was made anew.
            let next = replayed.get(&place).map(|known| known.0).filter(|next| (first..=end).contains(next));
            Span { place, next: next.unwrap_or(first), marked: first, end }
        });
        let mut letters = Self { cluster, spans: spans.collect(), group };
        let mut spans = letters.spans.clone();
        letters.read(|message| {
            let span = &mut spans[message.partition() as usize];
            if let Some(marked) = marker(message) {
                (span.next, span.marked) = (span.next.max(marked), span.marked.max(marked));
            }
            Ok(())
        })?;
        letters.spans = spans;
        Ok(letters)
    }

    pub fn show(&self, mut show: impl FnMut(DeadLetter) -> Result<()>) -> Result<()> {
        self.read(|message| letter(message).map_or(Ok(()), |(letter, _)| show(letter)))
    }

    /// Publishes each to the topic that it came from, once. Returns how many, and shows `skipped` the truncated ones.
    pub fn replay(cluster: &'a Cluster, mut skipped: impl FnMut(DeadLetter)) -> Result<u64> {
        // This fences any other replay, so it comes before reading how far that one got.
        let mut transactions = Transactions::start(cluster, "replay", 0)?;
        let letters = Self::open(cluster)?;
        let group = Arc::new(letters.group.group_metadata().context("the replay has no consumer group")?);
        let mut commit = |batch: Vec<(String, Outgoing)>, spans: &mut [Span]| {
            let offsets = list(spans.iter().map(|span| (&span.place, Offset::Offset(span.next))))?;
            let copies = batch.into_iter().map(|(topic, record)| (topic, Partition::ByKey, record.into()));
            let markers = spans.iter_mut().filter(|span| span.marked < span.next).map(|span| {
                span.marked = span.next;
                let headers = vec![(header::REPLAYED_TO, span.next.to_string().into())];
                let marker = Outgoing { key: None, value: None, headers };
                (span.place.0.clone(), Partition::Exactly(span.place.1 as u32), marker.into())
            });
            transactions.start_commit(offsets, group.clone(), copies.chain(markers).collect());
            anyhow::Ok(transactions.finish_commit()?)
        };
        let (mut spans, mut batch, mut bytes, mut count) = (letters.spans.clone(), Vec::new(), 0, 0);
        let inputs = &cluster.topics.inputs;
        letters.read(|message| {
            let Some((letter, record)) = letter(message) else { return Ok(()) };
            let Incoming { key, value, published_at, trace: mut headers, .. } = record;
            spans[message.partition() as usize].next = message.offset() + 1;
            // These would only be refused again, by us or by the input topic.
            if letter.truncated_from.is_some() || message.payload_len() > MAX_EVENT_BYTES {
                skipped(letter);
                return Ok(());
            }
            // Without an occurred_at of its own, the event must not pass for a new one.
            headers.push((header::PUBLISHED_AT, published_at.millis().to_string().into()));
            let topic = if inputs.contains(&letter.topic) { letter.topic } else { inputs[0].clone() };
            batch.push((topic, Outgoing { key, value, headers }));
            (bytes, count) = (bytes + message.payload_len() + RECORD_OVERHEAD_BYTES, count + 1);
            if bytes > REPLAY_BATCH_BYTES {
                bytes = 0;
                commit(std::mem::take(&mut batch), &mut spans)?;
            }
            Ok(())
        })?;
        commit(batch, &mut spans).map(|()| count)
    }

    fn read(&self, mut visit: impl FnMut(&BorrowedMessage) -> Result<()>) -> Result<()> {
        let reader = Reader::new(self.cluster, &self.cluster.topics.dead_letters)?;
        reader.start(self.spans.iter().map(|span| (span.place.1 as u32, Offset::Offset(span.next))))?;
        Ok(reader.read_to_end(self.spans.len(), |record| {
            let Some(message) = record.as_ref().map(|record| &record.0) else { return Ok(()) };
            // A replayed record that is refused again lands past the end, and waits for the next replay.
            let span = self.spans.get(message.partition() as usize);
            if span.is_some_and(|span| message.offset() < span.end || marker(message).is_some()) {
                visit(message)?;
            }
            Ok(())
        })?)
    }
}

/// A marker speaks only of offsets below its own.
fn marker(message: &BorrowedMessage) -> Option<i64> {
    records::parsed(message, header::REPLAYED_TO).filter(|&offset| offset <= message.offset())
}

/// Nothing for a marker, which alone has no value.
fn letter(message: &BorrowedMessage) -> Option<(DeadLetter, Incoming)> {
    let (value, record) = (message.payload()?, records::incoming(message, message.topic().into()));
    let letter = DeadLetter {
        reason: records::parsed(message, header::REASON).unwrap_or_default(),
        topic: record.origin.topic.to_string(),
        partition: record.origin.partition,
        offset: record.origin.offset,
        published_at: record.published_at,
        truncated_from: records::parsed(message, header::TRUNCATED_FROM),
        value: String::from_utf8_lossy(value).into(),
        value_base64: str::from_utf8(value).is_err().then(|| BASE64_STANDARD.encode(value)),
    };
    Some((letter, record))
}
