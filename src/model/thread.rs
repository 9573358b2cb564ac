//! A whole thread, as files and HTTP requests give it.

use std::borrow::Cow;

use serde::Serialize;
use serde::de::IgnoredAny;

use crate::contract::{BodyFormat, Id, Metadata, Orientation, Time};
use crate::model::text::Plain;

/// A question with its answers.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct WholeThread<Answers: Default = Vec<Answer>> {
    /// In a file, the line number stands in for a missing id.
    pub id: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub community: Option<Id>,
    pub title: String,
    pub body: String,
    /// Applies to the answers too.
    pub body_format: BodyFormat,
    pub category: String,
    pub tags: Vec<String>,
    pub poll: bool,
    pub metadata: Option<Metadata>,
    pub created_at: Option<Time>,
    pub label: Option<Orientation>,
    pub answers: Answers,
}

/// A thread whose answers were skipped, which is much quicker.
pub type Question = WholeThread<IgnoredAny>;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Answer {
    pub id: Option<Id>,
    pub body: String,
    /// Its likes.
    pub score: Option<i64>,
    /// Its best-answer votes.
    pub votes: Option<i64>,
    pub sources: Vec<String>,
    pub accepted: bool,
    /// Written by a bot. Such an answer is no evidence, so the intake keeps it only for a replay.
    pub automated: bool,
    /// Without a time of its own, that of the answer before it.
    pub created_at: Option<Time>,
}

impl From<&crate::contract::Work> for Question {
    fn from(work: &crate::contract::Work) -> Self {
        let crate::contract::Work { title, body, body_format, category, tags, .. } = work.clone();
        Self { title, body, body_format, category, tags, ..Self::default() }
    }
}

impl<Answers: Default> WholeThread<Answers> {
    /// What it is stored under, if it has an id.
    pub fn key(&self) -> Option<Id> {
        Some(Id::of_thread(self.community.as_ref(), self.id.as_ref()?))
    }

    pub fn plain_title(&self) -> Cow<'_, str> {
        Plain::title(&self.title, self.body_format)
    }

    pub fn plain_body(&self) -> Plain<'_> {
        Plain::new(&self.body, self.body_format)
    }
}
