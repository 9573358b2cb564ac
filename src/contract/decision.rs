use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BodyFormat, Id, Orientation, Signal, Signals, Time};

/// One revision of where a question should go, and why.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Decision {
    #[schemars(with = "String")]
    pub question_id: Id,
    /// Counts from 1 for each question, without gaps.
    pub revision: u32,
    pub stage: Stage,
    pub orientation: Orientation,
    /// Calibrated: of the questions given 0.8, about 80% are subjective.
    pub p_subjective: f64,
    pub route: Route,
    /// The route of the revision before this one.
    pub previous_route: Option<Route>,
    /// Whether the probability is close to the threshold.
    pub uncertain: bool,
    pub views: Views,
    /// What the social signals say. Those that abstain are left out.
    #[schemars(with = "BTreeMap<Signal, Orientation>")]
    pub signals: Signals,
    /// The model's base and version.
    #[schemars(with = "String")]
    pub model: compact_str::CompactString,
    /// The time of the event that led to this revision.
    #[schemars(with = "String")]
    pub occurred_at: Time,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::IntoStaticStr,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Stage {
    Question,
    Answers,
    /// Settled: resolved, or quiet for long enough.
    Resolved,
    Labelled,
    Deleted,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::IntoStaticStr,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Route {
    FactualQa,
    Users,
}

impl Route {
    pub fn at(p_subjective: f64, threshold: f64) -> Self {
        if p_subjective >= threshold { Self::Users } else { Self::FactualQa }
    }
}

/// The probability of subjective by each view alone. A view with nothing to go on is left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Views {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answers: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signals: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assessment: Option<f64>,
}

/// A record on a route or review topic: the decision, and the question to act on.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Work {
    #[serde(flatten)]
    pub decision: Decision,
    pub title: String,
    pub body: String,
    pub body_format: BodyFormat,
    pub category: String,
    pub tags: Vec<String>,
}
