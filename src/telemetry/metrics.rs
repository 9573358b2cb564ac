//! The daemon's metrics. Their labels come from fixed sets, but for the names of a few audited communities.

use std::sync::LazyLock;

use prometheus::{
    Histogram, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, exponential_buckets, register_histogram,
    register_int_counter, register_int_counter_vec, register_int_gauge, register_int_gauge_vec,
};
use strum::VariantNames;

use super::model::ModelGauges;
use super::{EventOutcome, TeacherCall};
use crate::contract::{Cause, Change, Reason, Route, Stage, Wait};

pub static METRICS: LazyLock<Metrics> =
    LazyLock::new(|| Metrics::new().expect("the metrics' names are valid and distinct"));

pub struct Metrics {
    pub(super) events: IntCounterVec,
    pub(super) dead_letters: IntCounterVec,
    pub(super) empty_questions: IntCounter,
    pub(super) decisions: IntCounterVec,
    pub(super) route_changes: IntCounterVec,
    pub(super) work: IntCounterVec,
    pub(super) reasons: IntCounterVec,
    pub(super) waits: IntCounterVec,
    reviews: IntCounterVec,
    pub(super) teacher_calls: IntCounterVec,
    pub(super) model: ModelGauges,
    pub encoder_ready: IntGaugeVec,
    pub(super) lessons: IntCounterVec,
    pub(super) first_decision_seconds: Histogram,
    transactions: IntCounterVec,
    pub commit_seconds: Histogram,
    pub review_seconds: Histogram,
    pub lag: IntGaugeVec,
    pub restored_records: IntCounter,
    pub restore_remaining: IntGauge,
    pub open_threads: IntGauge,
    pub shards: IntGauge,
    pub standby_shards: IntGauge,
    pub model_version: IntGauge,
    pub snapshots: IntCounter,
    pub webhooks: IntCounterVec,
    pub stray_records: IntCounterVec,
    pub settings_differ: IntGauge,
    pub clock_jump_seconds: IntGauge,
    pub broker_up: IntGauge,
    pub ready: IntGauge,
}

impl Metrics {
    fn new() -> prometheus::Result<Self> {
        let seconds = || exponential_buckets(0.001, 2.0, 17);
        register_int_gauge_vec!("askroute_build_info", "Always 1.", &["version"])?
            .with_label_values(&[env!("CARGO_PKG_VERSION")])
            .set(1);
        let metrics = Self {
            events: register_int_counter_vec!("askroute_events_total", "Input records handled.", &["type", "outcome"])?,
            dead_letters: register_int_counter_vec!("askroute_dead_letters_total", "Records refused.", &["cause"])?,
            empty_questions: register_int_counter!(
                "askroute_empty_questions_total",
                "Questions that came with no text."
            )?,
            decisions: register_int_counter_vec!(
                "askroute_decisions_total",
                "Revisions published.",
                &["stage", "route"]
            )?,
            route_changes: register_int_counter_vec!(
                "askroute_route_changes_total",
                "Revisions that moved a question to this route.",
                &["route"]
            )?,
            work: register_int_counter_vec!(
                "askroute_work_records_total",
                "Records sent to a route or to review, and withdrawals.",
                &["destination"]
            )?,
            reasons: register_int_counter_vec!("askroute_route_reasons_total", "Route records, by why.", &["reason"])?,
            waits: register_int_counter_vec!(
                "askroute_route_waits_total",
                "Uncertain questions, by how the wait for their second opinion ended.",
                &["outcome"]
            )?,
            reviews: register_int_counter_vec!("askroute_reviews_total", "Review records taken.", &["lane"])?,
            teacher_calls: register_int_counter_vec!("askroute_teacher_calls_total", "Calls made.", &["outcome"])?,
            model: ModelGauges::new()?,
            encoder_ready: register_int_gauge_vec!(
                "askroute_encoder_ready",
                "Whether a base is loaded.",
                &["languages"]
            )?,
            lessons: register_int_counter_vec!(
                "askroute_lessons_sent_total",
                "Entries written to the lesson log.",
                &["kind"]
            )?,
            first_decision_seconds: register_histogram!(
                "askroute_first_decision_seconds",
                "From a question's publication to the commit of revision 1.",
                seconds()?
            )?,
            transactions: register_int_counter_vec!(
                "askroute_transactions_total",
                "Kafka transactions.",
                &["outcome"]
            )?,
            commit_seconds: register_histogram!(
                "askroute_commit_seconds",
                "Time to publish and commit a batch.",
                seconds()?
            )?,
            review_seconds: register_histogram!(
                "askroute_review_seconds",
                "From a record's arrival on the review topic until this process had dealt with it.",
                seconds()?
            )?,
            lag: register_int_gauge_vec!(
                "askroute_lag_records",
                "Offsets that the whole group has yet to commit.",
                &["topic", "partition"]
            )?,
            restored_records: register_int_counter!(
                "askroute_restored_records_total",
                "Changelog records read by finished restores."
            )?,
            restore_remaining: register_int_gauge!(
                "askroute_restore_remaining_records",
                "Changelog offsets still to restore."
            )?,
            open_threads: register_int_gauge!(
                "askroute_open_threads",
                "Threads on this instance that have not settled."
            )?,
            shards: register_int_gauge!("askroute_homes", "Changelog partitions that this instance serves.")?,
            standby_shards: register_int_gauge!(
                "askroute_standby_shards",
                "Shards of other instances of which this one has a current copy."
            )?,
            model_version: register_int_gauge!(
                "askroute_model_version",
                "How far this instance has read the lesson log."
            )?,
            snapshots: register_int_counter!(
                "askroute_snapshots_total",
                "Snapshots written and read back by this instance."
            )?,
            webhooks: register_int_counter_vec!("askroute_webhooks_total", "Deliveries.", &["platform", "outcome"])?,
            stray_records: register_int_counter_vec!(
                "askroute_stray_records_total",
                "Records of other programs that were passed over on an internal topic.",
                &["topic"]
            )?,
            settings_differ: register_int_gauge!(
                "askroute_settings_differ",
                "Whether the shards' owners differ in settings that decide routes."
            )?,
            clock_jump_seconds: register_int_gauge!(
                "askroute_clock_jump_seconds",
                "How far the system's clock has been moved since this instance started."
            )?,
            broker_up: register_int_gauge!("askroute_broker_up", "Whether the last request for offsets was answered.")?,
            ready: register_int_gauge!("askroute_ready", "Whether /readyz succeeds.")?,
        };
        metrics.start_at_zero();
        Ok(metrics)
    }

