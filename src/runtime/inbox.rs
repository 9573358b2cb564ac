//! Records that have been polled and decoded, and when each must be handled.
//!
//! A transaction costs the broker far more than the records in it. So only an urgent event starts one at once, and
//! it takes along just those of its own partition, since every further shard would cost a request. The others are
//! handled together, at least every `daemon.linger`. A record that waits has changed no state, so it can be dropped
//! at any time and read again.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use super::{Fault, Incoming, Origin, Polled};
use crate::contract::{Change, Event, Refusal, Time};
use crate::intake::{Decoded, Sources, Unread, decode_warning, log_once};

/// So many records, or so many bytes of them, are worth a transaction of their own.
const MAX_WAITING: usize = 1000;
const MAX_WAITING_BYTES: usize = 1 << 20;

pub struct Inbox {
    /// In the order of polling within each partition, and ahead of any of its records in `waiting`.
    due: VecDeque<Arrival>,
    /// By partition number.
    waiting: BTreeMap<i32, Vec<Arrival>>,
    /// What has been put off since `released_at`.
    waiting_records: usize,
    waiting_bytes: usize,
    released_at: Time,
    linger: Duration,
}

pub struct Arrival {
    read_at: Origin,
    pub record: Incoming,
    pub content: Content,
}

pub enum Content {
    Event(Event),
    /// The events of a source's record, each with its JSON, and the origin that they name.
    Mapped(Vec<(Event, Vec<u8>)>, Arc<str>),
    /// Holds the name under which it is counted.
    Skipped(&'static str),
    Refused(Refusal),
}

impl Inbox {
    pub fn new(linger: Duration) -> Self {
        let (due, waiting, released_at) = Default::default();
        Self { due, waiting, waiting_records: 0, waiting_bytes: 0, released_at, linger }
    }

    pub fn add(&mut self, polled: Vec<Polled>, sources: &Sources, now: Time) -> Result<(), Fault> {
        for Polled { read_at, record } in polled {
            let content = Content::of(&record, sources)?;
            let waiting = self.waiting.entry(read_at.partition).or_default();
            let arrival = Arrival { read_at, record, content };
            if arrival.content.is_urgent() {
                self.due.extend(waiting.drain(..).chain([arrival]));
            } else {
                self.waiting_records += 1;
                self.waiting_bytes += arrival.record.value.as_ref().map_or(0, Vec::len);
                waiting.push(arrival);
            }
        }
        // Riding along a little early saves them a transaction of their own.
        let linger = if self.has_due() { self.linger / 2 } else { self.linger };
        let is_crowded = self.waiting_records >= MAX_WAITING || self.waiting_bytes >= MAX_WAITING_BYTES;
        if is_crowded || now.since(self.released_at) >= linger {
            self.release(now);
        }
        Ok(())
    }

    /// Makes every record due.
    pub fn release(&mut self, now: Time) {
        if !self.is_empty() {
            self.due.extend(self.waiting.values_mut().flat_map(|waiting| waiting.drain(..)));
            (self.waiting_records, self.waiting_bytes, self.released_at) = (0, 0, now);
        }
    }

    pub fn has_due(&self) -> bool {
        !self.due.is_empty()
    }

    pub fn next_due(&mut self) -> Option<Arrival> {
        self.due.pop_front()
    }

    /// When the records that wait become due.
    pub fn next_release(&self) -> Option<Time> {
        (!self.is_empty()).then(|| self.released_at + self.linger)
    }

    pub fn is_empty(&self) -> bool {
        !self.has_due() && self.waiting.values().all(Vec::is_empty)
    }

    /// Where the first record of each partition lies.
    pub fn firsts(&self) -> Vec<Origin> {
        let mut firsts = BTreeMap::new();
        for Arrival { read_at, .. } in self.due.iter().chain(self.waiting.values().flatten()) {
            firsts.entry((read_at.partition, &read_at.topic)).or_insert(read_at);
        }
        firsts.into_values().cloned().collect()
    }

    pub fn clear(&mut self) {
        *self = Self::new(self.linger);
    }
}

impl Content {
    fn of(record: &Incoming, sources: &Sources) -> Result<Self, Fault> {
        if let Some(refusal) = &record.refusal {
            return Ok(Self::Refused(Refusal::clone(refusal)));
        }
        let Some(source) = sources.of(&record.origin.topic) else {
            return Ok(match record.value.as_deref().map(|value| decode_warning(value, &mut log_once)) {
                Some(Ok(Decoded::Event(event))) => Self::Event(event),
                Some(Ok(Decoded::UnknownType)) => Self::Skipped("unknown"),
                Some(Err(refusal)) => Self::Refused(refusal),
                None | Some(Ok(Decoded::Tombstone)) => Self::Skipped("tombstone"),
            });
        };
        match source.read(record.key.as_deref(), record.value.as_deref(), &mut log_once) {
            Ok(events) if !events.is_empty() => Ok(Self::Mapped(events, source.origin.clone())),
            Ok(_) => Ok(Self::Skipped(if record.value.is_some() { "unmapped" } else { "tombstone" })),
            Err(Unread::Refused(refusal)) => Ok(Self::Refused(refusal)),
            Err(Unread::RegistryDown(error)) => Err(Fault::Transient(error)),
        }
    }

    /// Whether somebody is waiting for what it causes: a first decision, a route or an erasure.
    fn is_urgent(&self) -> bool {
        let is_urgent = |event: &Event| !matches!(event.change, Change::Answer(_) | Change::Resolved(_));
        match self {
            Self::Event(event) => is_urgent(event),
            Self::Mapped(events, _) => events.iter().any(|(event, _)| is_urgent(event)),
            Self::Skipped(_) | Self::Refused(_) => false,
        }
    }
}
