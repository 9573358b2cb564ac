//! A model: a frozen base and a fusion of its views, which all communities share, and what each of them has learned.

mod base;
mod chatter;
mod count_table;
mod counts;
mod evidence;
mod explain;
mod file;
mod fusion;
mod heads;
pub mod learning;
mod literacy;
mod local;
mod opinion;
pub(crate) mod regression;
mod screen;
pub mod signals;
pub mod text;
pub mod thread;
pub(crate) mod version_1;

pub use base::Base;
pub use chatter::is_chatter;
pub use counts::Counts;
pub use evidence::{AnswerScores, Evidence, TextScore};
pub use explain::{Cause, Contribution, Explanation};
pub use file::BASELINE_FORMAT;
pub use fusion::{ASSESSMENT_SHARE, Blend, Fusion, Inputs};
pub use heads::{Head, Heads, MAX_HEADS};
pub use literacy::Literacy;
pub use local::{Learned, LocalModel};
pub use opinion::{Opinion, WeighedOpinion};
pub use screen::{Screen, Screening};

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::contract::{CommunityKey, Signals, Views};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Model {
    pub base: Base,
    /// As it was trained. Each community starts from it.
    pub fusion: Fusion,
    pub literacy: Literacy,
    pub communities: BTreeMap<CommunityKey, Learned>,
}

/// What a model makes of a thread.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Verdict {
    pub p_subjective: f64,
    pub views: Views,
    pub signals: Signals,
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
