//! One member of the consumer group. It owns the order of a commit, and the one way back from a failure.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use tracing::{info, warn};

use super::batch::Batch;
use super::patience::Patience;
use super::shard::{Changelog, Shard};
use super::{Assignment, Fault, Incoming, Log, Outbox, Shared};
use crate::contract::Time;
use crate::engine::Phase;
use crate::store::{self, StateFolder};
use crate::telemetry::{Contribution, METRICS, Occurrences, Pulse};

const RETRY_AFTER: Duration = Duration::from_millis(200);

const IDLE_POLL: Duration = Duration::from_millis(100);

/// After a takeover no route stops waiting for this long, since its opinion may be among the records still to be read.
const TAKEOVER_GRACE: Duration = Duration::from_secs(2);

/// Damage that comes straight back lies in the changelog or the disk, and another rebuild will not help.
const MIN_TIME_BETWEEN_REBUILDS: Duration = Duration::from_secs(600);

pub struct Worker<L> {
    pub log: L,
    shared: Arc<Shared>,
    folder: Arc<StateFolder>,
    pulse: Pulse,
    cache_bytes: usize,
    shards: BTreeMap<u32, Shard>,
    /// Present from the end of a restore to the next fault.
    assignment: Option<Assignment>,
    /// Polled, but left for the next batch.
    unhandled: VecDeque<Incoming>,
    /// No timer is due at this watermark.
    swept: Option<Time>,
    /// No held route is released before this time.
    grace_until: Time,
    patience: Patience,
    rebuilt_at: Option<Instant>,
    open_threads: Contribution,
    held_shards: Contribution,
}

impl<L: Log> Worker<L> {
    pub fn new(log: L, shared: Arc<Shared>, folder: Arc<StateFolder>, pulse: Pulse, cache_bytes: usize) -> Self {
        Self {
            log,
            shared,
            folder,
            pulse,
            cache_bytes,
            shards: BTreeMap::new(),
            assignment: None,
            unhandled: VecDeque::new(),
            swept: None,
            grace_until: Time::default(),
            patience: Patience::default(),
            rebuilt_at: None,
            open_threads: Contribution::to(&METRICS.open_threads),
            held_shards: Contribution::to(&METRICS.shards),
        }
    }

    pub fn run(mut self) -> Result<()> {
        while !self.shared.is_stopping() {
            if !self.step()? {
                std::thread::sleep(RETRY_AFTER);
            }
        }
        self.step_down()
    }

    /// Restores if need be, and handles one batch. False means that it failed in a way that a later step may cure.
    pub fn step(&mut self) -> Result<bool> {
        self.pulse.beat();
        let error = match self.try_step() {
            Ok(()) => return Ok(true),
            Err(Fault::Interrupted) => return self.step_down().map(|()| true),
            Err(Fault::Transient(error)) => error,
            Err(Fault::Fatal(error)) => {
                let rebuilt_lately = self.rebuilt_at.is_some_and(|at| at.elapsed() < MIN_TIME_BETWEEN_REBUILDS);
                if !store::is_damage(&error) || rebuilt_lately {
                    return Err(self.folder.explain(error));
                }
                self.rebuilt_at = Some(Instant::now());
                std::mem::take(&mut self.shards).into_values().try_for_each(Shard::destroy)?;
                error
            }
        };
        warn!("going back to the last commit: {error:#}");
        // Closing a store rolls it back to its checkpoint. The changelog supplies the rest.
        self.shards.clear();
        self.step_down().map(|()| false)
    }

    /// Ends the assignment. The shards stay open, since most come back.
    fn step_down(&mut self) -> Result<()> {
        self.pulse.set_ready(false);
        self.unhandled.clear();
        if let Some(assignment) = self.assignment.take() {
            if assignment.shards.contains_key(&0) {
                self.shared.is_keeper.store(false, Ordering::Relaxed);
            }
            self.save_all()?;
        }
        self.open_threads.set(0);
        self.held_shards.set(0);
        Ok(())
    }

