//! Decides when the counts are held back from decisions, and when the signals may not label lessons.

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
}

impl Guard {
    /// Compares the learned model with the base, on human labels and on recent threads.
    pub(super) fn check_counts(&mut self, recent: &Recent, [wins, losses]: [u32; 2], settings: &LearningSettings) {
        let slack = if self.held_back.is_some() { RELEASE } else { 1.0 };
        // McNemar's test, in standard errors.
        let loss = (f64::from(losses) - f64::from(wins)) / f64::from(wins + losses).max(1.0).sqrt();
        let pairs = &recent.base_and_learned;
        let [by_base, by_learned] = pairs.subjective_shares().map(Option::unwrap_or_default);
        let held_back = if loss > settings.max_label_loss * slack {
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
        self.held_back = held_back;
    }

    /// Compares the signals with the routes of all threads, and with `text`, the text's opinion of recent ones.
    pub(super) fn check_signals(&mut self, recent: &Recent, all: &Moments, text: Option<Score>) {
        let (moments, signals) = (&recent.moments, label_model::prior_opinion());
        let answered = moments.mean(Score::ANSWERED);
        let slack = if self.signals_ignored.is_some() { RELEASE } else { 1.0 };
        let fault = if text.is_some() && jump(all, signals) > MAX_JUMP * slack {
            Some(SignalFault::Shaped)
        } else if moments.count() * answered < MIN_THREADS {
            None
        } else if text.is_some_and(|text| -moments.correlation(signals, text) > MAX_CONTRADICTION * slack) {
            Some(SignalFault::Flipped)
        } else {
            let lean =
                moments.mean_among(Score::ANSWERED, signals) / moments.spread_among(Score::ANSWERED, signals, 0.1);
            (lean.abs() > MAX_LEAN * slack).then_some(SignalFault::OneSided)
        };
        self.signals_ignored = fault;
    }
}

/// Questions just above and just below the threshold are alike, so a step in their signals is the route's own doing.
/// This is that step, less three of its standard errors.
fn jump(moments: &Moments, signals: Score) -> f64 {
    let smooth_then_step = [Score::QUESTION_BASE, Score::FIRST_P, Score::ROUTED];
    let [.., step] = moments.regress(signals, smooth_then_step, [0.0; 3], 1.0);
    step / moments.spread(signals).max(0.1) - 12.0 / moments.count().max(1.0).sqrt()
}
