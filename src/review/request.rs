//! What a reviewer reads from a review topic.

use serde::Deserialize;
use tracing::warn;

use crate::contract::{BodyFormat, Id, Reason, Time};
use crate::model::Screen;
use crate::model::text::Features;
use crate::model::thread::Question;
use crate::runtime::{Incoming, Origin};

/// A record of a review topic.
pub struct Request {
    pub thread: Id,
    pub revision: Option<u32>,
    pub occurred_at: Option<Time>,
    pub question: Question,
    pub is_english: bool,
}

#[derive(Deserialize)]
struct Work {
    question_id: Id,
    community: Option<Id>,
    reason: Option<Reason>,
    revision: Option<u32>,
    occurred_at: Option<Time>,
    #[serde(default)]
    title: String,
    #[serde(default)]
    body: String,
    #[serde(default)]
    body_format: BodyFormat,
    #[serde(default)]
    category: String,
    #[serde(default)]
    tags: Vec<String>,
}

impl Request {
    pub fn read(record: &Incoming) -> Option<Self> {
        thread_local!(static FEATURES: std::cell::RefCell<Features> = Default::default());
        let Ok(work) = serde_json::from_slice(record.value.as_deref()?) else {
            // The parser's own message could quote the question.
            let Origin { partition, offset, .. } = record.origin;
            warn!(partition, offset, "skipped a record on a review topic that is not a question");
            return None;
        };
        let Work { question_id, community, reason, revision, occurred_at, title, body, body_format, category, tags } =
            work;
        // Version 0.1.0 gave no reason, and had routed its questions without waiting. Opinions would page people again.
        if revision.is_some() && reason.is_none() {
            return None;
        }
        let question = Question { title, body, body_format, category, tags, ..Question::default() };
        let is_english = FEATURES.with_borrow_mut(|features| Screen::built_in().finds_english(&question, features));
        Some(Self {
            thread: Id::of_thread(community.as_ref(), &question_id),
            revision,
            occurred_at,
            question,
            is_english,
        })
    }
}
