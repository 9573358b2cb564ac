//! One member of the consumer group. It owns the order of a commit, and the one way back from a failure.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use tracing::{info, warn};

use super::batch::Batch;
use super::patience::Patience;
use super::tenancy::{Changelog, Tenancy};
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
    homes: BTreeMap<u32, Tenancy>,
    /// Present from the end of a restore to the next fault.
    assignment: Option<Assignment>,
    /// Polled, but left for the next batch.
    unhandled: VecDeque<Incoming>,
    /// No timer is due at this horizon.
    swept: Option<Time>,
    /// No held route is released before this time.
    grace_until: Time,
    patience: Patience,
    rebuilt_at: Option<Instant>,
    open_threads: Contribution,
    held_homes: Contribution,
}

impl<L: Log> Worker<L> {
    pub fn new(log: L, shared: Arc<Shared>, folder: Arc<StateFolder>, pulse: Pulse, cache_bytes: usize) -> Self {
        Self {
            log,
            shared,
            folder,
            pulse,
            cache_bytes,
            homes: BTreeMap::new(),
            assignment: None,
            unhandled: VecDeque::new(),
            swept: None,
            grace_until: Time::default(),
            patience: Patience::default(),
            rebuilt_at: None,
            open_threads: Contribution::to(&METRICS.open_threads),
            held_homes: Contribution::to(&METRICS.homes),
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
                    return Err(error);
                }
                self.rebuilt_at = Some(Instant::now());
                std::mem::take(&mut self.homes).into_values().try_for_each(Tenancy::destroy)?;
                error
            }
        };
        warn!("going back to the last commit: {error:#}");
        // Closing a store rolls it back to its checkpoint. The changelog supplies the rest.
        self.homes.clear();
        self.step_down().map(|()| false)
    }

    /// Ends the assignment. The homes stay open, since most come back.
    fn step_down(&mut self) -> Result<()> {
        self.pulse.set_ready(false);
        self.unhandled.clear();
        if let Some(assignment) = self.assignment.take() {
            if assignment.homes.contains_key(&0) {
                self.shared.is_keeper.store(false, Ordering::Relaxed);
            }
            self.save_all()?;
        }
        self.open_threads.set(0);
        self.held_homes.set(0);
        Ok(())
    }

    fn try_step(&mut self) -> Result<(), Fault> {
        let Some(assignment) = &self.assignment else { return self.take_over() };
        let Some(fold) = self.shared.fold.get() else {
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
            fold,
            assignment,
            now: self.log.now(),
            patience: &mut self.patience,
            outbox: Outbox::new(),
            outbox_bytes: 0,
            occurrences: Occurrences::default(),
        };
        while let Some(record) = self.unhandled.pop_front_if(|_| !batch.is_full(&self.homes)) {
            batch.handle(record, &mut self.homes)?;
        }
        batch.finish(&mut self.homes)?;
        if next_release.is_some_and(|at| at <= batch.now) {
            batch.fire_timers(&[Phase::Held], batch.now, &mut self.homes)?;
            batch.finish(&mut self.homes)?;
        }
        let horizon = *self.shared.horizon.lock();
        if let Some(horizon) = horizon.filter(|_| horizon != self.swept) {
            let by_quiet_time = [Phase::Open, Phase::Settled, Phase::Stub];
            self.swept = (!batch.fire_timers(&by_quiet_time, horizon, &mut self.homes)?).then_some(horizon);
            batch.finish(&mut self.homes)?;
        }

        let started = Instant::now();
        if self.log.commit(&batch.outbox, self.unhandled.len()).inspect_err(|_| METRICS.count_transaction("aborted"))? {
            METRICS.count_transaction("committed");
            METRICS.commit_seconds.observe(started.elapsed().as_secs_f64());
        }
        let now = self.log.now();
        batch.occurrences.record(now);
        self.open_threads.set(self.homes.values().map(|tenancy| tenancy.home.open_threads).sum());
        // One at a time, so that no batch waits long.
        let due = self.homes.iter_mut().filter(|(_, tenancy)| tenancy.is_due(now));
        if let Some((&home, tenancy)) = due.min_by_key(|(_, tenancy)| tenancy.saved.at) {
            tenancy.save(self.log.changelog_end(home), now)?;
        }
        Ok(())
    }

    /// When the next held route stops waiting.
    fn next_release(&self) -> Option<Time> {
        let since = self.homes.values().filter_map(|tenancy| tenancy.home.held_since()).min()?;
        Some((since + self.shared.settings.routing_wait()).max(self.grace_until))
    }

    /// Joins the group, and brings the local copy of each assigned home up to date.
    fn take_over(&mut self) -> Result<(), Fault> {
        let assignment = self.log.join()?;
        let (started, now) = (Instant::now(), self.log.now());
        self.homes.retain(|home, _| assignment.homes.contains_key(home));
        for (&home, lineage) in &assignment.homes {
            let changelog = Changelog {
                origin: Changelog::origin(lineage, &self.folder.boot),
                end: self.log.changelog_end(home),
                complete_since: now - assignment.tombstone_retention / 2,
            };
            let held = self.homes.remove(&home).filter(|tenancy| changelog.continues(&tenancy.saved));
            let mut tenancy = held.map_or_else(|| self.open(home, &changelog), Ok)?;
            tenancy.home.limit_memory(self.cache_bytes / assignment.homes.len());
            self.homes.insert(home, tenancy);
            self.pulse.beat();
        }

        let from = self.homes.iter().map(|(&home, tenancy)| (home, tenancy.saved.offset)).collect();
        info!(homes = self.homes.len(), "restoring");
        let mut records = 0_u64;
        // An interrupted restore is not saved, but its rows may stay: reading the same records again ends alike.
        self.log.restore(&from, &mut |home, key, value| {
            records += 1;
            self.homes.get_mut(&home).context("a record of another home was restored")?.restore(key, value)
        })?;
        self.save_all()?;
        self.homes.values_mut().try_for_each(|tenancy| tenancy.home.take_stock())?;
        self.grace_until = self.log.now() + TAKEOVER_GRACE.min(self.shared.settings.routing_wait());

        info!(homes = ?from.keys(), records, seconds = started.elapsed().as_secs_f32(), "restored");
        METRICS.restored_records.inc_by(records);
        self.held_homes.set(self.homes.len() as i64);
        self.shared.is_keeper.fetch_or(self.homes.contains_key(&0), Ordering::Relaxed);
        (self.assignment, self.swept) = (Some(assignment), None);
        self.pulse.set_ready(true);
        Ok(())
    }

    fn open(&self, home: u32, changelog: &Changelog) -> Result<Tenancy, Fault> {
        let deadline = Instant::now() + Duration::from_secs(2);
        while Instant::now() < deadline {
            match self.folder.lease(home) {
                Some(lease) => return Ok(Tenancy::open(lease, changelog, self.log.now())?),
                None => std::thread::sleep(Duration::from_millis(5)),
            }
        }
        Err(Fault::Transient(anyhow!("another worker still holds home {home}")))
    }

    fn save_all(&mut self) -> Result<()> {
        let now = self.log.now();
        self.homes.iter_mut().try_for_each(|(&home, tenancy)| tenancy.save(self.log.changelog_end(home), now))
    }
}
