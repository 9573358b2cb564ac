//! What a worker needs from Kafka, or from a simulation of it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::Records;
use crate::contract::{Refusal, Time};

pub trait Log {
    /// Waits for an assignment, and for every earlier transaction on its shards to end.
    fn join(&mut self) -> Result<Assignment, Fault>;

    fn changelog(&mut self) -> &mut dyn Changelog;

    /// Waits this long for a record, then takes some of those that are ready. The first call after `join` starts from
    /// the committed offsets. Partitions that are meant for a `restoring` shard are left unread. After
    /// [`Fault::Interrupted`], what earlier polls gave can still be committed.
    fn poll(&mut self, wait: Duration, restoring: &BTreeSet<u32>) -> Result<Vec<Polled>, Fault>;

    /// Starts to publish the outbox and the offsets of all that was polled, or neither. `unhandled` holds the first
    /// record to leave out, for each partition that has one. Says whether there was anything to do, in which case
    /// [`Self::finish_commit`] must come before the next commit or join.
    fn start_commit(&mut self, outbox: Outbox, unhandled: &[Origin]) -> Result<bool, Fault>;

    /// Waits for that commit. After a fault of either call, its outcome is unknown until the next `join`.
    fn finish_commit(&mut self) -> Result<(), Fault>;

    /// An offset of the shard's changelog, below which this worker has restored or committed everything.
    fn changelog_end(&self, shard: u32) -> i64;

    fn now(&self) -> Time;
}

/// The committed changes of every shard.
pub trait Changelog {
    /// Describes each shard that has had an owner.
    fn survey(&mut self) -> Result<BTreeMap<u32, Extent>, Fault>;

    /// From now on reads these shards alone, from these offsets.
    fn start(&mut self, from: &BTreeMap<u32, i64>) -> Result<(), Fault>;

    /// Waits this long for something, and shows `visit` what is ready. It returns soon, however much there is.
    fn read(&mut self, wait: Duration, visit: &mut Visitor) -> Result<(), Fault>;
}

/// Takes a shard's number, and what was read for it.
pub type Visitor<'a> = dyn FnMut(u32, Fetched) -> anyhow::Result<()> + 'a;

pub enum Fetched<'a> {
    Record {
        offset: i64,
        key: &'a [u8],
        value: Option<&'a [u8]>,
    },
    /// The broker that answered has no committed record from this offset on, for now.
    End(i64),
}

/// One shard's changelog at one time.
#[derive(Clone)]
pub struct Extent {
    /// Changes if the changelog is ever replaced.
    pub identity: String,
    /// The offset after its last record, committed or not.
    pub end: i64,
    /// A local copy older than this may have missed a deletion.
    pub tombstone_retention: Duration,
}

/// Why a worker cannot go on as it is.
#[derive(Debug)]
pub enum Fault {
    /// The assignment changed, or the process is stopping. Nothing was left half done.
    Interrupted,
    /// Going back to the last commit may cure it.
    Transient(anyhow::Error),
    Fatal(anyhow::Error),
}

impl From<anyhow::Error> for Fault {
    fn from(error: anyhow::Error) -> Self {
        Self::Fatal(error)
    }
}

/// What a [`Fault::Transient`] becomes among other errors, so that a caller further up can still try again.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Transient(anyhow::Error);

impl From<Fault> for anyhow::Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Interrupted => anyhow::anyhow!("interrupted"),
            Fault::Transient(error) => Transient(error).into(),
            Fault::Fatal(error) => error,
        }
    }
}

pub struct Assignment {
    /// The shards of this worker.
    pub shards: BTreeMap<u32, Extent>,
    /// How many shards there are in all.
    pub shard_count: u32,
    pub max_dead_letter_bytes: usize,
}

/// The names of the headers that askroute writes.
pub mod header {
    pub const REASON: &str = "reason";
    pub const TOPIC: &str = "topic";
    pub const PARTITION: &str = "partition";
    pub const OFFSET: &str = "offset";
    /// The first record's timestamp, on a copy of it.
    pub const PUBLISHED_AT: &str = "askroute-published-at";
    /// The full size of a value that did not fit.
    pub const TRUNCATED_FROM: &str = "truncated-from";
    /// On a marker among the dead letters: those of its partition below this offset have been replayed.
    pub const REPLAYED_TO: &str = "askroute-replayed-to";
    /// W3C trace context and Zipkin's, which pass from an event to whatever it causes.
    pub const TRACE: [&str; 7] =
        ["traceparent", "tracestate", "baggage", "b3", "X-B3-TraceId", "X-B3-SpanId", "X-B3-Sampled"];
}

pub type Header = (&'static str, Vec<u8>);
pub type Headers = Vec<Header>;

#[derive(Clone, Debug)]
pub struct Incoming {
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub published_at: Time,
    pub origin: Origin,
    pub trace: Headers,
    /// Set if this stands for records that could not be read.
    pub refusal: Option<Arc<Refusal>>,
}

pub struct Polled {
    /// Where it lies, which for a copy is not where it was first published.
    pub read_at: Origin,
    pub record: Incoming,
}

/// Where a record was published.
#[derive(Clone, Debug)]
pub struct Origin {
    pub topic: Arc<str>,
    pub partition: i32,
    pub offset: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Decisions,
    Users,
    FactualQa,
    Withdrawn,
    Review,
    ReviewHistory,
    DeadLetters,
    Forward,
    Changelog,
    Lessons,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Outgoing {
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Headers,
}

/// The records of one transaction, by topic and shard. Sending each group together makes for few requests.
pub type Outbox = BTreeMap<(Topic, u32), Records>;
