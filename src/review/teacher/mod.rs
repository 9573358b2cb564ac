//! A language model labels some questions, on a thread that neither routing nor health waits for.
//!
//! Only the instance that owns shard 0 calls it. Calls are evenly spaced, and the first waits a full space, so the
//! deployment keeps to its budget through restarts and takeovers with nothing stored.

mod chat;
mod pool;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use tracing::{info, warn};

use crate::contract::{Change, Event, Labelling};
use crate::kafka::{ChangelogTail, Cluster, Publisher};
use crate::runtime::{Fault, Shared, clock};
use crate::telemetry::TeacherCall;
use chat::{Chat, Reply};
use pool::{Pool, Task};

const HOUR: Duration = Duration::from_secs(3600);
const TICK: Duration = Duration::from_millis(20);
const RETRY_BROKERS_AFTER: Duration = Duration::from_secs(10);

/// Between calls the changelog is read this often, so that erased text does not linger in memory.
const CATCH_UP_EVERY: Duration = Duration::from_secs(5);

/// With nothing to ask, it looks again after this long.
const IDLE: Duration = Duration::from_secs(1);

/// A daemon that is further behind may not have seen a post's deletion yet, so nothing is sent.
const MAX_LAG: Duration = Duration::from_secs(10);

/// A rebalance takes shard 0 away for a moment, which must not cost a new reading of the changelog.
const KEEP_POOL_FOR: Duration = Duration::from_secs(60);

/// After a failure the space between calls doubles, up to this.
const MAX_BACKOFF: Duration = Duration::from_secs(600);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(24 * 3600);

/// Runs until the process is stopping.
pub fn teach(cluster: &Cluster, shared: &Shared) -> Result<()> {
    let settings = &shared.settings.teacher;
    let space = HOUR / settings.calls_per_hour.max(1);
    let chat = Arc::new(Chat::new(settings));
    let mut teacher = Teacher { cluster, shared, chat, space, backoff: space, due: Instant::now() + space };
    while !shared.is_stopping() {
        match teacher.holds_budget().then(|| teacher.run()) {
            None | Some(Ok(()) | Err(Fault::Interrupted)) => thread::sleep(TICK),
            Some(Err(Fault::Transient(cause) | Fault::Fatal(cause))) => {
                warn!("the teacher will start again, and routing carries on: {cause:#}");
                let start = Instant::now();
                teacher.wait_for(|| start.elapsed() > RETRY_BROKERS_AFTER).ok();
            }
        }
    }
    Ok(())
}

struct Teacher<'a> {
    cluster: &'a Cluster,
    shared: &'a Shared,
    chat: Arc<Chat>,
    /// Between the starts of two calls: by the budget, and as failures have stretched it.
    space: Duration,
    backoff: Duration,
    due: Instant,
}

impl Teacher<'_> {
    /// Returns when the budget has gone to another instance.
    fn run(&mut self) -> Result<(), Fault> {
        let (mut tail, publisher) = (ChangelogTail::new(self.cluster)?, Publisher::prompt(self.cluster)?);
        let (mut pool, mut held_at, shared) = (Pool::default(), Instant::now(), self.shared);
        info!(calls_per_hour = shared.settings.teacher.calls_per_hour, "this instance calls the teacher");
        while held_at.elapsed() < KEEP_POOL_FOR {
            let wake_at = self.due.min(Instant::now() + CATCH_UP_EVERY);
            self.wait_for(|| Instant::now() >= wake_at)?;
            // This comes first, so that the pool holds whatever had been handled by then.
            let is_current = shared.watermark.lock().is_some_and(|handled| clock::now().since(handled) < MAX_LAG);
            tail.catch_up(|| shared.is_stopping(), |key, value| pool.apply(key, value))?;
            if !self.holds_budget() {
                continue;
            }
            held_at = Instant::now();
            if held_at >= self.due {
                match is_current.then(|| pool.next(&shared.settings)).flatten() {
                    Some(task) => self.call(&task, &mut pool, &publisher)?,
                    None => self.due = held_at + IDLE,
                }
            }
        }
        Ok(())
    }

    /// While another instance may be calling, this one's next call stays a full space away.
    fn holds_budget(&mut self) -> bool {
        let is_keeper = self.shared.is_keeper.load(Ordering::Relaxed);
        if !is_keeper {
            self.due = self.due.max(Instant::now() + self.space);
        }
        is_keeper
    }

    fn call(&mut self, task: &Task, pool: &mut Pool, publisher: &Publisher) -> Result<(), Fault> {
        let (started, reply) = (Instant::now(), self.ask(task)?);
        let call = reply.clone().err().unwrap_or(TeacherCall::Labelled);
        let doubled = self.backoff.max(IDLE / 2).saturating_mul(2).min(MAX_BACKOFF).max(self.space);
        self.backoff = if call.is_failure() { doubled } else { self.space };
        self.due =
            (started + self.backoff).max(Instant::now() + call.retry_after().unwrap_or_default().min(MAX_RETRY_AFTER));
        call.record();
        // Any other failure may be the post's own doing, and would then come again.
        if !call.is_rate_limit() {
            pool.finish(task);
        }
        let Ok(orientation) = reply else { return Ok(()) };
        let (community, question_id) = task.thread.split();
        let change = Change::Label(Labelling::new(orientation, task.origin, Some(task.revision)));
        publisher
            .publish_to(&self.cluster.topics.forward, &Event { change, question_id, community, occurred_at: None })?;
        publisher.flush()
    }

    /// On a thread that can be left behind, since a slow reply must not delay a stop.
    fn ask(&self, task: &Task) -> Result<Reply, Fault> {
        let (chat, excerpt) = (self.chat.clone(), task.excerpt.clone());
        let call = thread::Builder::new().name("teacher-call".into()).spawn(move || chat.ask(&excerpt));
        let call = call.map_err(anyhow::Error::from)?;
        self.wait_for(|| call.is_finished())?;
        Ok(call.join().map_err(|_| anyhow!("a call to the teacher panicked"))?)
    }

    fn wait_for(&self, is_over: impl Fn() -> bool) -> Result<(), Fault> {
        while !self.shared.is_stopping() {
            if is_over() {
                return Ok(());
            }
            thread::sleep(TICK);
        }
        Err(Fault::Interrupted)
    }
}
