//! What happened in a batch, held back until it commits so that metrics and logs count it once.

use foldhash::HashMap;
use tracing::warn;

use super::METRICS;
use crate::contract::{Decision, Time, Wait};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Occurrence {
    Event(&'static str, EventOutcome),
    DeadLetter(&'static str),
    EmptyQuestion,
    Decision {
        stage: &'static str,
        route: &'static str,
    },
    RouteChange(&'static str),
    Work(&'static str),
    /// Why a route record went where it did.
    Reason(&'static str),
    Wait(Wait),
    Lesson {
        teaches: bool,
        retracts: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum EventOutcome {
    Applied,
    Unchanged,
    Forwarded,
    Skipped,
    Refused,
}

#[derive(Default)]
pub struct Occurrences {
    counts: HashMap<Occurrence, u64>,
    questions_published_at: Vec<Time>,
}

impl Occurrences {
    pub fn add(&mut self, occurrence: Occurrence) {
        *self.counts.entry(occurrence).or_default() += 1;
    }

    pub fn add_decision(&mut self, decision: &Decision, cause_published_at: Option<Time>) {
        self.add(Occurrence::Decision { stage: decision.stage.into(), route: decision.route.into() });
        match decision.previous_route {
            None => self.questions_published_at.extend(cause_published_at),
            Some(previous) if previous != decision.route => self.add(Occurrence::RouteChange(decision.route.into())),
            Some(_) => {}
        }
    }

    pub fn record(self, committed_at: Time) {
        for published_at in self.questions_published_at {
            METRICS.first_decision_seconds.observe(committed_at.since(published_at).as_secs_f64());
        }
        for (occurrence, count) in self.counts {
            let counter = match occurrence {
                Occurrence::Event(kind, outcome) => METRICS.events.with_label_values(&[kind, outcome.into()]),
                Occurrence::DeadLetter(cause) => {
                    warn!(cause, count, "refused records: `askroute dead-letters` shows them");
                    METRICS.dead_letters.with_label_values(&[cause])
                }
                Occurrence::EmptyQuestion => METRICS.empty_questions.clone(),
                Occurrence::Decision { stage, route } => METRICS.decisions.with_label_values(&[stage, route]),
                Occurrence::RouteChange(route) => METRICS.route_changes.with_label_values(&[route]),
                Occurrence::Work(destination) => METRICS.work.with_label_values(&[destination]),
                Occurrence::Reason(reason) => METRICS.reasons.with_label_values(&[reason]),
                Occurrence::Wait(outcome) => METRICS.waits.with_label_values(&[<&str>::from(outcome)]),
                Occurrence::Lesson { retracts: false, .. } => METRICS.lessons.with_label_values(&["new"]),
                Occurrence::Lesson { teaches: true, .. } => METRICS.lessons.with_label_values(&["replacement"]),
                Occurrence::Lesson { .. } => METRICS.lessons.with_label_values(&["retraction"]),
            };
            counter.inc_by(count);
        }
    }
}