    fn try_step(&mut self) -> Result<(), Fault> {
        let Some(assignment) = &self.assignment else { return self.take_over() };
        let Some(replica) = self.shared.replica.get() else {
            std::thread::sleep(Duration::from_millis(5));
            return Ok(());
        };
        let next_release = self.next_release();
        if self.unhandled.is_empty() {
            let wait = next_release.map_or(IDLE_POLL, |at| at.since(self.log.now()).min(IDLE_POLL));
            self.unhandled = self.log.poll(wait)?.into();
        }
        let mut batch = Batch {
            settings: &self.shared.settings,
            replica,
            assignment,
            now: self.log.now(),
            patience: &mut self.patience,
            outbox: Outbox::new(),
            outbox_bytes: 0,
            occurrences: Occurrences::default(),
        };
        while let Some(record) = self.unhandled.pop_front_if(|_| !batch.is_full(&self.shards)) {
            batch.handle(record, &mut self.shards)?;
        }
        batch.finish(&mut self.shards)?;
        if next_release.is_some_and(|at| at <= batch.now) {
            batch.fire_timers(&[Phase::Held], batch.now, &mut self.shards)?;
            batch.finish(&mut self.shards)?;
        }
        let watermark = *self.shared.watermark.lock();
        if let Some(watermark) = watermark.filter(|_| watermark != self.swept) {
            let by_quiet_time = [Phase::Open, Phase::Settled, Phase::Stub];
            self.swept = (!batch.fire_timers(&by_quiet_time, watermark, &mut self.shards)?).then_some(watermark);
            batch.finish(&mut self.shards)?;
        }

        let started = Instant::now();
        if self.log.commit(&batch.outbox, self.unhandled.len()).inspect_err(|_| METRICS.count_transaction("aborted"))? {
            METRICS.count_transaction("committed");
            METRICS.commit_seconds.observe(started.elapsed().as_secs_f64());
        }
        let now = self.log.now();
        batch.occurrences.record(now);
        self.open_threads.set(self.shards.values().map(|shard| shard.threads.open_threads).sum());
        // One at a time, so that no batch waits long.
        let due = self.shards.iter_mut().filter(|(_, shard)| shard.is_due(now));
        if let Some((&number, shard)) = due.min_by_key(|(_, shard)| shard.saved.at) {
            shard.save(self.log.changelog_end(number), now)?;
        }
        Ok(())
    }

    /// When the next held route stops waiting.
    fn next_release(&self) -> Option<Time> {
        let since = self.shards.values().filter_map(|shard| shard.threads.held_since()).min()?;
        Some((since + self.shared.settings.routing_wait()).max(self.grace_until))
    }

    /// Joins the group, and brings the local copy of each assigned shard up to date.
    fn take_over(&mut self) -> Result<(), Fault> {
        let assignment = self.log.join()?;
        let (started, now) = (Instant::now(), self.log.now());
        self.shards.retain(|number, _| assignment.shards.contains_key(number));
        for (&number, identity) in &assignment.shards {
            let changelog = Changelog {
                origin: Changelog::origin(identity, &self.folder.boot),
                end: self.log.changelog_end(number),
                complete_since: now - assignment.tombstone_retention / 2,
            };
            let held = self.shards.remove(&number).filter(|shard| changelog.continues(&shard.saved));
            let mut shard = held.map_or_else(|| self.open(number, &changelog), Ok)?;
            shard.threads.limit_memory(self.cache_bytes / assignment.shards.len());
            self.shards.insert(number, shard);
            self.pulse.beat();
        }

        let from = self.shards.iter().map(|(&number, shard)| (number, shard.saved.offset)).collect();
        info!(shards = self.shards.len(), "restoring");
        let mut records = 0_u64;
        // An interrupted restore is not saved, but its rows may stay: reading the same records again ends alike.
        self.log.restore(&from, &mut |number, key, value| {
            records += 1;
            self.shards.get_mut(&number).context("a record of another shard was restored")?.restore(key, value)
        })?;
        self.save_all()?;
        self.shards.values_mut().try_for_each(|shard| shard.threads.take_stock())?;
        self.grace_until = self.log.now() + TAKEOVER_GRACE.min(self.shared.settings.routing_wait());

        info!(shards = ?from.keys(), records, seconds = started.elapsed().as_secs_f32(), "restored");
        METRICS.restored_records.inc_by(records);
        self.held_shards.set(self.shards.len() as i64);
        self.shared.is_keeper.fetch_or(self.shards.contains_key(&0), Ordering::Relaxed);
        (self.assignment, self.swept) = (Some(assignment), None);
        self.pulse.set_ready(true);
        Ok(())
    }

    fn open(&self, number: u32, changelog: &Changelog) -> Result<Shard, Fault> {
        let deadline = Instant::now() + Duration::from_secs(2);
        while Instant::now() < deadline {
            match self.folder.lease(number) {
                Some(lease) => return Ok(Shard::open(lease, changelog, self.log.now())?),
                None => std::thread::sleep(Duration::from_millis(5)),
            }
        }
        Err(Fault::Transient(anyhow!("another worker still holds shard {number}")))
    }

    fn save_all(&mut self) -> Result<()> {
        let now = self.log.now();
        self.shards.iter_mut().try_for_each(|(&number, shard)| shard.save(self.log.changelog_end(number), now))
    }
}
