//! What the cluster's model reports of itself: figures for the gauges, and alarms for the log.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use prometheus::{Gauge, GaugeVec, register_gauge, register_gauge_vec};
use tracing::{info, warn};

use super::METRICS;
use crate::contract::{Id, Judge, Orientation, Signal};

/// One series of a gauge. docs/metrics.md says what each means.
#[derive(Clone, Copy)]
pub enum Figure {
    Paused,
    Lessons,
    HeldBack { reason: &'static str },
    SignalsIgnored { reason: &'static str },
    GuardLabels { outcome: &'static str },
    CountsWeight { view: &'static str },
    Disagreement,
    SubjectiveShare { by: &'static str },
    SignalCoverage(Signal, Orientation),
    SignalWeight(Signal, Orientation),
    ManyAnswers,
    QualityThreads { against: &'static str },
    Agreement { against: &'static str },
    MacroF1 { against: &'static str },
    RouteChanges,
    Drift,
}

/// The share of one community's first routes that were right.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Accuracy {
    pub community: Option<Id>,
    /// A teacher's figure is only as right as the teacher.
    pub audited_by: Judge,
    pub threads: usize,
    pub accuracy: f64,
    /// The 95% interval.
    pub low: f64,
    pub high: f64,
}

/// A change in the guard's verdict. An alarm with no reason has ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Alarm {
    HeldBack(Option<&'static str>),
    SignalsIgnored(Option<&'static str>),
    HeadsHeldBack(bool),
    /// How many so far.
    CommunitiesDropped(u64),
}

pub(super) struct ModelGauges {
    paused: Gauge,
    lessons: Gauge,
    held_back: GaugeVec,
    signals_ignored: GaugeVec,
    guard_labels: GaugeVec,
    counts_weight: GaugeVec,
    disagreement: Gauge,
    subjective_share: GaugeVec,
    signal_coverage: GaugeVec,
    signal_weight: GaugeVec,
    many_answers: Gauge,
    quality_threads: GaugeVec,
    agreement: GaugeVec,
    macro_f1: GaugeVec,
    route_changes: Gauge,
    drift: Gauge,
    accuracy: GaugeVec,
    audited: GaugeVec,
    /// The communities and judges that those two have series for.
    shown: Mutex<BTreeSet<(String, Judge)>>,
}

impl ModelGauges {
    pub(super) fn new() -> prometheus::Result<Self> {
        let (signal, against) = (&["signal", "says"], &["against"]);
        Ok(Self {
            paused: register_gauge!("askroute_learning_paused", "1 while learning is paused.")?,
            lessons: register_gauge!("askroute_learning_lessons", "Threads whose lesson can be taken back.")?,
            held_back: register_gauge_vec!("askroute_guard_held_back", "1 while the base decides alone.", &["reason"])?,
            signals_ignored: register_gauge_vec!(
                "askroute_guard_signals_ignored",
                "1 while signals label no lessons.",
                &["reason"]
            )?,
            guard_labels: register_gauge_vec!("askroute_guard_labels", "Latest labels won or lost.", &["outcome"])?,
            counts_weight: register_gauge_vec!("askroute_learning_counts_weight", "The counts' weight.", &["view"])?,
            disagreement: register_gauge!("askroute_learning_disagreement_ratio", "Questions that the counts turn.")?,
            subjective_share: register_gauge_vec!("askroute_subjective_ratio", "The subjective share.", &["by"])?,
            signal_coverage: register_gauge_vec!("askroute_signal_coverage_ratio", "Threads with a signal.", signal)?,
            signal_weight: register_gauge_vec!("askroute_signal_weight", "Its weight in labelling lessons.", signal)?,
            many_answers: register_gauge!("askroute_signal_many_answers", "The fewest that teach subjective.")?,
            quality_threads: register_gauge_vec!("askroute_quality_threads", "Threads compared.", against)?,
            agreement: register_gauge_vec!("askroute_quality_agreement_ratio", "First decisions that agree.", against)?,
            macro_f1: register_gauge_vec!("askroute_quality_macro_f1", "Macro-F1 of first decisions.", against)?,
            route_changes: register_gauge!("askroute_quality_route_change_ratio", "Threads that changed route.")?,
            drift: register_gauge!("askroute_quality_drift", "The shift of recent scores, in standard deviations.")?,
            accuracy: register_gauge_vec!(
                "askroute_audit_accuracy_ratio",
                "First routes that a random audit found right, with a 95% interval.",
                &["community", "by", "bound"]
            )?,
            audited: register_gauge_vec!(
                "askroute_audit_threads",
                "Threads behind that figure.",
                &["community", "by"]
            )?,
            shown: Mutex::default(),
        })
    }
}

impl Figure {
    /// A figure that is not known yet is NaN.
    pub fn record(self, value: Option<f64>) {
        let gauges = &METRICS.model;
        let of_signal = |gauges: &GaugeVec, signal: Signal, says: Orientation| {
            gauges.with_label_values::<&str>(&[signal.into(), says.into()])
        };
        let gauge = match self {
            Self::Paused => gauges.paused.clone(),
            Self::Lessons => gauges.lessons.clone(),
            Self::HeldBack { reason } => gauges.held_back.with_label_values(&[reason]),
            Self::SignalsIgnored { reason } => gauges.signals_ignored.with_label_values(&[reason]),
            Self::GuardLabels { outcome } => gauges.guard_labels.with_label_values(&[outcome]),
            Self::CountsWeight { view } => gauges.counts_weight.with_label_values(&[view]),
            Self::Disagreement => gauges.disagreement.clone(),
            Self::SubjectiveShare { by } => gauges.subjective_share.with_label_values(&[by]),
            Self::SignalCoverage(signal, says) => of_signal(&gauges.signal_coverage, signal, says),
            Self::SignalWeight(signal, says) => of_signal(&gauges.signal_weight, signal, says),
            Self::ManyAnswers => gauges.many_answers.clone(),
            Self::QualityThreads { against } => gauges.quality_threads.with_label_values(&[against]),
            Self::Agreement { against } => gauges.agreement.with_label_values(&[against]),
            Self::MacroF1 { against } => gauges.macro_f1.with_label_values(&[against]),
            Self::RouteChanges => gauges.route_changes.clone(),
            Self::Drift => gauges.drift.clone(),
        };
        gauge.set(value.unwrap_or(f64::NAN));
    }
}

impl Accuracy {
    /// Bounds the series, however many communities there are.
    const MAX_SHOWN: usize = 20;
    const BOUNDS: [&str; 3] = ["estimate", "low", "high"];

    /// Gives the first few their series, and takes them from the rest. Before any audit, there is one that says so.
    pub fn record_all(all: &[Self]) {
        let unknown = [Self {
            community: None,
            audited_by: Judge::Person,
            threads: 0,
            accuracy: f64::NAN,
            low: f64::NAN,
            high: f64::NAN,
        }];
        let (gauges, mut shown) = (&METRICS.model, BTreeSet::new());
        for figure in (if all.is_empty() { &unknown[..] } else { all }).iter().take(Self::MAX_SHOWN) {
            let (community, by) = (figure.community.as_ref().map_or("", Id::as_str), <&str>::from(figure.audited_by));
            gauges.audited.with_label_values(&[community, by]).set(figure.threads as f64);
            for (bound, value) in Self::BOUNDS.into_iter().zip([figure.accuracy, figure.low, figure.high]) {
                gauges.accuracy.with_label_values(&[community, by, bound]).set(value);
            }
            shown.insert((community.to_owned(), figure.audited_by));
        }
        let earlier = std::mem::replace(&mut *gauges.shown.lock(), shown.clone());
        for (community, judge) in earlier.difference(&shown) {
            let (community, by) = (community.as_str(), <&str>::from(*judge));
            // These fail only for a series that is gone already.
            gauges.audited.remove_label_values(&[community, by]).ok();
            for bound in Self::BOUNDS {
                gauges.accuracy.remove_label_values(&[community, by, bound]).ok();
            }
        }
    }
}

impl Alarm {
    pub fn record(self) {
        match self {
            Self::HeldBack(Some(reason)) => {
                warn!(reason, "the learned counts are held back, and the base decides alone")
            }
            Self::HeldBack(None) => info!("the learned counts are in use again"),
            Self::SignalsIgnored(Some(reason)) => {
                warn!(reason, "the signals are ignored, and lessons are labelled from text")
            }
            Self::SignalsIgnored(None) => info!("the signals label lessons again"),
            Self::HeadsHeldBack(true) => warn!(reason = "head_loss", "the corrections to the encoder are held back"),
            Self::HeadsHeldBack(false) => info!("the corrections to the encoder are in use again"),
            // A rollback or a publish has set the count back.
            Self::CommunitiesDropped(0) => {}
            Self::CommunitiesDropped(in_all) => {
                warn!(in_all, "learning is at its memory bound: the communities that had learned least start afresh")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use prometheus::core::Collector;

    use super::*;

    #[test]
    fn the_audit_series_stay_bounded_as_communities_come_and_go() {
        let figure = |community: u64| Accuracy {
            community: Some(community.into()),
            audited_by: Judge::Person,
            threads: 1,
            accuracy: 1.0,
            low: 0.2,
            high: 1.0,
        };
        for first in [0, 1000] {
            Accuracy::record_all(&Vec::from_iter((first..first + 1000).map(figure)));
        }
        let series = |gauges: &GaugeVec| gauges.collect()[0].get_metric().len();
        assert_eq!((series(&METRICS.model.audited), series(&METRICS.model.accuracy)), (20, 60));
    }
}
