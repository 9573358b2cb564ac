//! One member of the consumer group. It owns the order of a commit, and the one way back from a failure.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::Result;
use tracing::warn;

use super::batch::Batch;
use super::patience::Patience;
use super::shard::Shard;
use super::shards::Shards;
use super::{Assignment, Fault, Incoming, Log, Outbox, Shared};
use crate::contract::Time;
use crate::engine::Phase;
use crate::runtime::store::{self, StateFolder};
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
    shards: Shards,
    /// Present from a join to the next fault.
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
            shards: Shards::new(folder.clone(), cache_bytes),
            folder,
            pulse,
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

    /// Does a slice of any restore, and handles one batch. False means that it failed in a way that a later step may cure.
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
                self.shards.take().into_values().try_for_each(Shard::destroy)?;
                error
            }
        };
        warn!("going back to the last commit: {error:#}");
        // Closing a store rolls it back to its checkpoint. The changelog supplies the rest.
        self.shards.take();
        self.step_down().map(|()| false)
    }

    /// Ends the assignment. The shards stay open, since most come back.
    fn step_down(&mut self) -> Result<()> {
        self.unhandled.clear();
        if let Some(assignment) = self.assignment.take() {
            if assignment.shards.contains_key(&0) {
                self.shared.is_keeper.store(false, Ordering::Relaxed);
            }
            self.shards.save(self.log.now())?;
        }
        self.open_threads.set(0);
        self.held_shards.set(0);
        Ok(())
    }

    fn try_step(&mut self) -> Result<(), Fault> {
        let Some(assignment) = &self.assignment else { return self.join() };
        let now = self.log.now();
        if self.shards.restore(self.log.changelog(), now)? {
            self.grace_until = self.log.now() + TAKEOVER_GRACE.min(self.shared.settings.routing_wait());
            self.swept = None;
            self.held_shards.set(self.shards.active.len() as i64);
        }
        let restoring = self.shards.restoring();
        if restoring.is_empty() {
            // It stays ready through later restores, since HTTP needs only the model.
            self.pulse.set_ready(true);
        }
        let Some(replica) = self.shared.replica.get() else {
            std::thread::sleep(Duration::from_millis(5));
            return Ok(());
        };
        let (next_release, shards) = (self.next_release(), &mut self.shards.active);
        if self.unhandled.is_empty() {
            let longest = if restoring.is_empty() { IDLE_POLL } else { Duration::ZERO };
            let wait = next_release.map_or(longest, |at| at.since(self.log.now()).min(longest));
            self.unhandled = self.log.poll(wait, &restoring)?.into();
        }
        let mut batch = Batch {
            settings: &self.shared.settings,
            sources: &self.shared.sources,
            replica,
            assignment,
            now: self.log.now(),
            patience: &mut self.patience,
            outbox: Outbox::new(),
            outbox_bytes: 0,
            occurrences: Occurrences::default(),
        };
        while let Some(record) = self.unhandled.pop_front_if(|_| !batch.is_full(shards)) {
            batch.take(record, shards)?;
        }
        batch.finish(shards)?;
        if next_release.is_some_and(|at| at <= batch.now) {
            batch.fire_timers(&[Phase::Held], batch.now, shards)?;
            batch.finish(shards)?;
        }
        let watermark = *self.shared.watermark.lock();
        if let Some(watermark) = watermark.filter(|_| watermark != self.swept) {
            let by_quiet_time = [Phase::Open, Phase::Settled, Phase::Stub];
            self.swept = (!batch.fire_timers(&by_quiet_time, watermark, shards)?).then_some(watermark);
            batch.finish(shards)?;
        }

        let started = Instant::now();
        if self.log.commit(&batch.outbox, self.unhandled.len()).inspect_err(|_| METRICS.count_transaction("aborted"))? {
            METRICS.count_transaction("committed");
            METRICS.commit_seconds.observe(started.elapsed().as_secs_f64());
        }
        let now = self.log.now();
        batch.occurrences.record(now);
        self.open_threads.set(shards.values().map(|shard| shard.threads.open_threads).sum());
        shards.iter_mut().for_each(|(&number, shard)| shard.note_commit(self.log.changelog_end(number), now));
        Ok(Shard::save_one(shards.values_mut(), now)?)
    }

    /// When the next held route stops waiting.
    fn next_release(&self) -> Option<Time> {
        let since = self.shards.active.values().filter_map(|shard| shard.threads.held_since()).min()?;
        Some((since + self.shared.settings.routing_wait()).max(self.grace_until))
    }

    fn join(&mut self) -> Result<(), Fault> {
        let assignment = self.log.join()?;
        self.shards.assign(&assignment.shards, self.log.now());
        self.shared.is_keeper.fetch_or(assignment.shards.contains_key(&0), Ordering::Relaxed);
        self.assignment = Some(assignment);
        Ok(())
    }
}
