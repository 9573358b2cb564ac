//! The engine with no broker: events in, decisions out, and each lesson learned at once.

use std::time::Duration;

use anyhow::Result;

use super::threads::{EngineContext, MAX_OUTPUT_BYTES, Threads};
use super::{LessonRecord, ModelReplica};
use crate::contract::{Decision, Event, Time, Work};
use crate::engine::{Outcome, Output, Phase};
use crate::model::learning::Report;
use crate::model::{Model, Opinion};
use crate::runtime::store::Store;
use crate::settings::Settings;
use crate::telemetry::Alarm;

/// Gives the second opinion on a question that the engine sends for review.
pub type Assess<'a> = Box<dyn FnMut(&Work) -> Result<Option<Opinion>> + 'a>;

pub struct Replay<'a> {
    assess: Option<Assess<'a>>,
    /// Sent for review, and not yet answered.
    requests: Vec<Work>,
    settings: &'a Settings,
    threads: Threads,
    replica: ModelReplica,
    /// As it was after the last batch, so that the guard's alarms can be logged.
    report: Report,
    /// Ticks with each event, so that among events with no time of their own the later one wins.
    clock: Time,
    unfinished: usize,
    decisions: Vec<Decision>,
}

impl<'a> Replay<'a> {
    pub fn new(model: Model, settings: &'a Settings) -> Result<Self> {
        let mut threads = Threads::new(Store::temporary()?);
        threads.limit_memory(settings.daemon.cache.as_u64() as usize);
        let replica = ModelReplica::new(model, settings)?;
        let (report, clock) = (replica.learner().report(), Time::now());
        let (requests, decisions) = Default::default();
        Ok(Self { assess: None, requests, settings, threads, replica, report, clock, unfinished: 0, decisions })
    }

    /// Has each review answered before the next event, as it is when a daemon's reviewer keeps up.
    pub fn with_review(self, assess: Assess<'a>) -> Self {
        Self { assess: Some(assess), ..self }
    }

    pub fn apply(&mut self, event: Event) -> Result<Outcome> {
        self.clock = Time::now().max(self.clock + Duration::from_millis(1));
        let (id, now) = (event.thread(), self.clock);
        let outcome = self.run_engine(|threads, context| threads.apply(event, now, context))?;
        while let Some((work, assess)) = self.requests.pop().zip(self.assess.as_mut()) {
            let Some(opinion) = assess(&work)? else {
                self.finish_batch()?;
                self.run_engine(|threads, context| threads.age(&id, (Phase::Held, now), context))?;
                continue;
            };
            let event = opinion.to_event(&id, Some(work.decision.revision), Some(work.decision.occurred_at));
            self.run_engine(|threads, context| threads.apply(event, now, context))?;
        }
        self.run_engine(|threads, context| threads.teach(&id, context))?;
        self.unfinished += 1;
        if self.unfinished >= self.settings.daemon.max_batch || self.threads.changed_bytes() > MAX_OUTPUT_BYTES {
            self.finish_batch()?;
        }
        Ok(outcome)
    }

    /// Settles some of the open threads, oldest first, and says whether there were any.
    pub fn settle_some(&mut self) -> Result<bool> {
        self.finish_batch()?;
        let due = (Phase::Open, self.clock);
        let ids = self.threads.due(due.0, due.1)?;
        for id in &ids {
            self.run_engine(|threads, context| threads.age(id, due, context))?;
            self.run_engine(|threads, context| threads.teach(id, context))?;
        }
        Ok(!ids.is_empty())
    }

    /// The decisions since the last call.
    pub fn decisions(&mut self) -> impl Iterator<Item = Decision> {
        self.decisions.drain(..)
    }

    pub fn model(&self) -> &Model {
        self.replica.learner().model()
    }

    pub fn replica(&self) -> &ModelReplica {
        &self.replica
    }

    fn finish_batch(&mut self) -> Result<()> {
        self.unfinished = 0;
        let earlier = std::mem::replace(&mut self.report, self.replica.learner().report());
        self.report.alarms_since(&earlier).into_iter().for_each(Alarm::record);
        self.run_engine(|threads, context| threads.finish(context)).map(drop)
    }

    fn run_engine<T>(&mut self, work: impl FnOnce(&mut Threads, EngineContext) -> Result<T>) -> Result<T> {
        let mut outputs = Vec::new();
        let (settings, waits) = (self.settings, self.assess.is_some());
        let context =
            EngineContext { settings, scorer: self.replica.scorer(), now: self.clock, waits, outputs: &mut outputs };
        let result = work(&mut self.threads, context)?;
        for output in outputs {
            match output {
                Output::Decision(decision) => self.decisions.push(decision),
                Output::Lesson(update) => {
                    self.replica.apply(self.replica.version(), &LessonRecord::Lesson(update));
                }
                Output::Audit(audit) => self.replica.apply(self.replica.version(), &LessonRecord::Audit(audit)),
                Output::Review(work) | Output::HistoryReview(work) => self.requests.push(*work),
                Output::Route(_) | Output::Withdrawal(_) | Output::Wait(_) => {}
            }
        }
        Ok(result)
    }
}
