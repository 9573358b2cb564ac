//! Answers the records of the review topics with `assessment` events, live questions first.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use tracing::{error, info, warn};

use super::Reviewer;
use super::loading::{Loading, RETRY_LOADING_AFTER};
use super::request::Request;
use crate::contract::Time;
use crate::kafka::{Cluster, Publisher, ReviewQueue};
use crate::runtime::{Fault, Shared};
use crate::telemetry::{METRICS, Pulse};

const TICK: Duration = Duration::from_millis(20);
const IDLE_POLL: Duration = Duration::from_millis(100);
const RETRY_BROKERS_AFTER: Duration = Duration::from_secs(1);

/// A daemon's readiness waits this long for the bases: enough to read them from disk, and not to download them.
const READY_WITHOUT_BASES_AFTER: Duration = Duration::from_secs(8);

/// After so many failed downloads, history in other languages no longer holds up the English behind it.
const MAX_ATTEMPTS_AWAITED: u32 = 4;

/// For each core. Every question of a batch waits for the last, and a live one for the history in front of it.
const BATCH: usize = 4;

/// Bounds the memory that a backlog takes on its way to the history topic.
const MAX_DEFERRED: usize = 256;

/// With less time left than this share of `routing.wait`, an opinion would come too late to hold a route for.
const LIVE_SHARE_OF_WAIT: f32 = 0.5;
const MIN_LIVE_TIME: Duration = Duration::from_secs(1);

/// A question whose event is older than this is being imported or caught up on.
const MAX_LIVE_AGE: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, PartialEq)]
pub enum Placement {
    /// Inside the daemon, whose health and routing must not depend on it.
    BesideRouting,
    Alone,
}

/// Reviews until the process is stopping. Alone, it fails if it cannot load the English base.
pub fn serve(
    cluster: &Cluster,
    shared: &Arc<Shared>,
    reviewer: &Arc<Reviewer>,
    pulse: &Pulse,
    placement: Placement,
) -> Result<()> {
    let mut service =
        Service { cluster, shared, reviewer, pulse, placement, loading: Loading::start(shared, reviewer, placement)? };
    while !shared.is_stopping() {
        match service.run() {
            Ok(()) | Err(Fault::Interrupted) => {}
            Err(Fault::Transient(cause)) => {
                warn!("review goes back to its last commit: {cause:#}");
                service.rest(RETRY_BROKERS_AFTER);
            }
            Err(Fault::Fatal(cause)) if placement == Placement::Alone => return Err(cause),
            Err(Fault::Fatal(cause)) => {
                error!("review is down, and routing carries on: {cause:#}");
                service.rest(RETRY_LOADING_AFTER);
            }
        }
    }
    Ok(())
}

struct Service<'a> {
    cluster: &'a Cluster,
    shared: &'a Shared,
    reviewer: &'a Reviewer,
    pulse: &'a Pulse,
    placement: Placement,
    loading: Loading,
}

