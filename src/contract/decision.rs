use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BodyFormat, Id, Metadata, Orientation, Signal, Signals, Time};

/// One revision of where a question should go, and why.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Decision {
    #[schemars(with = "String")]
    pub question_id: Id,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub community: Option<Id>,
    /// Counts from 1 for each question, without gaps.
    pub revision: u32,
    pub stage: Stage,
    pub orientation: Orientation,
    /// Calibrated: of the questions given 0.8, about 80% are subjective.
    pub p_subjective: f64,
    pub route: Route,
    pub reason: Reason,
    /// The route of the revision before this one.
    pub previous_route: Option<Route>,
    /// Whether a second opinion could well change the route.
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
    pub fn for_label(label: Orientation) -> Self {
        if label == Orientation::Subjective { Self::Users } else { Self::FactualQa }
    }

    pub fn at(p_subjective: f64, threshold: f64) -> Self {
        if p_subjective >= threshold { Self::Users } else { Self::FactualQa }
    }
}

/// Why a question has its route.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr, strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    /// Its probability of being subjective.
    Model,
    /// A person's label.
    Label,
    /// A routing rule.
    Rule,
    /// The post asks nothing, and goes to users.
    NoQuestion,
    /// No model at hand can read it, so it goes to users.
    Unreadable,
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
    #[serde(skip_serializing_if = "Metadata::is_empty")]
    pub metadata: Metadata,
}

/// Says that a route record no longer stands. It holds no text.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Withdrawal {
    #[schemars(with = "String")]
    pub question_id: Id,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub community: Option<Id>,
    /// The route that got the record.
    pub route: Route,
    /// The record's revision. Work of a later one still stands.
    pub revision: u32,
    pub cause: WithdrawalCause,
    #[schemars(with = "String")]
    pub occurred_at: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WithdrawalCause {
    /// The other route gets the question.
    Rerouted,
    /// A new record follows, with the new wording.
    Reworded,
    Deleted,
}

/// How an uncertain question's wait for its second opinion ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Wait {
    Answered,
    TimedOut,
    /// It was routed at once, because no opinion has come in time lately.
    Skipped,
}
