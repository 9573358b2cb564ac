use super::rounded;
use crate::contract::{Assessment, Change, Embedding, Event, Id, Time};

/// What another model makes of a post.
#[derive(Clone, Debug, PartialEq)]
pub struct Opinion {
    /// The probability that the post is subjective, given that it asks something.
    pub p_subjective: f32,
    /// The probability that it asks nothing. A model that was never shown such posts gives none.
    pub p_no_question: Option<f32>,
    /// What the probabilities were read from. With it, a community can learn where this model errs.
    pub embedding: Option<Embedding>,
}

/// An opinion as decisions use it: without its embedding, and with what its community makes of that.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WeighedOpinion {
    pub p_subjective: f32,
    pub p_no_question: Option<f32>,
    /// The log-odds that the community's [`Heads`](super::Heads) add.
    pub correction: f32,
}

impl Opinion {
    /// The encoder's answer to a revision. It takes that revision's time, so that any outside assessment is newer.
    pub fn to_event(self, thread: &Id, revision: Option<u32>, occurred_at: Option<Time>) -> Event {
        let published = |probability: f32| rounded(probability.into());
        let assessment = Assessment {
            p_subjective: published(self.p_subjective),
            source: "askroute-encoder".into(),
            p_no_question: self.p_no_question.map(published),
            revision,
            embedding: self.embedding,
        };
        let (community, question_id) = thread.split();
        Event { change: Change::Assessment(assessment), question_id, community, occurred_at }
    }
}
