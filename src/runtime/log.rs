//! What a worker needs from Kafka, or from a simulation of it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::contract::{Refusal, Time};

pub trait Log {
    /// Waits for an assignment, and for every earlier transaction on its shards to end.
    fn join(&mut self) -> Result<Assignment, Fault>;

    /// Shows `apply` the committed changelog of each shard, from the given offset to its end.
    fn restore(&mut self, from: &BTreeMap<u32, i64>, apply: &mut Restorer) -> Result<(), Fault>;

    /// Waits this long for a record, then takes those that are ready. The first call after `join` starts from the
    /// committed offsets.
    fn poll(&mut self, wait: Duration) -> Result<Vec<Incoming>, Fault>;

    /// Publishes the outbox and the offsets of all that was polled but the last `unhandled` records, or neither. Says
    /// whether there was anything to do. After a fault the outcome is unknown until the next `join`.
    fn commit(&mut self, outbox: &Outbox, unhandled: usize) -> Result<bool, Fault>;

    /// An offset of the shard's changelog, below which this worker has restored or committed everything.
    fn changelog_end(&self, shard: u32) -> i64;

    fn now(&self) -> Time;
}

/// Takes a shard, a key and a value.
pub type Restorer<'a> = dyn FnMut(u32, &[u8], Option<&[u8]>) -> anyhow::Result<()> + 'a;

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

/// For callers that do not retry.
impl From<Fault> for anyhow::Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Interrupted => anyhow::anyhow!("interrupted"),
            Fault::Transient(error) | Fault::Fatal(error) => error,
        }
    }
}

pub struct Assignment {
    /// The shards of this worker, each with a name that changes if its changelog is ever replaced.
    pub shards: BTreeMap<u32, String>,
    /// How many shards there are in all.
    pub shard_count: u32,
    /// A local copy older than this may have missed a deletion.
    pub tombstone_retention: Duration,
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

/// Where a record was first published.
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
pub type Outbox = BTreeMap<(Topic, u32), Vec<Outgoing>>;
