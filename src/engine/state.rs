//! The values of a thread's parts. Their layout is version 2 of the changelog's format.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::deletions::Deletions;
use super::field::Field;
use super::labels::Labels;
use crate::contract::{BodyFormat, CommunityKey, Id, Metadata, Reason, Route, Stage, Time};
use crate::engine::routing::{Basis, Post, Reading};
use crate::model::learning::Section;
use crate::model::text::Plain;
use crate::model::{TextScore, WeighedOpinion};

/// Which timer a thread is waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Open,
    Settled,
    Stub,
    /// Its route record waits for a second opinion.
    Held,
}

impl Phase {
    pub const ALL: [Self; 4] = [Self::Open, Self::Settled, Self::Stub, Self::Held];

    /// The phase in a stored summary, and a time at or before the start of its timer.
    pub fn of_summary(bytes: &[u8]) -> Result<(Self, Time)> {
        super::parts::decode::<Summary>(bytes).map(|summary| summary.timer(summary.seen_at))
    }

    pub fn is_open(self) -> bool {
        matches!(self, Self::Open | Self::Held)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// The arrival of the last event. An answer may hold a later one, so that a like rewrites only that answer.
    pub seen_at: Time,
    pub life: Life,
    pub deletions: Option<Box<Deletions>>,
    pub resolved: Field<bool>,
    pub accepted: Field<Option<Id>>,
    pub labels: Option<Box<Labels>>,
    pub assessment: Field<Assessed>,
    /// What the community's heads made of the assessment's embedding. Present while there is an embedding part.
    pub correction: Option<f32>,
    /// Present once there is a question part.
    pub asked: Option<Asked>,
    /// The era of the model that gave the kept scores.
    pub era: u64,
    pub published: Option<Published>,
    /// The route record that stands.
    pub sent: Option<Sent>,
    pub held: Option<Box<Hold>>,
    /// Present while it has a lesson.
    pub taught: Option<Taught>,
}

impl Summary {
    pub fn phase(&self) -> Phase {
        match self.life {
            Life::Expired | Life::Deleted => Phase::Stub,
            _ if self.held.is_some() => Phase::Held,
            _ if self.is_settled() => Phase::Settled,
            _ => Phase::Open,
        }
    }

    pub fn is_settled(&self) -> bool {
        self.life == Life::Quiet || (self.life == Life::Active && self.resolved.value())
    }

    /// Its phase, and the time that this counts from.
    pub fn timer(&self, seen_at: Time) -> (Phase, Time) {
        (self.phase(), self.held.as_ref().map_or(seen_at, |hold| hold.since))
    }

    /// The newest assessment, unless it is of an earlier wording.
    pub fn opinion(&self) -> Option<WeighedOpinion> {
        let &Assessed { p_subjective, p_no_question, revision } = self.assessment.get()?;
        let opinion = WeighedOpinion { p_subjective, p_no_question, correction: self.correction.unwrap_or(0.0) };
        self.is_of_present_wording(revision, self.assessment.changed_at()).then_some(opinion)
    }

    /// Whether a judgement is about the question as it now reads: by the revision that it answers, or else by its time.
    pub fn is_of_present_wording(&self, revision: Option<u32>, given_at: Option<Time>) -> bool {
        self.asked.is_some_and(|asked| match revision {
            Some(revision) => revision >= asked.first_revision,
            None => given_at >= asked.reworded_at,
        })
    }

    /// Whether the question has been reworded since this revision.
    pub fn is_outdated(&self, revision: Option<u32>) -> bool {
        revision.zip(self.asked).is_some_and(|(revision, asked)| revision < asked.first_revision)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Assessed {
    pub p_subjective: f32,
    pub p_no_question: Option<f32>,
    /// The decision that it answers.
    pub revision: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sent {
    pub route: Route,
    pub revision: u32,
}

/// A route record that waits. It keeps what is needed to repeat the last revision exactly, should no opinion come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub since: Time,
    pub previous_route: Option<Route>,
    pub model: compact_str::CompactString,
    pub occurred_at: Time,
}

/// What a lesson's features were made from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Taught {
    pub answers: Vec<Id>,
    pub markup: Markup,
}

/// A way of reading markup. A lesson is retracted with the one that it was taught with.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Markup {
    Version1,
    Version2,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Life {
    #[default]
    Active,
    Quiet,
    Expired,
    Deleted,
}

/// What decisions need from the question, without its text.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Asked {
    pub reading: Reading,
    pub section: Section,
    pub has_text: bool,
    /// Young enough, when published, for someone to act on.
    pub fresh: bool,
    /// When the present wording replaced another.
    pub reworded_at: Option<Time>,
    /// The first revision that can carry the present wording.
    pub first_revision: u32,
    /// When the present wording was sent for review.
    pub reviewed_at: Option<Time>,
}

/// The last revision.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Published {
    pub revision: u32,
    pub stage: Stage,
    pub route: Route,
    pub reason: Reason,
    pub p_subjective: f64,
    /// What the model said, label or no label. A stub goes back to it when its label is withdrawn.
    pub model_p: f64,
    pub basis: Basis,
    /// What the model said when the question was first routed.
    pub first_p: f32,
    /// Where it went then, or would have gone but for a label. Version 1 did not keep this.
    pub first_route: Option<Route>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub title: Field<String>,
    pub body: Field<String>,
    pub body_format: Field<BodyFormat>,
    pub category: Field<String>,
    pub tags: Field<Vec<String>>,
    pub poll: Field<bool>,
    pub created_at: Field<Option<Time>>,
    pub metadata: Field<Metadata>,
    pub first_event_at: Option<Time>,
}

impl Question {
    pub fn post(&self, community: CommunityKey) -> Post<'_> {
        Post {
            community,
            title: self.title.text(),
            body: self.body.text(),
            body_format: self.body_format.value(),
            category: self.category.text(),
            tags: self.tags.items(),
            poll: self.poll.value(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub seen_at: Time,
    pub posted_at: Option<Time>,
    pub deletion: Option<Erasure>,
    pub likes: Field<u32>,
    pub votes: Field<u32>,
    pub automated: Field<bool>,
    /// Present once there is a text part.
    pub written: Option<Written>,
}

/// An answer's last deletion.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Erasure {
    /// The deletion's own time, by which a repeat is known.
    pub at: Time,
    /// The latest time of any deletion and of all that they erased. Only a later body brings the answer back.
    pub through: Time,
}

/// What decisions need from an answer's text.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Written {
    pub score: Option<TextScore>,
    pub sourced: bool,
    pub is_chatter: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AnswerText {
    pub body: Field<String>,
    pub body_format: Field<BodyFormat>,
    pub sources: Field<Vec<String>>,
}

impl AnswerText {
    pub fn plain_body(&self) -> Plain<'_> {
        Plain::new(self.body.text(), self.body_format.value())
    }
}
