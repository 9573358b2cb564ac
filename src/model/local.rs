//! What one community has learned, and the model as that community sees it.

use serde::{Deserialize, Serialize};

use super::{Counts, Evidence, Fusion, Heads, Model, Opinion, TextScore, Verdict, WeighedOpinion};
use crate::contract::{CommunityKey, Embedding, Id};
use crate::model::text::{Features, Zone};
use crate::settings::SignalSettings;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Learned {
    /// Threads that name no community learn together, under no name.
    pub name: Option<Id>,
    pub question_counts: Counts,
    pub answer_counts: Counts,
    pub fusion: Fusion,
    pub heads: Heads,
}

impl Learned {
    pub fn counts_mut(&mut self) -> [&mut Counts; 2] {
        [&mut self.question_counts, &mut self.answer_counts]
    }
}

/// What all communities share, with what one of them has learned.
#[derive(Clone, Copy)]
pub struct LocalModel<'a> {
    pub(super) shared: &'a Model,
    learned: Option<&'a Learned>,
}

impl Model {
    /// A community that has learned nothing gets the model as it was trained. It never gets what another has learned.
    pub fn of(&self, community: CommunityKey) -> LocalModel<'_> {
        LocalModel { shared: self, learned: self.communities.get(&community) }
    }

    /// The model for threads that name no community.
    pub fn unnamed(&self) -> LocalModel<'_> {
        self.of(CommunityKey::UNNAMED)
    }
}

impl<'a> LocalModel<'a> {
    pub fn fusion(self) -> &'a Fusion {
        self.learned.map_or(&self.shared.fusion, |learned| &learned.fusion)
    }

    pub fn score_question(self, features: &Features) -> TextScore {
        let (base, zones) = (&self.shared.base, Zone::ALL.map(|zone| features.zone(zone)));
        let learned = self.learned.map_or(0.0, |learned| learned.question_counts.score(zones));
        TextScore::new(base.score(features) + base.question_bias, learned)
    }

    pub fn score_answer(self, features: &Features) -> TextScore {
        let (base, zones) = (&self.shared.base, [features.zone(Zone::Answer)]);
        let learned = self.learned.map_or(0.0, |learned| learned.answer_counts.score(zones));
        TextScore::new(base.score(features) + base.answer_bias, learned)
    }

    /// The log-odds that the community adds to the assessment which came with this embedding.
    pub fn score_embedding(self, embedding: &Embedding) -> f32 {
        self.learned.map_or(0.0, |learned| learned.heads.score(embedding))
    }

    /// Threads keep their corrections, so this is how they learn that the guard or a rollback has withdrawn them.
    pub fn corrects_assessments(self) -> bool {
        self.learned.is_some_and(|learned| !learned.heads.is_empty())
    }

    pub fn weigh(self, opinion: &Opinion) -> WeighedOpinion {
        let correction = opinion.embedding.as_ref().map_or(0.0, |embedding| self.score_embedding(embedding));
        WeighedOpinion { p_subjective: opinion.p_subjective, p_no_question: opinion.p_no_question, correction }
    }

    pub fn judge(self, evidence: &Evidence, settings: &SignalSettings) -> Verdict {
        self.fusion().judge(&self.in_force(evidence), settings)
    }

    pub(super) fn in_force(self, evidence: &Evidence) -> Evidence {
        Evidence { correction: if self.corrects_assessments() { evidence.correction } else { 0.0 }, ..*evidence }
    }
}
