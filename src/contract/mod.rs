//! What platforms send and get back: events and decisions.

mod decision;
mod embedding;
mod event;
mod id;
pub mod json;
mod metadata;
mod refusal;
pub mod schema;
mod time;

pub use decision::{Decision, Reason, Route, Stage, Views, Wait, Withdrawal, WithdrawalCause, Work};
pub use embedding::{Embedding, EmbeddingSpace};
pub use event::{
    AnswerChange, Assessment, BodyFormat, Change, Deletion, Event, Judge, Judgement, LabelOrigin, Labelling,
    MAX_SOURCE_BYTES, MAX_SOURCES, MAX_TAG_BYTES, MAX_TAGS, QuestionChange, Resolution,
};
pub use id::{CommunityKey, Id};
pub use metadata::{MAX_METADATA_BYTES, Metadata};
pub use refusal::{Cause, MAX_EVENT_BYTES, Refusal};
pub use time::Time;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the asker wants.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Orientation {
    /// Facts that a reference could settle.
    Objective,
    /// Opinions, advice or experiences.
    Subjective,
}

impl Orientation {
    pub const BOTH: [Self; 2] = [Self::Objective, Self::Subjective];

    /// The likelier orientation.
    pub fn of(p_subjective: f64) -> Self {
        if p_subjective >= 0.5 { Self::Subjective } else { Self::Objective }
    }
}

/// One of the five social signals.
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
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Signal {
    Like,
    Vote,
    Source,
    Poll,
    AnswerNumber,
}

impl Signal {
    pub const ALL: [Self; 5] = [Self::Like, Self::Vote, Self::Source, Self::Poll, Self::AnswerNumber];
}

/// What each signal says. One that abstains says nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Signals(pub [Option<Orientation>; Signal::ALL.len()]);

impl Signals {
    pub fn get(&self, signal: Signal) -> Option<Orientation> {
        self.0[signal as usize]
    }

    pub fn fired(&self) -> impl Iterator<Item = (Signal, Orientation)> {
        Signal::ALL.into_iter().filter_map(|signal| Some((signal, self.get(signal)?)))
    }
}

impl Serialize for Signals {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.fired())
    }
}
