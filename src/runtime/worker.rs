//! One member of the consumer group. It owns the order of a commit, and the one way back from a failure.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::Result;
use tracing::warn;

use super::batch::Batch;
use super::inbox::Inbox;
use super::patience::Patience;
use super::shard::Shard;
use super::shards::Shards;
use super::{Assignment, Fault, Log, Outbox, Shared};
use crate::contract::Time;
use crate::engine::Phase;
use crate::runtime::store::{self, StateFolder};
use crate::telemetry::{Contribution, METRICS, Occurrences, Pulse};

const RETRY_AFTER: Duration = Duration::from_millis(200);

const IDLE_POLL: Duration = Duration::from_millis(100);

/// Under a backlog, a batch that runs dry waits this long for the next fetch, and this many times in all.
const FETCH_WAIT: Duration = Duration::from_millis(2);
const FETCH_WAITS: u32 = 10;

/// A batch of so many records writes to most shards anyway, and so leaves nothing waiting.
const LARGE_BATCH: usize = 100;

/// Questions have often gathered during a commit, so a save waits this long for a quieter moment.
const SAVE_DELAY: Duration = Duration::from_millis(250);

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
    inbox: Inbox,
    /// Whether the last batch was full. The next is then handled while that one commits.
    is_behind: bool,
    /// What happened in the batch whose commit is under way, and when that began.
    committing: Option<(Occurrences, Instant)>,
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
            inbox: Inbox::new(shared.settings.daemon.linger),
            shared,
            shards: Shards::new(folder.clone(), cache_bytes),
            folder,
            pulse,
            assignment: None,
            is_behind: false,
            committing: None,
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
        match self.finish_commit() {
            Ok(()) => self.step_down(),
            Err(fault) => self.recover(fault).map(drop),
        }
    }

    /// Does a slice of any restore, and handles one batch. False means that it failed in a way that a later step may cure.
    pub fn step(&mut self) -> Result<bool> {
        self.pulse.beat();
        let Err(fault) = self.try_step() else { return Ok(true) };
        // An interruption keeps the state, which it may only if that has all been committed.
        match (fault, self.finish_commit()) {
            (Fault::Interrupted | Fault::Transient(_), Err(fault)) | (fault, _) => self.recover(fault),
        }
    }

    fn recover(&mut self, fault: Fault) -> Result<bool> {
        let error = match fault {
            Fault::Interrupted => return self.step_down().map(|()| true),
            Fault::Transient(error) => error,
            Fault::Fatal(error) => {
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
        self.inbox.clear();
        self.is_behind = false;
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
        if self.assignment.is_none() {
            return self.join();
        }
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
        let mut save_delay = Duration::ZERO;
        if let Some((outbox, occurrences)) = self.next_batch(&restoring)? {
            save_delay = if outbox.is_empty() { save_delay } else { SAVE_DELAY };
            // Its state builds on the last batch's, so it must not be published unless that has been.
            self.finish_commit()?;
            let (started, unhandled) = (Instant::now(), self.inbox.firsts());
            if self.log.start_commit(outbox, &unhandled).inspect_err(|_| METRICS.count_transaction("aborted"))? {
                self.committing = Some((occurrences, started));
            }
        }
        let (now, shards) = (self.log.now(), &self.shards.active);
        self.open_threads.set(shards.values().map(|shard| shard.threads.open_threads).sum());
        let saves = shards.values().any(|shard| shard.is_save_due(now - save_delay));
        if saves || !self.is_behind {
            self.finish_commit()?;
        }
        if saves {
            Shard::save_one(self.shards.active.values_mut(), self.log.now())?;
        }
        Ok(())
    }

    /// Handles the records and timers that are due. It gives nothing while all that has arrived can wait.
    fn next_batch(&mut self, restoring: &BTreeSet<u32>) -> Result<Option<(Outbox, Occurrences)>, Fault> {
        let Some((replica, assignment)) = self.shared.replica.get().zip(self.assignment.as_ref()) else {
            std::thread::sleep(Duration::from_millis(5));
            return Ok(None);
        };
        let (next_release, shards, inbox) = (self.next_release(), &mut self.shards.active, &mut self.inbox);
        let (settings, sources) = (&self.shared.settings, &self.shared.sources);
        if !inbox.has_due() {
            let longest = if restoring.is_empty() { IDLE_POLL } else { Duration::ZERO };
            let wake_at = next_release.into_iter().chain(inbox.next_release()).min();
            let wait = wake_at.map_or(longest, |at| at.since(self.log.now()).min(longest));
            inbox.add(self.log.poll(wait, restoring)?, sources, self.log.now())?;
        }
        let mut batch = Batch {
            settings,
            replica,
            assignment,
            now: self.log.now(),
            patience: &mut self.patience,
            records: 0,
            outbox: Outbox::new(),
            outbox_bytes: 0,
            occurrences: Occurrences::default(),
        };
        let was_behind = std::mem::replace(&mut self.is_behind, true);
        let (mut wait, mut waits_left) = (Duration::ZERO, if was_behind { FETCH_WAITS } else { 0 });
        while batch.take_due(inbox, shards)? {
            let polled = match self.log.poll(std::mem::take(&mut wait), restoring) {
                // What has been handled is committed first, and the next poll is interrupted again.
                Err(Fault::Interrupted) => Vec::new(),
                polled => polled?,
            };
            batch.now = self.log.now();
            if !polled.is_empty() {
                inbox.add(polled, sources, batch.now)?;
            } else if waits_left > 0 {
                (wait, waits_left) = (FETCH_WAIT, waits_left - 1);
            } else if (was_behind || batch.records >= LARGE_BATCH) && !inbox.is_empty() {
                inbox.release(batch.now);
            } else {
                self.is_behind = false;
                break;
            }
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
        let can_wait = batch.records == 0 && batch.outbox.is_empty() && !inbox.is_empty();
        Ok((!can_wait).then_some((batch.outbox, batch.occurrences)))
    }

    /// Waits for the commit that is under way, if there is one.
    fn finish_commit(&mut self) -> Result<(), Fault> {
        if let Some((occurrences, started)) = self.committing.take() {
            self.log.finish_commit().inspect_err(|_| METRICS.count_transaction("aborted"))?;
            METRICS.count_transaction("committed");
            METRICS.commit_seconds.observe(started.elapsed().as_secs_f64());
            occurrences.record(self.log.now());
        }
        // Between assignments, another member may be writing to them.
        for (&number, shard) in self.shards.active.iter_mut().filter(|_| self.assignment.is_some()) {
            shard.note_commit(self.log.changelog_end(number), self.log.now());
        }
        Ok(())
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
