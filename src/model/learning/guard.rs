//! Decides when what was learned is held back from decisions, and when the signals may not label lessons.

use serde::{Deserialize, Serialize};

use super::label_model;
use super::quality::Recent;
use super::sample::{Moments, Score};
use crate::settings::LearningSettings;

/// Fewer recent threads than this prove nothing.
const MIN_THREADS: f64 = 200.0;

/// An alarm ends only when its measure is back within this part of the bound, so that it does not flap.
const RELEASE: f64 = 0.8;

/// Signals are flipped when their correlation with the text is below minus this.
const MAX_CONTRADICTION: f64 = 0.15;

/// Signals are one-sided when their mean is this many of their spreads from zero.
const MAX_LEAN: f64 = 3.0;

/// Signals are shaped by the route when they jump by this many of their spreads at the routing threshold.
const MAX_JUMP: f64 = 0.4;

/// Signals that hardly vary are taken to spread this much, so that a tiny lean or jump raises no alarm.
const MIN_SPREAD: f64 = 0.1;

/// The standard error of the jump is about this, over the root of the number of threads.
const JUMP_ERROR: f64 = 4.0;

/// The jump must pass its bound by so many standard errors.
const JUMP_MARGIN: f64 = 3.0;

/// The regression that finds the jump is shrunk by as much as one thread, which only keeps it solvable.
const JUMP_PRIOR_SAMPLES: f64 = 1.0;

/// Why decisions use the base alone.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum HoldBack {
    LabelLoss,
    ClassMix,
    Disagreement,
}

/// Why lessons are labelled from text alone.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum SignalFault {
    Flipped,
    OneSided,
    /// They echo the route, as when a bot's answers are not marked `automated`. The answers are ignored too.
    Shaped,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Guard {
    pub held_back: Option<HoldBack>,
    pub signals_ignored: Option<SignalFault>,
    /// The corrections to the encoders' heads lose on labels, so assessments count as they come.
    pub heads_held_back: bool,
}

impl Guard {
    /// The alarms that either has.
    pub(super) fn or(self, other: Self) -> Self {
        Self {
            held_back: self.held_back.or(other.held_back),
            signals_ignored: self.signals_ignored.or(other.signals_ignored),
            heads_held_back: self.heads_held_back || other.heads_held_back,
        }
    }

    /// Compares the counts with the base, on labels and on recent threads.
    pub(super) fn check_counts(&mut self, recent: &Recent, on_labels: [f64; 2], settings: &LearningSettings) {
        let (loss, slack) = (mcnemar_loss(on_labels), slack(self.held_back.is_some()));
        let pairs = &recent.base_and_learned;
        let [by_base, by_learned] = pairs.subjective_shares().map(Option::unwrap_or_default);
        self.held_back = if loss > settings.max_label_loss * slack {
            Some(HoldBack::LabelLoss)
        } else if pairs.count() < MIN_THREADS || -loss > settings.max_label_loss {
            // Labels that clearly favour the counts outrank the bounds, which assume that the base is about right.
            None
        } else if (by_learned - by_base).abs() > settings.max_mix_shift * slack {
            Some(HoldBack::ClassMix)
        } else {
            let disagreement = pairs.disagreement().unwrap_or_default();
            (disagreement > settings.max_disagreement * slack).then_some(HoldBack::Disagreement)
        };
    }

    /// Compares the corrected heads with the shipped ones, on labels.
    pub(super) fn check_heads(&mut self, on_labels: [f64; 2], settings: &LearningSettings) {
        self.heads_held_back = mcnemar_loss(on_labels) > settings.max_label_loss * slack(self.heads_held_back);
    }

    /// Compares the signals with the routes of all threads, and with `text`, the text's opinion of recent ones.
    pub(super) fn check_signals(&mut self, recent: &Recent, all: &Moments, text: Option<Score>) {
        let (moments, signals) = (&recent.moments, label_model::prior_opinion());
        let slack = slack(self.signals_ignored.is_some());
        self.signals_ignored = if text.is_some() && jump(all, signals) > MAX_JUMP * slack {
            Some(SignalFault::Shaped)
        } else if moments.count() * moments.mean(Score::ANSWERED) < MIN_THREADS {
            None
        } else if text.is_some_and(|text| -moments.correlation(signals, text) > MAX_CONTRADICTION * slack) {
            Some(SignalFault::Flipped)
        } else {
            let spread = moments.spread_among(Score::ANSWERED, signals, MIN_SPREAD);
            let lean = moments.mean_among(Score::ANSWERED, signals) / spread;
            (lean.abs() > MAX_LEAN * slack).then_some(SignalFault::OneSided)
        };
    }
}

fn slack(is_raised: bool) -> f64 {
    if is_raised { RELEASE } else { 1.0 }
}

/// McNemar's test (1947): by how many standard errors the losses exceed the wins.
fn mcnemar_loss([wins, losses]: [f64; 2]) -> f64 {
    (losses - wins) / (wins + losses).max(1.0).sqrt()
}

/// A regression discontinuity (Thistlethwaite and Campbell, 1960). Questions just above and just below the threshold
/// are alike, so a step in their signals is the route's own doing. This is that step, less its margin of error.
fn jump(moments: &Moments, signals: Score) -> f64 {
    let smooth_then_step = [Score::QUESTION_BASE, Score::FIRST_P, Score::ROUTED];
    let [.., step] = moments.regress(signals, smooth_then_step, [0.0; 3], JUMP_PRIOR_SAMPLES);
    step / moments.spread(signals).max(MIN_SPREAD) - JUMP_MARGIN * JUMP_ERROR / moments.count().max(1.0).sqrt()
}