    /// `rate()` misses the first increase of a series that was not there before.
    fn start_at_zero(&self) {
        let pairs = [
            (&self.events, Change::VARIANTS, EventOutcome::VARIANTS),
            (&self.decisions, Stage::VARIANTS, Route::VARIANTS),
            (&self.webhooks, &["discourse", "github"], &["published", "ignored", "unsigned", "refused", "unavailable"]),
        ];
        for (counter, firsts, seconds) in pairs {
            for (first, second) in firsts.iter().flat_map(|first| seconds.iter().map(move |second| (first, second))) {
                counter.with_label_values(&[first, second]);
            }
        }
        for languages in ["english", "other"] {
            self.encoder_ready.with_label_values(&[languages]);
        }
        for labels in
            [["invalid", "refused"], ["unknown", "skipped"], ["tombstone", "skipped"], ["unmapped", "skipped"]]
        {
            self.events.with_label_values(&labels);
        }
        for (counter, values) in [
            (&self.dead_letters, Cause::VARIANTS),
            (&self.route_changes, Route::VARIANTS),
            (&self.work, &["users", "factual_qa", "withdrawn", "review", "review_history"]),
            (&self.reasons, Reason::VARIANTS),
            (&self.waits, Wait::VARIANTS),
            (&self.reviews, &["live", "deferred", "history"]),
            (&self.teacher_calls, TeacherCall::VARIANTS),
            (&self.lessons, &["new", "replacement", "retraction"]),
            (&self.stray_records, &["changelog", "lessons", "snapshots"]),
            (&self.transactions, &["committed", "aborted"]),
        ] {
            for value in values {
                counter.with_label_values(&[value]);
            }
        }
    }

    pub fn count_reviews(&self, lane: &'static str, records: usize) {
        self.reviews.with_label_values(&[lane]).inc_by(records as u64);
    }

    pub fn count_transaction(&self, outcome: &'static str) {
        self.transactions.with_label_values(&[outcome]).inc();
    }
}

/// One worker's share of a gauge, withdrawn when dropped.
pub struct Contribution {
    gauge: IntGauge,
    value: i64,
}

impl Contribution {
    pub fn to(gauge: &IntGauge) -> Self {
        Self { gauge: gauge.clone(), value: 0 }
    }

    pub fn set(&mut self, value: i64) {
        self.gauge.add(value - std::mem::replace(&mut self.value, value));
    }
}

impl Drop for Contribution {
    fn drop(&mut self) {
        self.set(0);
    }
}
