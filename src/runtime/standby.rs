//! Keeps a current copy of each shard that is assigned elsewhere, so that a takeover reads only a tail.
//!
//! It copies all of them, because the group's assignor may give a dead instance's shards to any other. It is no member
//! of the group: a worker that is assigned a shard claims its files, and the standby then closes them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tracing::warn;

use super::restorer::Restorer;
use super::shard::{Shard, State};
use super::{Changelog, Fault, Shared, clock};
use crate::contract::Time;
use crate::runtime::store::{self, StateFolder};
use crate::telemetry::{Contribution, METRICS, Pulse};

const SURVEY_EVERY: Duration = Duration::from_secs(2);

/// A worker that claims a shard waits about this long for it.
const CHANGELOG_WAIT: Duration = Duration::from_millis(20);

/// Only for gathering writes, since nothing reads a standby.
const CACHE_BYTES_EACH: usize = 4 << 20;

pub struct Standby<C> {
    changelog: C,
    folder: Arc<StateFolder>,
    restorer: Restorer,
    next_survey: Time,
    warm_shards: Contribution,
}

impl<C: Changelog> Standby<C> {
    pub fn new(changelog: C, folder: Arc<StateFolder>) -> Self {
        let warm_shards = Contribution::to(&METRICS.standby_shards);
        Self { changelog, folder, restorer: Restorer::default(), next_survey: Time::default(), warm_shards }
    }

    pub fn run(mut self, shared: &Shared, pulse: &Pulse) -> Result<()> {
        while !shared.is_stopping() {
            // Nothing that an instance serves depends on its standbys.
            pulse.set_ready(true);
            self.step(clock::now())?;
        }
        self.restorer.shards.values_mut().try_for_each(|shard| shard.save(clock::now()))
    }

    pub fn step(&mut self, now: Time) -> Result<()> {
        match self.try_step(now) {
            Ok(()) | Err(Fault::Interrupted) => {}
            Err(Fault::Transient(error)) => warn!("the standby will try again: {error:#}"),
            Err(Fault::Fatal(error)) if store::is_damage(&error) => {
                warn!("rebuilding the standby's local state: {error:#}");
                self.restorer.take().into_values().try_for_each(Shard::destroy)?;
            }
            Err(Fault::Fatal(error)) => return Err(self.folder.explain(error)),
        }
        Ok(())
    }

    fn try_step(&mut self, now: Time) -> Result<(), Fault> {
        for (_, mut claimed) in self.restorer.shards.extract_if(.., |&number, _| self.folder.is_claimed(number)) {
            claimed.save(now)?;
        }
        // This comes between closing a shard and opening it again, and so has it read from its own offset.
        self.restorer.advance(&mut self.changelog, CHANGELOG_WAIT, now)?;
        if now >= self.next_survey {
            self.next_survey = now + SURVEY_EVERY;
            self.survey(now)?;
        }
        Ok(())
    }

    fn survey(&mut self, now: Time) -> Result<(), Fault> {
        let (extents, shards) = (self.changelog.survey()?, &mut self.restorer.shards);
        self.warm_shards.set(shards.values().filter(|shard| shard.state() == State::Standby(None)).count() as i64);
        for (number, extent) in extents {
            match shards.get_mut(&number) {
                Some(shard) if shard.is_continued_by(&extent, now) => shard.stand_by(&extent, now),
                Some(_) => shards.remove(&number).map_or(Ok(()), Shard::destroy)?,
                None if self.folder.is_claimed(number) => {}
                None => {
                    let Some(lease) = self.folder.lease(number) else { continue };
                    let mut shard = Shard::open(lease, &extent, now)?;
                    shard.threads.limit_memory(CACHE_BYTES_EACH);
                    shard.stand_by(&extent, now);
                    shards.insert(number, shard);
                }
            }
        }
        Ok(())
    }
}
