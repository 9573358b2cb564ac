//! The report as Prometheus gauges. A figure that is not known yet is NaN.

use std::sync::LazyLock;

use prometheus::{GaugeVec, register_gauge_vec};
use strum::VariantArray;

use super::{HoldBack, Learner, SignalFault};

/// Sets one value of a gauge, which is registered on first use.
macro_rules! set {
    ($name:literal, $help:literal, $value:expr $(, $label:ident = $text:expr)*) => {{
        static GAUGE: LazyLock<GaugeVec> = LazyLock::new(|| {
            register_gauge_vec!(concat!("askroute_", $name), $help, &[$(stringify!($label)),*])
                .expect("each gauge is named once")
        });
        GAUGE.with_label_values::<&str>(&[$($text),*]).set(Option::from($value).unwrap_or(f64::NAN));
    }};
}

impl Learner {
    pub fn export_metrics(&self) {
        let report = self.report();
        set!("learning_paused", "1 while learning is paused.", f64::from(report.paused));
        set!("learning_lessons", "Threads whose lesson can be taken back.", report.lessons as f64);
        for &reason in HoldBack::VARIANTS {
            let held = f64::from(report.guard.held_back == Some(reason));
            set!("guard_held_back", "1 while the base decides alone.", held, reason = reason.into());
        }
        for &reason in SignalFault::VARIANTS {
            let ignored = f64::from(report.guard.signals_ignored == Some(reason));
            set!("guard_signals_ignored", "1 while signals label no lessons.", ignored, reason = reason.into());
        }
        for (outcome, count) in [("win", report.label_wins), ("loss", report.label_losses)] {
            set!("guard_labels", "Latest labels won or lost against the base.", f64::from(count), outcome = outcome);
        }
        for (view, blend) in [("question", report.question_blend), ("answers", report.answer_blend)] {
            set!("learning_counts_weight", "The counts' weight in a view.", f64::from(blend.learned), view = view);
        }
        let mix = report.subjective_share;
        for (by, share) in
            [("taught", mix.taught), ("base", mix.base), ("learned", mix.learned), ("routed", mix.routed)]
        {
            set!("subjective_ratio", "The share that is subjective.", share, by = by);
        }
        for indicator in report.signals {
            let (signal, says) = (indicator.signal.into(), indicator.says.into());
            set!(
                "signal_coverage_ratio",
                "Recent threads with a signal.",
                indicator.coverage,
                signal = signal,
                says = says
            );
            set!(
                "signal_weight",
                "A signal's weight in labelling lessons.",
                indicator.weight,
                signal = signal,
                says = says
            );
        }
        set!("signal_many_answers", "The fewest answers that teach subjective.", report.many_answers.map(f64::from));
        for (against, found) in [("labels", report.against_labels), ("hindsight", report.against_hindsight)] {
            set!("quality_threads", "Threads behind the quality figures.", found.threads as f64, against = against);
            set!("quality_agreement_ratio", "First decisions that were right.", found.agreement, against = against);
            set!("quality_macro_f1", "Macro-F1 of first decisions.", found.macro_f1, against = against);
        }
        set!(
            "learning_disagreement_ratio",
            "Recent questions on which the counts overrule the base.",
            report.disagreement
        );
        set!("quality_route_change_ratio", "Recent threads that left their first route.", report.route_changes);
        set!("quality_drift", "The shift of recent questions' scores, in standard deviations.", report.drift);
    }
}
