//! Merges an event into a thread, and scores any new text.

use anyhow::Result;
use serde::Serialize;

use super::deletions::Deletions;
use super::field::{Field, Merged, earliest};
use super::parts::Part;
use super::state::{Asked, Life, Phase, Question};
use super::times::Times;
use super::{Engine, Thread};
use crate::contract::{Cause, Change, Deletion, MAX_EVENT_BYTES, QuestionChange, Refusal};
use crate::model::learning::Section;

/// What a merge did.
#[derive(Default)]
pub(super) struct Edit {
    pub merged: Merged,
    /// The question, if this event changed it.
    pub question: Option<Question>,
    /// Its title or body did.
    pub reworded: bool,
    /// Text that was there before has changed or gone.
    pub rewrote_text: bool,
    /// It brought the first opinion of a wording that was sent for review.
    pub answered_review: bool,
}

pub(super) type Merge = Result<Result<Edit, Refusal>>;

impl Engine<'_> {
    pub(super) fn merge(&mut self, thread: &mut Thread, change: Change, times: Times) -> Merge {
        let summary = &mut thread.summary;
        let merged = match change {
            Change::Deleted(Deletion { answer_id: None }) => thread.set_deleted(true, times),
            Change::Restored => thread.set_deleted(false, times),
            Change::Deleted(_) if summary.life == Life::Expired => Merged::Nothing,
            Change::Deleted(Deletion { answer_id: Some(id) }) => return self.delete_answer(thread, id, times),
            _ if summary.life == Life::Deleted => Merged::Nothing,
            Change::Label(label) => summary.merge_label(&label, times),
            _ if summary.phase() == Phase::Stub => Merged::Nothing,
            Change::Question(change) => return self.merge_question(thread, change, times),
            Change::Answer(change) => return self.merge_answer(thread, change, times),
            Change::Resolved(resolution) => {
                summary.resolved.merge(times, Some(true)).max(summary.accepted.merge(times, resolution.best_answer_id))
            }
            Change::Reopened => {
                summary.resolved.merge(times, Some(false)).max(summary.accepted.merge(times, Some(None)))
            }
            Change::Assessment(assessment) => return self.merge_assessment(thread, &assessment, times).map(Ok),
        };
        Ok(Ok(Edit { merged, ..Edit::default() }))
    }

    fn merge_question(&mut self, thread: &mut Thread, change: QuestionChange, times: Times) -> Merge {
        let (known, at) = (thread.summary.asked, times.occurred);
        let mut question =
            if known.is_some() { self.parts.load(&thread.id, Part::Question)? } else { Question::default() };
        let wording = merge_text(&mut question.title, times, change.title).max(merge_text(
            &mut question.body,
            times,
            change.body,
        ));
        let first = earliest(&mut question.first_event_at, at);
        let merged = wording
            .max(question.body_format.merge(times, change.body_format))
            .max(question.category.merge(times, change.category))
            .max(question.tags.merge(times, change.tags))
            .max(question.poll.merge(times, change.poll))
            .max(question.created_at.merge(times, change.created_at))
            .max(question.metadata.merge(times, change.metadata))
            .max(first);
        if known.is_some() && merged == Merged::Value && is_too_large(&question)? {
            return Ok(Err(too_large("question")));
        }
        if merged == Merged::Value {
            self.outdate_text(thread, &Part::Question)?;
        }
        if merged > Merged::Nothing {
            self.parts.save(&thread.id, Part::Question, &question)?;
        }
        if merged < Merged::Value {
            return Ok(Ok(Edit { merged, ..Edit::default() }));
        }
        let asked_at = question.created_at.value().or(question.first_event_at).unwrap_or(at);
        let reworded = wording == Merged::Value;
        let mut asked = Asked {
            reading: question.post(thread.id.community()).read(self.scorer.model, self.settings, self.features),
            section: Section::of(&thread.id, question.category.text()),
            has_text: !(question.title.text().trim().is_empty() && question.body.text().trim().is_empty()),
            fresh: times.arrived.since(asked_at) <= self.settings.routing.max_age,
            reworded_at: known.and_then(|known| known.reworded_at),
            first_revision: known.map_or(0, |known| known.first_revision),
            reviewed_at: known.and_then(|known| known.reviewed_at).filter(|_| !reworded),
        };
        if reworded {
            asked.first_revision = thread.summary.published.map_or(0, |last| last.revision + 1);
            // One that names a revision still to come cannot be about this wording either.
            if known.is_some() && thread.summary.assessment.get().is_some_and(|it| it.revision.is_some()) {
                thread.summary.assessment = Field::default();
            }
            if known.is_some() {
                thread.summary.drop_teachers_label();
            }
        }
        if reworded || first == Merged::Value {
            let worded_at = question.title.changed_at().max(question.body.changed_at());
            asked.reworded_at = worded_at.filter(|_| worded_at > question.first_event_at).min(Some(times.arrived));
        }
        thread.summary.asked = Some(asked);
        // An embedding must not outlast the wording that it was made from.
        if reworded && thread.summary.opinion().is_none() {
            self.replace_embedding(thread, None)?;
        }
        thread.lesson_cache.keep(Part::Question, self.features);
        Ok(Ok(Edit { merged, question: Some(question), reworded, rewrote_text: true, answered_review: false }))
    }

    /// Scores every text again after the model was replaced.
    pub(super) fn rescore_if_void(&mut self, thread: &mut Thread) -> Result<()> {
        if thread.summary.era == self.scorer.era || thread.summary.phase() == Phase::Stub {
            return Ok(());
        }
        thread.summary.era = self.scorer.era;
        if let Some(asked) = &mut thread.summary.asked {
            let question: Question = self.parts.load(&thread.id, Part::Question)?;
            asked.reading = question.post(thread.id.community()).read(self.scorer.model, self.settings, self.features);
        }
        let model = self.scorer.model.of(thread.id.community());
        thread.summary.correction = self.embedding(thread)?.map(|embedding| model.score_embedding(&embedding));
        for (id, mut answer) in thread.take_answers() {
            if answer.written.is_some() {
                let text = self.answer_text(thread, &id, &answer)?;
                answer.written = Some(self.read_answer(&thread.id, &text));
            }
            thread.change_answer(id, answer);
        }
        Ok(())
    }
}

