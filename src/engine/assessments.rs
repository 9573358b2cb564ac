//! Merges second opinions, and keeps the embedding of the one that stands.

use anyhow::Result;

use super::field::Merged;
use super::merge::Edit;
use super::parts::Part;
use super::state::Assessed;
use super::times::Times;
use super::{Engine, Output, Thread};
use crate::contract::{Assessment, Embedding, Wait};

impl Engine<'_> {
    pub(super) fn merge_assessment(
        &mut self,
        thread: &mut Thread,
        assessment: &Assessment,
        times: Times,
    ) -> Result<Edit> {
        let (summary, &Assessment { p_subjective, p_no_question, revision, .. }) = (&mut thread.summary, assessment);
        if summary.is_outdated(revision) {
            return Ok(Edit::default());
        }
        let had_opinion = summary.opinion().is_some();
        // However new a void assessment is, it must not keep out one that names the present wording.
        if !had_opinion && summary.asked.is_some() && revision.is_some() {
            summary.assessment = Default::default();
        }
        let assessed =
            Assessed { p_subjective: p_subjective as f32, p_no_question: p_no_question.map(|p| p as f32), revision };
        let mut merged = summary.assessment.merge(times, Some(assessed));
        let has_replaced = merged == Merged::Value;
        let is_first = !had_opinion && summary.opinion().is_some();
        merged = if is_first { Merged::Value } else { merged };
        let requested = summary.asked.filter(|_| is_first).and_then(|asked| asked.reviewed_at.zip(Some(asked.fresh)));
        let is_timely = requested.is_some_and(|(since, fresh)| {
            summary.held.is_some() || (fresh && self.now.since(since) < self.settings.routing_wait())
        });
        self.outputs.extend(is_timely.then_some(Output::Wait(Wait::Answered)));
        if has_replaced {
            self.replace_embedding(thread, assessment.embedding.as_ref())?;
        }
        Ok(Edit { merged, answered_review: requested.is_some(), ..Edit::default() })
    }

    /// With nothing in its place, this erases the thread's embedding.
    pub(super) fn replace_embedding(&mut self, thread: &mut Thread, embedding: Option<&Embedding>) -> Result<()> {
        let correction = embedding.map(|it| self.scorer.model.of(thread.id.community()).score_embedding(it));
        match (std::mem::replace(&mut thread.summary.correction, correction), embedding) {
            (_, Some(embedding)) => self.parts.save(&thread.id, Part::Embedding, embedding),
            (Some(_), None) => self.parts.remove(&thread.id, Part::Embedding),
            (None, None) => Ok(()),
        }
    }

    pub(super) fn embedding(&mut self, thread: &Thread) -> Result<Option<Embedding>> {
        thread.summary.correction.map(|_| self.parts.load(&thread.id, Part::Embedding)).transpose()
    }
}
