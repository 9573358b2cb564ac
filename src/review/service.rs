//! Answers the records of the review topics with `assessment` events, live questions first.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use serde::Deserialize;
use tracing::{error, info, warn};

use super::Reviewer;
use crate::contract::{BodyFormat, Id, Time};
use crate::kafka::{Cluster, Publisher, ReviewQueue};
use crate::model::Screen;
use crate::runtime::{Fault, Incoming, Origin, Shared};
use crate::telemetry::{METRICS, Pulse};
use crate::text::Features;
use crate::threads::Question;

const TICK: Duration = Duration::from_millis(20);
const IDLE_POLL: Duration = Duration::from_millis(100);
const RETRY_BROKERS_AFTER: Duration = Duration::from_secs(1);
const RETRY_LOADING_AFTER: Duration = Duration::from_secs(60);

/// A daemon's readiness waits this long for the bases: enough to read them from disk, and not to download them.
const READY_WITHOUT_BASES_AFTER: Duration = Duration::from_secs(8);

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

/// Loads the bases on a thread that can be left behind, since a download must not delay a stop.
struct Loading {
    thread: Option<JoinHandle<Result<()>>>,
    started: Instant,
    has_tried_both: Arc<AtomicBool>,
}

impl Loading {
    fn start(shared: &Arc<Shared>, reviewer: &Arc<Reviewer>, placement: Placement) -> Result<Self> {
        let has_tried_both = Arc::new(AtomicBool::new(false));
        let (shared, reviewer, tried) = (shared.clone(), reviewer.clone(), has_tried_both.clone());
        let load = move || {
            while !shared.is_stopping() {
                let english = reviewer.prepare(true);
                if placement == Placement::Alone && english.is_err() {
                    return english;
                }
                let loaded = english.and_then(|()| reviewer.prepare(false));
                tried.store(true, Ordering::Relaxed);
                let Err(cause) = loaded.inspect(|()| info!("loaded the encoder")) else { break };
                error!("review is down, and routing carries on: {cause:#}");
                thread::sleep(RETRY_LOADING_AFTER);
            }
            Ok(())
        };
        info!("loading the encoder");
        let thread = Some(thread::Builder::new().name("encoder-loader".into()).spawn(load)?);
        Ok(Self { thread, started: Instant::now(), has_tried_both })
    }

    fn check(&mut self) -> Result<()> {
        let ended = self.thread.take_if(|thread| thread.is_finished());
        ended.map_or(Ok(()), |thread| thread.join().map_err(|_| anyhow!("loading the encoder panicked"))?)
    }

    fn has_tried_both(&self) -> bool {
        self.has_tried_both.load(Ordering::Relaxed)
    }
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
        let (publisher, mut wait) = (Publisher::prompt(self.cluster)?, IDLE_POLL);
        info!(topic = topics.review, "reviewing");
        while !self.shared.is_stopping() {
            self.report(live.has_joined());
            let mut was_busy = self.serve_live(&mut live, &publisher, wait)?;
            // History can wait for the base that it needs.
            if !was_busy && self.loading.has_tried_both() {
                let records = history.take(Duration::ZERO).take(self.batch_size()).collect::<Result<Vec<_>, _>>()?;
                was_busy = !records.is_empty();
                self.answer(Vec::from_iter(records.iter().filter_map(Request::read)), &publisher)?;
                history.done()?;
                METRICS.count_reviews("history", records.len());
            }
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
        let has_started = self.loading.has_tried_both() && (is_serving || !self.reviewer.is_prepared(true));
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

/// A record of a review topic.
struct Request {
    thread: Id,
    revision: Option<u32>,
    occurred_at: Option<Time>,
    question: Question,
    is_english: bool,
}

#[derive(Deserialize)]
struct Work {
    question_id: Id,
    community: Option<Id>,
    revision: Option<u32>,
    occurred_at: Option<Time>,
    #[serde(default)]
    title: String,
    #[serde(default)]
    body: String,
    #[serde(default)]
    body_format: BodyFormat,
    #[serde(default)]
    category: String,
    #[serde(default)]
    tags: Vec<String>,
}

impl Request {
    fn read(record: &Incoming) -> Option<Self> {
        thread_local!(static FEATURES: std::cell::RefCell<Features> = Default::default());
        let Ok(work) = serde_json::from_slice(record.value.as_deref()?) else {
            // The parser's own message could quote the question.
            let Origin { partition, offset, .. } = record.origin;
            warn!(partition, offset, "skipped a record on a review topic that is not a question");
            return None;
        };
        let Work { question_id, community, revision, occurred_at, title, body, body_format, category, tags } = work;
        let question = Question { title, body, body_format, category, tags, ..Question::default() };
        let is_english = FEATURES.with_borrow_mut(|features| Screen::built_in().finds_english(&question, features));
        Some(Self {
            thread: Id::of_thread(community.as_ref(), &question_id),
            revision,
            occurred_at,
            question,
            is_english,
        })
    }
}
