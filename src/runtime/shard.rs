//! A worker's hold on a shard: which local copy it may trust, and when it saves that copy.

use std::time::Duration;

use anyhow::Result;
use tracing::warn;

use super::threads::Threads;
use crate::contract::Time;
use crate::store::{self, Checkpoint, Lease};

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

pub struct Shard {
    pub threads: Threads,
    pub saved: Checkpoint,
    save_after: Duration,
    written_at: Option<Time>,
    /// Last, so that the store is closed before the next worker opens it.
    lease: Lease,
}

/// What a local copy must match.
pub struct Changelog {
    pub origin: String,
    pub end: i64,
    pub complete_since: Time,
}

impl Changelog {
    pub fn origin(identity: &str, boot: &str) -> String {
        format!("{STORE_VERSION} {identity} {boot}")
    }

    pub fn continues(&self, saved: &Checkpoint) -> bool {
        saved.origin == self.origin && saved.offset <= self.end && saved.at >= self.complete_since
    }
}

impl Shard {
    /// Reuses the local copy if the changelog continues it, and otherwise starts an empty one.
    pub fn open(lease: Lease, changelog: &Changelog, now: Time) -> Result<Self> {
        let found = lease.open().and_then(|store| Ok((store.checkpoint()?, store)));
        let (saved, store) = match found {
            Ok((Some(saved), store)) if changelog.continues(&saved) => (saved, store),
            Err(error) if !store::is_damage(&error) => return Err(error),
            unusable => {
                match unusable {
                    Ok((None, _store)) => {}
                    Ok((Some(_), _store)) => warn!("rebuilding local state that is stale or from another changelog"),
                    Err(error) => warn!("rebuilding local state: {error:#}"),
                }
                lease.delete()?;
                (Checkpoint { origin: changelog.origin.clone(), offset: 0, at: now }, lease.open()?)
            }
        };
        Ok(Self { threads: Threads::new(store), saved, save_after: SAVE_ANYWAY_AFTER, written_at: None, lease })
    }

    pub fn restore(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        if key == HEARTBEAT { Ok(()) } else { self.threads.restore(key, value) }
    }

    pub fn needs_heartbeat(&self, now: Time, segment: Duration) -> bool {
        self.written_at.map_or(self.saved.offset > 0, |at| now.since(at) > segment)
    }

    pub fn note_change(&mut self, is_deletion: bool, now: Time) {
        self.written_at = Some(now);
        self.save_after = self.save_after.min(if is_deletion { SAVE_DELETIONS_AFTER } else { SAVE_CHANGES_AFTER });
    }

    pub fn is_due(&self, now: Time) -> bool {
        now.since(self.saved.at) >= self.save_after
    }

    /// Only for a state that is committed, and equal to the changelog below `offset`.
    pub fn save(&mut self, offset: i64, now: Time) -> Result<()> {
        (self.saved.offset, self.saved.at, self.save_after) = (offset, now, SAVE_ANYWAY_AFTER);
        self.threads.store().save(&self.saved)
    }

    pub fn destroy(self) -> Result<()> {
        drop(self.threads);
        self.lease.delete()
    }
}
