//! Reads the changelog, for a worker's restores or for the standby.

use std::collections::BTreeMap;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset};

use super::partitions::{Place, Probe, bounds};
use super::{Cluster, Layout, Read, Reader, offsets};
use crate::runtime::{Changelog, Extent, Fault, Fetched, Visitor};

/// The library has one fetch under way at a time, so a restore asks for more in each.
const TUNING: &[(&str, &str)] = &[
    ("max.partition.fetch.bytes", "2097152"),
    ("queued.max.messages.kbytes", "32768"),
    ("fetch.queue.backoff.ms", "1"),
    ("fetch.wait.max.ms", "10"),
];

/// How long one read goes on, while a worker's active shards wait.
const SLICE: Duration = Duration::from_millis(25);

/// So many records pass between two threads at a time.
const CHUNK: usize = 1024;

/// A worker may be waiting for the standby to close a shard, and another survey comes soon.
const SURVEY_TIMEOUT: Duration = Duration::from_secs(1);

pub struct KafkaChangelog {
    reader: Reader,
    /// It sees past open transactions, and so waits for none.
    pub(super) uncommitted: Probe,
    /// Each shard's partition of the forward topic, whose offset holds its identity, and of the changelog.
    places: [Vec<Place>; 2],
    tombstone_retention: Duration,
}

impl KafkaChangelog {
    pub fn new(cluster: &Cluster, layout: Layout) -> Result<Self, Fault> {
        let places = |topic: &String| (0..layout.shard_count as i32).map(|shard| (topic.clone(), shard)).collect();
        Ok(Self {
            reader: Reader::tuned(cluster, &cluster.topics.changelog, TUNING)?,
            uncommitted: Probe(cluster.uncommitted()?, cluster.timeout()),
            places: [&cluster.topics.forward, &cluster.topics.changelog].map(places),
            tombstone_retention: layout.tombstone_retention,
        })
    }

    /// Idle clients still queue up log lines. Only while nothing is being read.
    pub(super) fn serve_idle_clients(&self) -> Result<(), Fault> {
        self.uncommitted.serve();
        self.reader.poll(Duration::ZERO).map(drop)
    }
}

impl Changelog for KafkaChangelog {
    fn survey(&mut self) -> Result<BTreeMap<u32, Extent>, Fault> {
        let ([forward, changelog], client) = (&self.places, &self.uncommitted.0);
        self.uncommitted.serve();
        let committed = offsets::read(client, forward, SURVEY_TIMEOUT)?;
        let ends = bounds(client, changelog, Offset::End, SURVEY_TIMEOUT)?;
        let extents = forward.iter().zip(ends.into_values()).filter_map(|(place, end)| {
            let identity = committed.get(place)?.1.as_ref()?.id.to_string();
            Some((place.1 as u32, Extent { identity, end, tombstone_retention: self.tombstone_retention }))
        });
        Ok(extents.collect())
    }

    fn start(&mut self, from: &BTreeMap<u32, i64>) -> Result<(), Fault> {
        let start = |offset| if offset == 0 { Offset::Beginning } else { Offset::Offset(offset) };
        self.reader.start(from.iter().map(|(&shard, &offset)| (shard, start(offset))))
    }

    /// Taking a record from the library costs a third as much as applying it, so a second thread does that.
    fn read(&mut self, wait: Duration, visit: &mut Visitor) -> Result<(), Fault> {
        let (reader, deadline) = (&self.reader, Instant::now() + SLICE);
        let first = take(reader, wait)?;
        if first.len() < CHUNK {
            return show(first, visit);
        }
        std::thread::scope(|scope| {
            let (sender, chunks) = mpsc::sync_channel(1);
            scope.spawn(move || {
                while Instant::now() < deadline {
                    let chunk = take(reader, Duration::ZERO);
                    let is_last = !chunk.as_ref().is_ok_and(|chunk| chunk.len() == CHUNK);
                    if sender.send(chunk).is_err() || is_last {
                        break;
                    }
                }
            });
            show(first, visit)?;
            chunks.into_iter().try_for_each(|chunk| show(chunk?, visit))
        })
    }
}

enum Taken<'a> {
    Record(BorrowedMessage<'a>),
    End { shard: u32, offset: i64 },
}

/// Waits this long for the first, and takes a chunk of those that are ready.
fn take(reader: &Reader, mut wait: Duration) -> Result<Vec<Taken<'_>>, Fault> {
    let mut chunk = Vec::new();
    while chunk.len() < CHUNK {
        chunk.push(match reader.poll(std::mem::take(&mut wait))? {
            Read::Record(record) => Taken::Record(record.0),
            Read::End(shard) => Taken::End { shard, offset: reader.offset_of_end()? },
            Read::Nothing => break,
        });
    }
    Ok(chunk)
}

fn show(chunk: Vec<Taken>, visit: &mut Visitor) -> Result<(), Fault> {
    Ok(chunk.into_iter().try_for_each(|taken| match taken {
        Taken::Record(message) => {
            let (offset, key, value) = (message.offset(), message.key().unwrap_or_default(), message.payload());
            visit(message.partition() as u32, Fetched::Record { offset, key, value })
        }
        Taken::End { shard, offset } => visit(shard, Fetched::End(offset)),
    })?)
}