impl Service<'_> {
    fn run(&mut self) -> Result<(), Fault> {
        while !self.reviewer.is_prepared(true) {
            self.loading.check()?;
            if !self.rest(TICK) {
                return Ok(());
            }
        }
        let (topics, is_beside_routing) = (&self.cluster.topics, self.placement == Placement::BesideRouting);
        let mut live = ReviewQueue::join(self.cluster, &topics.review, "review", is_beside_routing)?;
        let mut history = ReviewQueue::join(self.cluster, &topics.review_history, "review.history", is_beside_routing)?;
        let (publisher, mut wait, mut taken) = (Publisher::prompt(self.cluster)?, IDLE_POLL, Vec::new());
        info!(topic = topics.review, "reviewing");
        while !self.shared.is_stopping() {
            self.report(live.has_joined());
            let was_busy = self.serve_live(&mut live, &publisher, wait)?
                || self.serve_history(&mut history, &mut taken, &publisher)?;
            wait = if was_busy { Duration::ZERO } else { IDLE_POLL };
        }
        Ok(())
    }

    /// Answers the questions that are still being waited for, and defers the others. Says whether there were any.
    fn serve_live(&self, queue: &mut ReviewQueue, publisher: &Publisher, wait: Duration) -> Result<bool, Fault> {
        let live_time = self.shared.settings.routing_wait().mul_f32(LIVE_SHARE_OF_WAIT).max(MIN_LIVE_TIME);
        let (mut requests, mut published, mut deferred) = (Vec::new(), Vec::new(), 0);
        for record in queue.take(wait) {
            let (record, now) = (record?, Time::now());
            let Some(request) = Request::read(&record) else { continue };
            let is_recent = request.occurred_at.is_none_or(|at| now.since(at) < MAX_LIVE_AGE);
            let is_late = now.since(record.published_at) > live_time;
            if is_recent && !is_late && self.reviewer.is_prepared(request.is_english) {
                published.push(record.published_at);
                requests.push(request);
            } else {
                publisher.defer(&self.cluster.topics.review_history, record)?;
                deferred += 1;
            }
            if requests.len() >= self.batch_size() || deferred >= MAX_DEFERRED {
                break;
            }
        }
        self.answer(requests, publisher)?;
        queue.done()?;
        published.iter().for_each(|&at| METRICS.review_seconds.observe(Time::now().since(at).as_secs_f64()));
        METRICS.count_reviews("live", published.len());
        METRICS.count_reviews("deferred", deferred);
        Ok(published.len() + deferred > 0)
    }

    /// Says whether it answered any. What it has `taken` stays there while it waits for the multilingual base.
    fn serve_history(
        &self,
        queue: &mut ReviewQueue,
        taken: &mut Vec<Request>,
        publisher: &Publisher,
    ) -> Result<bool, Fault> {
        if taken.is_empty() {
            for record in queue.take(Duration::ZERO).take(self.batch_size()) {
                taken.extend(Request::read(&record?));
            }
        }
        let lacks_base = taken.iter().any(|request| !self.reviewer.is_prepared(request.is_english));
        if lacks_base && self.loading.attempts() < MAX_ATTEMPTS_AWAITED {
            return Ok(false);
        }
        let count = taken.len();
        self.answer(std::mem::take(taken), publisher)?;
        queue.done()?;
        METRICS.count_reviews("history", count);
        Ok(count > 0)
    }

    fn answer(&self, requests: Vec<Request>, publisher: &Publisher) -> Result<(), Fault> {
        let questions = Vec::from_iter(requests.iter().map(|request| (&request.question, request.is_english)));
        let opinions = self.reviewer.assess(&questions)?;
        for (request, opinion) in requests.into_iter().zip(opinions) {
            let Some(opinion) = opinion else { continue };
            let event = opinion.to_event(&request.thread, request.revision, request.occurred_at);
            publisher.publish_to(&self.cluster.topics.forward, &event)?;
        }
        publisher.flush()
    }

    fn batch_size(&self) -> usize {
        BATCH * self.shared.settings.encoder.threads
    }

    /// Beside routing it holds readiness back only at the start, so that the first questions get their opinion.
    fn report(&self, is_serving: bool) {
        [("english", true), ("other", false)].into_iter().for_each(|(languages, is_english)| {
            METRICS.encoder_ready.with_label_values(&[languages]).set(self.reviewer.is_prepared(is_english).into());
        });
        let has_started = self.loading.attempts() > 0 && (is_serving || !self.reviewer.is_prepared(true));
        match self.placement {
            Placement::Alone => self.pulse.set_ready(is_serving),
            _ if has_started || self.loading.started.elapsed() > READY_WITHOUT_BASES_AFTER => {
                self.shared.health.unwatch(self.pulse);
            }
            Placement::BesideRouting => self.pulse.beat(),
        }
    }

    /// False if the process is stopping.
    fn rest(&self, duration: Duration) -> bool {
        let start = Instant::now();
        while start.elapsed() < duration && !self.shared.is_stopping() {
            self.report(false);
            thread::sleep(TICK);
        }
        !self.shared.is_stopping()
    }
}
