//! Merges an event into a thread, and scores any new text.

use anyhow::Result;
use serde::Serialize;

use super::field::{Merged, earliest};
use super::parts::{Answer, AnswerText, Asked, Life, Part, Phase, Question, Written};
use super::{Engine, Thread, Times};
use crate::contract::{AnswerChange, Cause, Change, Deletion, Id, MAX_EVENT_BYTES, QuestionChange, Refusal, Time};
use crate::signals::{self, Ballot};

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
}

type Merge = Result<Result<Edit, Refusal>>;

impl Engine<'_> {
    pub(super) fn merge(&mut self, thread: &mut Thread, change: Change, times: Times) -> Merge {
        let (summary, at) = (&mut thread.summary, times.occurred);
        let merged = match change {
            _ if summary.life == Life::Deleted => Merged::Nothing,
            Change::Deleted(Deletion { answer_id: None }) => {
                summary.life = Life::Deleted;
                Merged::Value
            }
            Change::Label(label) => summary.label.merge(at, Some(label.orientation.orientation())),
            _ if summary.phase() == Phase::Stub => Merged::Nothing,
            Change::Question(change) => return self.merge_question(thread, change, times),
            Change::Answer(change) => return self.merge_answer(thread, change, at),
            Change::Deleted(Deletion { answer_id: Some(id) }) => return self.delete_answer(thread, id, at),
            Change::Resolved(resolution) => {
                summary.resolved.merge(at, Some(true)).max(summary.accepted.merge(at, resolution.best_answer_id))
            }
            Change::Restored => Merged::Nothing,
            Change::Reopened => summary.resolved.merge(at, Some(false)).max(summary.accepted.merge(at, Some(None))),
            Change::Assessment(assessment) => summary.assessment.merge(at, Some(assessment.p_subjective as f32)),
        };
        Ok(Ok(Edit { merged, ..Edit::default() }))
    }

    fn merge_question(&mut self, thread: &mut Thread, change: QuestionChange, times: Times) -> Merge {
        let (known, at) = (thread.summary.asked, times.occurred);
        let mut question =
            if known.is_some() { self.parts.load(&thread.id, Part::Question)? } else { Question::default() };
        let wording = question.title.merge(at, change.title).max(question.body.merge(at, change.body));
        let merged = wording
            .max(question.body_format.merge(at, change.body_format))
            .max(question.category.merge(at, change.category))
            .max(question.tags.merge(at, change.tags))
            .max(question.poll.merge(at, change.poll))
            .max(question.created_at.merge(at, change.created_at))
            .max(earliest(&mut question.first_event_at, at));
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
        let fresh = times.published.since(asked_at) <= self.settings.routing.max_age;
        thread.summary.asked = Some(self.read_question(&question, fresh));
        thread.notes.keep(Part::Question, self.features);
        Ok(Ok(Edit { merged, question: Some(question), reworded: wording == Merged::Value, rewrote_text: true }))
    }

    fn merge_answer(&mut self, thread: &mut Thread, change: AnswerChange, at: Time) -> Merge {
        let AnswerChange { answer_id: id, body, body_format, sources, likes, votes, automated } = change;
        let mut answer = match self.answer(thread, &id) {
            Ok(answer) => answer,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let mut edit = Edit { merged: earliest(&mut answer.posted_at, at), ..Edit::default() };
        if answer.deleted_at.is_none_or(|deleted_at| deleted_at < at) {
            edit.merged = (edit.merged)
                .max(answer.likes.merge(at, likes.map(Ballot::total)))
                .max(answer.votes.merge(at, votes.map(Ballot::total)))
                .max(answer.automated.merge(at, automated));
            if body.is_some() || body_format.is_some() || sources.is_some() {
                let mut text = self.answer_text(thread, &id, &answer)?;
                let merged = (text.body.merge(at, body))
                    .max(text.body_format.merge(at, body_format))
                    .max(text.sources.merge(at, sources));
                if answer.written.is_some() && merged == Merged::Value && is_too_large(&text)? {
                    return Ok(Err(too_large("answer")));
                }
                let part = Part::AnswerText(id.clone());
                if merged == Merged::Value {
                    self.outdate_text(thread, &part)?;
                    answer.written = Some(self.read_answer(&text));
                    thread.notes.keep(part.clone(), self.features);
                    edit.rewrote_text = thread.answers.contains_key(&id);
                }
                if merged > Merged::Nothing {
                    self.parts.save(&thread.id, part, &text)?;
                }
                edit.merged = edit.merged.max(merged);
            }
        }
        if edit.merged > Merged::Nothing {
            thread.change_answer(id, answer);
        }
        Ok(Ok(edit))
    }

    fn delete_answer(&mut self, thread: &mut Thread, id: Id, at: Time) -> Merge {
        let mut answer = match self.answer(thread, &id) {
            Ok(answer) if answer.deleted_at >= Some(at) => return Ok(Ok(Edit::default())),
            Ok(answer) => answer,
            Err(refusal) => return Ok(Err(refusal)),
        };
        answer.deleted_at = Some(at);
        answer.likes.erase(at);
        answer.votes.erase(at);
        answer.automated.erase(at);
        let mut text = self.answer_text(thread, &id, &answer)?;
        if text.body.erase(at).max(text.body_format.erase(at)).max(text.sources.erase(at)) == Merged::Value {
            self.outdate_text(thread, &Part::AnswerText(id.clone()))?;
            answer.written = (text != AnswerText::default()).then(|| self.read_answer(&text));
            match answer.written {
                Some(_) => self.parts.save(&thread.id, Part::AnswerText(id.clone()), &text)?,
                None => self.parts.remove(&thread.id, Part::AnswerText(id.clone()))?,
            }
        }
        thread.change_answer(id, answer);
        Ok(Ok(Edit { merged: Merged::Value, rewrote_text: true, ..Edit::default() }))
    }

    /// Scores every text again after the model was replaced.
    pub(super) fn rescore_if_void(&mut self, thread: &mut Thread) -> Result<()> {
        if thread.summary.era == self.scorer.era || thread.summary.phase() == Phase::Stub {
            return Ok(());
        }
        thread.summary.era = self.scorer.era;
        if let Some(asked) = thread.summary.asked {
            let question = self.parts.load(&thread.id, Part::Question)?;
            thread.summary.asked = Some(self.read_question(&question, asked.fresh));
        }
        for (id, mut answer) in thread.take_answers() {
            if answer.written.is_some() {
                let text = self.answer_text(thread, &id, &answer)?;
                answer.written = Some(self.read_answer(&text));
            }
            thread.change_answer(id, answer);
        }
        Ok(())
    }

    fn answer(&self, thread: &Thread, id: &Id) -> Result<Answer, Refusal> {
        let limit = self.settings.threads.max_answers;
        match thread.answers.get(id) {
            Some(answer) => Ok(answer.clone()),
            None if thread.answers.len() < limit => Ok(Answer::default()),
            None => Err(Cause::TooManyAnswers.because(format!("the thread has threads.max_answers ({limit}) already"))),
        }
    }

    fn answer_text(&mut self, thread: &Thread, id: &Id, answer: &Answer) -> Result<AnswerText> {
        match answer.written {
            Some(_) => self.parts.load(&thread.id, Part::AnswerText(id.clone())),
            None => Ok(AnswerText::default()),
        }
    }

    fn read_question(&mut self, question: &Question, fresh: bool) -> Asked {
        let (category, tags) = (question.category.text(), question.tags.items());
        let features = question.read(self.features);
        Asked {
            score: self.scorer.model.score_question(features),
            has_text: !(question.title.text().trim().is_empty() && question.body.text().trim().is_empty()),
            poll: question.poll.value() || signals::is_poll(category, tags, &self.settings.signals),
            fresh,
        }
    }

    fn read_answer(&mut self, text: &AnswerText) -> Written {
        let body = text.plain_body();
        let features = self.features.read_answer(&body.text);
        Written {
            score: (!features.is_empty()).then(|| self.scorer.model.score_answer(features)),
            sourced: signals::cites_source(&body, text.sources.items(), &self.settings.signals),
        }
    }
}

/// Fields that arrive apart could add up to a record that Kafka refuses, which would stop the stream.
fn is_too_large(text: &impl Serialize) -> Result<bool> {
    const TIMES_AND_NAMES_BYTES: usize = 1024;
    Ok(serde_json::to_vec(text)?.len() > MAX_EVENT_BYTES + TIMES_AND_NAMES_BYTES)
}

fn too_large(what: &str) -> Refusal {
    Cause::TooLarge.because(format!("with this edit the {what} would exceed {MAX_EVENT_BYTES} bytes"))
}