impl Thread {
    fn set_deleted(&mut self, deletes: bool, times: Times) -> Merged {
        let (summary, change) = (&mut self.summary, if deletes { Deletions::delete } else { Deletions::restore });
        let was_deleted = summary.life == Life::Deleted;
        match change(summary.deletions.get_or_insert_default(), was_deleted, times) {
            None => return Merged::Nothing,
            Some(true) => summary.life = Life::Deleted,
            Some(false) if was_deleted => summary.life = Life::Active,
            Some(false) => {}
        }
        Merged::Value
    }
}

/// An empty text where there was none changes no wording.
fn merge_text(field: &mut Field<String>, times: Times, text: Option<String>) -> Merged {
    let was_empty = field.text().is_empty();
    let merged = field.merge(times, text);
    if was_empty && field.text().is_empty() { merged.min(Merged::TimeOnly) } else { merged }
}

/// Fields that arrive apart could add up to a record that Kafka refuses, which would stop the stream.
pub(super) fn is_too_large(text: &impl Serialize) -> Result<bool> {
    const TIMES_AND_NAMES_BYTES: usize = 1024;
    Ok(serde_json::to_vec(text)?.len() > MAX_EVENT_BYTES + TIMES_AND_NAMES_BYTES)
}

pub(super) fn too_large(what: &str) -> Refusal {
    Cause::TooLarge.because(format!("with this edit the {what} would exceed {MAX_EVENT_BYTES} bytes"))
}
