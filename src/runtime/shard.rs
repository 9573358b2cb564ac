//! One shard on this instance: its state, which local copy it may trust, and when it saves that copy.

use std::time::Duration;

use anyhow::Result;
use tracing::warn;

use super::threads::Threads;
use super::{Extent, Fetched, stray};
use crate::contract::Time;
use crate::engine::Key;
use crate::runtime::store::{self, Checkpoint, Lease};
use crate::stored::RecordFormat;

/// Bump it when the store's tables change.
const STORE_VERSION: u32 = 3;

const SAVE_CHANGES_AFTER: Duration = Duration::from_secs(5);
/// Until a save, the old pages of deleted text are still on disk.
const SAVE_DELETIONS_AFTER: Duration = Duration::from_millis(500);
/// Shows that an idle copy is still current.
const SAVE_ANYWAY_AFTER: Duration = Duration::from_secs(600);

/// The key of a changelog record that means nothing. A broker closes a segment only when a record arrives, so without
/// one an idle partition would keep erased text for ever.
pub const HEARTBEAT: &[u8] = b"\0\0";

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    /// It is assigned here, and becomes active once it has read its changelog to this end.
    Restoring(Goal),
    /// It is assigned elsewhere, and follows what its owner writes. It has no goal while it keeps up.
    Standby(Option<Goal>),
    /// It takes events, and is the only writer of its changelog.
    Active,
}

/// Where the changelog ended at one time.
#[derive(Clone, Copy, PartialEq)]
pub struct Goal {
    end: i64,
    at: Time,
}

pub struct Shard {
    pub threads: Threads,
    state: State,
    /// What the threads hold, and when they last held the whole changelog. It is what a save records.
    progress: Checkpoint,
    saved_at: Time,
    save_after: Duration,
    written_at: Option<Time>,
    /// Last, so that the store is closed before its next user opens it.
    lease: Lease,
}

impl Shard {
    /// A standby on the local copy if the changelog continues that, and otherwise on an empty one.
    pub fn open(lease: Lease, extent: &Extent, now: Time) -> Result<Self> {
        let found = lease.open().and_then(|store| Ok((store.checkpoint()?, store)));
        let (progress, store) = match found {
            Ok((Some(saved), store)) if continues(extent, &lease, &saved, now) => (saved, store),
            Err(error) if !store::is_damage(&error) => return Err(error),
            unusable => {
                match unusable {
                    Ok((None, _store)) => {}
                    Ok((Some(_), _store)) => warn!("rebuilding local state that is stale or from another changelog"),
                    Err(error) => warn!("rebuilding local state: {error:#}"),
                }
                lease.delete()?;
                (Checkpoint { origin: origin(extent, &lease), offset: 0, at: now }, lease.open()?)
            }
        };
        let (threads, state) = (Threads::new(store), State::Standby(Some(Goal { end: extent.end, at: now })));
        let (saved_at, save_after) = (now, SAVE_ANYWAY_AFTER);
        Ok(Self { threads, state, progress, saved_at, save_after, written_at: None, lease })
    }

    pub fn state(&self) -> State {
        self.state
    }

    /// Where to go on reading the changelog.
    pub fn offset(&self) -> i64 {
        self.progress.offset
    }

    /// How many offsets a restore has yet to read.
    pub fn remaining(&self) -> i64 {
        if let State::Restoring(goal) = self.state { goal.end - self.offset() } else { 0 }
    }

    pub fn is_continued_by(&self, extent: &Extent, now: Time) -> bool {
        continues(extent, &self.lease, &self.progress, now)
    }

    pub fn start_restoring(&mut self, extent: &Extent, now: Time) {
        self.state = State::Restoring(Goal { end: extent.end, at: now });
        self.reach(self.offset());
    }

    /// Gives a standby its next goal, if it has reached the last.
    pub fn stand_by(&mut self, extent: &Extent, now: Time) {
        if let State::Standby(goal) = &mut self.state {
            goal.get_or_insert(Goal { end: extent.end, at: now });
            self.reach(self.offset());
        }
    }

    /// Takes what was read from its changelog, and says whether that was a record to apply.
    pub fn read(&mut self, number: u32, fetched: Fetched) -> Result<bool> {
        let (offset, key, value) = match fetched {
            Fetched::Record { offset, key, value } => (offset, key, value),
            Fetched::End(offset) => {
                self.reach(offset);
                return Ok(false);
            }
        };
        let is_wanted = match self.state {
            // Anything later is from a new owner, in which case our first commit will be refused.
            State::Restoring(goal) => offset < goal.end,
            State::Standby(_) => true,
            State::Active => false,
        };
        if is_wanted {
            self.apply(number, offset, key, value)?;
        }
        self.reach(offset + 1);
        Ok(is_wanted)
    }

    fn apply(&mut self, number: u32, offset: i64, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        if value.map_or_else(|| Key::parse(key).is_ok(), RecordFormat::is_versioned) {
            self.threads.restore(key, value)?;
            // A restore ends with a save, which erases its deletions soon enough.
            self.save_soon(value.is_none() && self.remaining() == 0);
        } else if key != HEARTBEAT {
            stray::report("changelog", number, offset);
        }
        self.progress.offset = offset + 1;
        Ok(())
    }

    /// Nothing committed below `offset` is still to come. An end below the goal is that of a broker that lags, or of
    /// an open transaction, and so finishes nothing.
    fn reach(&mut self, offset: i64) {
        (self.state, self.progress.at) = match self.state {
            State::Restoring(goal) if offset >= goal.end => (State::Active, goal.at),
            State::Standby(Some(goal)) if offset >= goal.end => (State::Standby(None), goal.at),
            _ => return,
        };
    }

    pub fn needs_heartbeat(&self, now: Time, segment: Duration) -> bool {
        self.written_at.map_or(self.offset() > 0, |at| now.since(at) > segment)
    }

    pub fn note_change(&mut self, is_deletion: bool, now: Time) {
        self.written_at = Some(now);
        self.save_soon(is_deletion);
    }

    /// All of an active shard's committed changes lie below `offset`.
    pub fn note_commit(&mut self, offset: i64, now: Time) {
        (self.progress.offset, self.progress.at) = (offset, now);
    }

    fn save_soon(&mut self, is_deletion: bool) {
        self.save_after = self.save_after.min(if is_deletion { SAVE_DELETIONS_AFTER } else { SAVE_CHANGES_AFTER });
    }

    pub fn is_save_due(&self, now: Time) -> bool {
        now.since(self.saved_at) >= self.save_after
    }

    /// Saves the one that has waited longest, if any is due. One at a time, so that no batch waits long.
    pub fn save_one<'a>(shards: impl Iterator<Item = &'a mut Self>, now: Time) -> Result<()> {
        let due = shards.filter(|shard| shard.is_save_due(now));
        due.min_by_key(|shard| shard.saved_at).map_or(Ok(()), |shard| shard.save(now))
    }

    /// Only when it holds no uncommitted change.
    pub fn save(&mut self, now: Time) -> Result<()> {
        (self.saved_at, self.save_after) = (now, SAVE_ANYWAY_AFTER);
        self.threads.store().save(&self.progress)
    }

    pub fn destroy(self) -> Result<()> {
        drop(self.threads);
        self.lease.delete()
    }
}

fn origin(extent: &Extent, lease: &Lease) -> String {
    format!("{STORE_VERSION} {} {}", extent.identity, lease.boot())
}

fn continues(extent: &Extent, lease: &Lease, copy: &Checkpoint, now: Time) -> bool {
    copy.origin == origin(extent, lease) && copy.offset <= extent.end && copy.at >= now - extent.tombstone_retention / 2
}
