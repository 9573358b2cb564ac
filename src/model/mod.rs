//! A model: a frozen base, the platform's own counts, and the fusion of their views.

mod base;
mod counts;
mod evidence;
mod explain;
mod file;
mod fusion;
pub mod learning;
mod literacy;
mod opinion;
pub(crate) mod regression;
mod screen;
pub mod signals;
pub mod text;
pub mod thread;
pub(crate) mod version_1;

pub use base::Base;
pub use counts::Counts;
pub use evidence::{AnswerScores, Evidence, TextScore};
pub use explain::{Cause, Contribution, Explanation};
pub use file::BASELINE_FORMAT;
pub use fusion::{ASSESSMENT_SHARE, Blend, Fusion, Inputs};
pub use literacy::Literacy;
pub use opinion::Opinion;
pub use screen::{Screen, Screening};

use serde::{Deserialize, Serialize};

use crate::contract::{Signals, Views};
use crate::model::text::{Features, Zone};
use crate::settings::SignalSettings;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Model {
    pub base: Base,
    pub question_counts: Counts,
    pub answer_counts: Counts,
    pub fusion: Fusion,
    pub literacy: Literacy,
}

/// What a model makes of a thread.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Verdict {
    pub p_subjective: f64,
    pub views: Views,
    pub signals: Signals,
}

impl Model {
    pub fn score_question(&self, features: &Features) -> TextScore {
        let base = self.base.score(features) + self.base.question_bias;
        TextScore::new(base, self.question_counts.score(Zone::ALL.map(|zone| features.zone(zone))))
    }

    pub fn score_answer(&self, features: &Features) -> TextScore {
        let base = self.base.score(features) + self.base.answer_bias;
        TextScore::new(base, self.answer_counts.score([features.zone(Zone::Answer)]))
    }

    pub fn judge(&self, evidence: &Evidence, settings: &SignalSettings) -> Verdict {
        self.fusion.judge(evidence, settings)
    }
}

pub fn sigmoid(log_odds: f64) -> f64 {
    1.0 / (1.0 + libm::exp(-log_odds))
}

pub fn logit(probability: f64) -> f64 {
    let probability = probability.clamp(0.001, 0.999);
    libm::log(probability / (1.0 - probability))
}

/// A probability as it is published.
pub fn rounded(probability: f64) -> f64 {
    (probability * 1e4).round() / 1e4
}
