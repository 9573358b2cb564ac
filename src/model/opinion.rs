use serde::{Deserialize, Serialize};

use super::rounded;
use crate::contract::{Assessment, Change, Event, Id, Time};

/// What another model makes of a post.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Opinion {
    /// The probability that the post is subjective, given that it asks something.
    pub p_subjective: f32,
    /// The probability that it asks nothing. A model that was never shown such posts gives none.
    pub p_no_question: Option<f32>,
}

impl Opinion {
    /// The encoder's answer to a revision. It takes that revision's time, so that any outside assessment is newer.
    pub fn to_event(self, thread: &Id, revision: Option<u32>, occurred_at: Option<Time>) -> Event {
        let published = |probability: f32| rounded(probability.into());
        let (p_subjective, p_no_question) = (published(self.p_subjective), self.p_no_question.map(published));
        let assessment = Assessment { p_subjective, source: "askroute-encoder".into(), p_no_question, revision };
        let (community, question_id) = thread.split();
        Event { change: Change::Assessment(assessment), question_id, community, occurred_at }
    }
}
