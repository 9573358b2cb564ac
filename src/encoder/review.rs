//! Answers each record of the review topic with an `assessment` event.

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use rayon::{ThreadPool, ThreadPoolBuilder};
use serde::Deserialize;
use tracing::{error, info, warn};

use super::Encoder;
use super::network::QUESTIONS_PER_PASS;
use crate::contract::{Assessment, Change, Event, Id, Time};
use crate::kafka::{Cluster, Publisher, ReviewQueue};
use crate::model::rounded;
use crate::runtime::{Fault, Incoming, Origin, Shared};
use crate::telemetry::{METRICS, Pulse};
use crate::threads::Question;

const SOURCE: &str = "askroute-encoder";
const TICK: Duration = Duration::from_millis(20);
const RETRY_BROKERS_AFTER: Duration = Duration::from_secs(1);
const RESTART_AFTER: Duration = Duration::from_secs(60);

/// Reviews until the process is stopping, or until something fails that a person must put right.
pub fn review(cluster: &Cluster, shared: &Shared, pulse: &Pulse) -> Result<()> {
    let Some(encoder) = load(shared, pulse)? else { return Ok(()) };
    let pool = ThreadPoolBuilder::new().num_threads(shared.settings.encoder.threads).build()?;
    let reviewer = Reviewer { encoder, pool };
    info!(topic = cluster.topics.review, threads = reviewer.pool.current_num_threads(), "reviewing");
    loop {
        match reviewer.serve(cluster, shared, pulse) {
            Err(Fault::Transient(cause)) => warn!("review goes back to its last commit: {cause:#}"),
            result => return Ok(result?),
        }
        pulse.set_ready(false);
        pause(shared, RETRY_BROKERS_AFTER);
    }
}

/// Reviews inside the daemon, where it may take neither processor time nor health from routing.
pub fn review_beside_routing(cluster: &Cluster, shared: &Shared, pulse: &Pulse) -> Result<()> {
    shared.health.unwatch(pulse);
    // On Linux a priority belongs to one thread, and to those that it starts.
    if cfg!(target_os = "linux")
        && let Err(cause) = rustix::process::nice(19)
    {
        warn!("review runs at the same priority as routing: {cause}");
    }
    while let Err(cause) = review(cluster, shared, pulse) {
        error!("review is down, and routing carries on: {cause:#}");
        pause(shared, RESTART_AFTER);
        if shared.is_stopping() {
            break;
        }
    }
    Ok(())
}

/// On a thread that can be left behind, since a download must not delay a stop.
fn load(shared: &Shared, pulse: &Pulse) -> Result<Option<Encoder>> {
    let settings = shared.settings.encoder.clone();
    info!(base = settings.base, "loading the encoder");
    let loading = thread::Builder::new()
        .spawn(move || Encoder::load(&settings).and_then(|encoder| encoder.prepare(true).map(|()| encoder)))?;
    while !loading.is_finished() {
        if shared.is_stopping() {
            return Ok(None);
        }
        pulse.beat();
        thread::sleep(TICK);
    }
    loading.join().map_err(|_| anyhow!("a thread panicked"))?.map(Some)
}

fn pause(shared: &Shared, duration: Duration) {
    let start = Instant::now();
    while start.elapsed() < duration && !shared.is_stopping() {
        thread::sleep(TICK);
    }
}

struct Reviewer {
    encoder: Encoder,
    pool: ThreadPool,
}

impl Reviewer {
    fn serve(&self, cluster: &Cluster, shared: &Shared, pulse: &Pulse) -> Result<(), Fault> {
        let (mut queue, publisher) = (ReviewQueue::join(cluster)?, Publisher::new(cluster)?);
        while !shared.is_stopping() {
            pulse.set_ready(true);
            let records = queue.take(2 * QUESTIONS_PER_PASS * self.pool.current_num_threads())?;
            // Of two versions of one question only the later counts: their assessments could tie on time.
            let questions: BTreeMap<Id, Question> = records.iter().filter_map(read).collect();
            let batch = Vec::from_iter(questions.values().map(|question| (question, true)));
            let opinions = self.pool.install(|| self.encoder.assess(&batch)).map_err(Fault::Fatal)?;
            for (question_id, opinion) in questions.into_keys().zip(opinions) {
                let Some(p_subjective) = opinion.map(|opinion| opinion.p_subjective.into()) else { continue };
                let assessment = Assessment {
                    p_subjective: rounded(p_subjective),
                    source: SOURCE.into(),
                    p_no_question: None,
                    revision: None,
                };
                publisher.publish(&Event { change: Change::Assessment(assessment), question_id, occurred_at: None })?;
            }
            publisher.flush()?;
            queue.done()?;
            for record in records {
                METRICS.review_seconds.observe(Time::now().since(record.published_at).as_secs_f64());
            }
        }
        Ok(())
    }
}

fn read(record: &Incoming) -> Option<(Id, Question)> {
    #[derive(Deserialize)]
    struct Subject {
        question_id: Id,
    }
    let value = record.value.as_deref()?;
    if let (Ok(Subject { question_id }), Ok(question)) = (serde_json::from_slice(value), serde_json::from_slice(value))
    {
        return Some((question_id, question));
    }
    // The parser's own message could quote the question.
    let Origin { partition, offset, .. } = record.origin;
    warn!(partition, offset, "skipped a record on the review topic that is not a question");
    None
}
