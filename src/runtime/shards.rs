//! The shards that are assigned to one worker. Each becomes active on its own, and holds up no other.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use tracing::info;

use super::restorer::Restorer;
use super::shard::{Shard, State};
use super::{Changelog, Extent, Fault};
use crate::contract::Time;
use crate::runtime::store::{Claim, StateFolder};
use crate::telemetry::{Contribution, METRICS};

/// The active shards' events wait this long while the changelog brings nothing.
const CHANGELOG_WAIT: Duration = Duration::from_millis(5);

pub struct Shards {
    pub active: BTreeMap<u32, Shard>,
    restorer: Restorer,
    /// Those whose files the standby, or another worker, has yet to close.
    awaited: BTreeMap<u32, (Claim, Extent)>,
    folder: Arc<StateFolder>,
    cache_bytes: usize,
    cache_bytes_each: usize,
    /// Until all are active: when they were assigned, and the records that were read since.
    restore: Option<(Instant, u64)>,
    remaining: Contribution,
}

impl Shards {
    pub fn new(folder: Arc<StateFolder>, cache_bytes: usize) -> Self {
        Self {
            active: BTreeMap::new(),
            restorer: Restorer::default(),
            awaited: BTreeMap::new(),
            folder,
            cache_bytes,
            cache_bytes_each: cache_bytes,
            restore: None,
            remaining: Contribution::to(&METRICS.restore_remaining),
        }
    }

    /// Starts restoring these, from what it holds of them, and closes the others.
    pub fn assign(&mut self, extents: &BTreeMap<u32, Extent>, now: Time) {
        info!(shards = extents.len(), "restoring");
        let mut held = self.take();
        self.cache_bytes_each = self.cache_bytes / extents.len().max(1);
        self.restore = Some((Instant::now(), 0));
        for (&number, extent) in extents {
            match held.remove(&number).filter(|shard| shard.is_continued_by(extent, now)) {
                Some(shard) => self.start_restoring(number, shard, extent, now),
                None => drop(self.awaited.insert(number, (self.folder.claim(number), extent.clone()))),
            }
        }
    }

    /// The assigned shards that are not yet active.
    pub fn restoring(&self) -> BTreeSet<u32> {
        self.awaited.keys().chain(self.restorer.shards.keys()).copied().collect()
    }

    /// Does a slice of any restoring that is left, and says whether a shard has become active.
    pub fn restore(&mut self, changelog: &mut dyn Changelog, now: Time) -> Result<bool, Fault> {
        let Some((started, mut records)) = self.restore else { return Ok(false) };
        let were_active = self.active.len();
        for (number, (claim, extent)) in std::mem::take(&mut self.awaited) {
            match self.folder.lease(number) {
                Some(lease) => self.start_restoring(number, Shard::open(lease, &extent, now)?, &extent, now),
                None => drop(self.awaited.insert(number, (claim, extent))),
            }
        }
        self.activate(now)?;
        if !self.restoring().is_empty() {
            records += self.restorer.advance(changelog, CHANGELOG_WAIT, now)?;
            self.activate(now)?;
        }
        self.restorer.aim(changelog)?;
        self.remaining.set(self.restorer.shards.values().map(Shard::remaining).sum());
        self.restore = Some((started, records)).filter(|_| !self.restoring().is_empty());
        if self.restore.is_none() {
            info!(shards = ?self.active.keys(), records, seconds = started.elapsed().as_secs_f32(), "restored");
            METRICS.restored_records.inc_by(records);
        }
        Ok(self.active.len() > were_active)
    }

    /// Only when every change is committed.
    pub fn save(&mut self, now: Time) -> Result<()> {
        self.active.values_mut().chain(self.restorer.shards.values_mut()).try_for_each(|shard| shard.save(now))
    }

    /// Ends the assignment, and hands over the open shards. Dropping one rolls it back to its last save.
    pub fn take(&mut self) -> BTreeMap<u32, Shard> {
        self.awaited.clear();
        self.restore = None;
        self.remaining.set(0);
        let mut shards = self.restorer.take();
        shards.append(&mut self.active);
        shards
    }

    fn start_restoring(&mut self, number: u32, mut shard: Shard, extent: &Extent, now: Time) {
        shard.threads.limit_memory(self.cache_bytes_each);
        shard.start_restoring(extent, now);
        self.restorer.shards.insert(number, shard);
    }

    fn activate(&mut self, now: Time) -> Result<()> {
        for (number, shard) in self.restorer.shards.extract_if(.., |_, shard| shard.state() == State::Active) {
            // It is among the active ones first, so that damage that shows now gets it destroyed with them.
            let shard = self.active.entry(number).or_insert(shard);
            shard.save(now)?;
            shard.threads.take_stock()?;
        }
        Ok(())
    }
}
