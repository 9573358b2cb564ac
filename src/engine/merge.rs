//! Merges an event into a thread, and scores any new text.

use anyhow::Result;
use serde::Serialize;

use super::field::{Field, Merged, earliest};
use super::parts::Part;
use super::state::{Answer, AnswerText, Asked, Assessed, Erasure, Life, Phase, Question, Written};
use super::times::{Dating, Times};
use super::{Engine, Output, Thread};
use crate::contract::{
    AnswerChange, Assessment, Cause, Change, Deletion, Id, MAX_EVENT_BYTES, QuestionChange, Refusal, Time, Wait,
};
use crate::model::Opinion;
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
    /// It brought the first opinion of a wording that was sent for review.
    pub answered_review: bool,
}

type Merge = Result<Result<Edit, Refusal>>;

impl Engine<'_> {
    pub(super) fn merge(&mut self, thread: &mut Thread, change: Change, times: Times) -> Merge {
        let (summary, at) = (&mut thread.summary, times.occurred);
        let merged = match change {
            Change::Deleted(Deletion { answer_id: None }) => thread.set_deleted(true, times),
            Change::Restored => thread.set_deleted(false, times),
            _ if summary.life == Life::Deleted => Merged::Nothing,
            Change::Label(label) => summary.label.merge(at, Some(label.orientation.orientation())),
            _ if summary.phase() == Phase::Stub => Merged::Nothing,
            Change::Question(change) => return self.merge_question(thread, change, times),
            Change::Answer(change) => return self.merge_answer(thread, change, times),
            Change::Deleted(Deletion { answer_id: Some(id) }) => return self.delete_answer(thread, id, times),
            Change::Resolved(resolution) => {
                summary.resolved.merge(at, Some(true)).max(summary.accepted.merge(at, resolution.best_answer_id))
            }
            Change::Reopened => summary.resolved.merge(at, Some(false)).max(summary.accepted.merge(at, Some(None))),
            Change::Assessment(assessment) => return Ok(Ok(self.merge_assessment(thread, &assessment, at))),
        };
        Ok(Ok(Edit { merged, ..Edit::default() }))
    }

    fn merge_assessment(&mut self, thread: &mut Thread, assessment: &Assessment, at: Time) -> Edit {
        let (summary, &Assessment { p_subjective, p_no_question, revision, .. }) = (&mut thread.summary, assessment);
        if revision.zip(summary.asked).is_some_and(|(revision, asked)| revision < asked.first_revision) {
            return Edit::default();
        }
        let had_opinion = summary.opinion().is_some();
        // However new a void assessment is, it must not keep out one that names the present wording.
        if !had_opinion && summary.asked.is_some() && revision.is_some() {
            summary.assessment = Default::default();
        }
        let opinion = Opinion { p_subjective: p_subjective as f32, p_no_question: p_no_question.map(|p| p as f32) };
        let mut merged = summary.assessment.merge(at, Some(Assessed { opinion, revision }));
        let is_first = !had_opinion && summary.opinion().is_some();
        merged = if is_first { Merged::Value } else { merged };
        let requested = summary.asked.filter(|_| is_first).and_then(|asked| asked.reviewed_at.zip(Some(asked.fresh)));
        let is_timely = requested.is_some_and(|(since, fresh)| {
            summary.held.is_some() || (fresh && self.now.since(since) < self.settings.routing_wait())
        });
        self.outputs.extend(is_timely.then_some(Output::Wait(Wait::Answered)));
        Edit { merged, answered_review: requested.is_some(), ..Edit::default() }
    }

    fn merge_question(&mut self, thread: &mut Thread, change: QuestionChange, times: Times) -> Merge {
        let (known, at) = (thread.summary.asked, times.occurred);
        let mut question =
            if known.is_some() { self.parts.load(&thread.id, Part::Question)? } else { Question::default() };
        let wording =
            merge_text(&mut question.title, at, change.title).max(merge_text(&mut question.body, at, change.body));
        let first = earliest(&mut question.first_event_at, at);
        let merged = wording
            .max(question.body_format.merge(at, change.body_format))
            .max(question.category.merge(at, change.category))
            .max(question.tags.merge(at, change.tags))
            .max(question.poll.merge(at, change.poll))
            .max(question.created_at.merge(at, change.created_at))
            .max(question.metadata.merge(at, change.metadata))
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
            reading: question.post().read(self.scorer.model, self.settings, self.features),
            has_text: !(question.title.text().trim().is_empty() && question.body.text().trim().is_empty()),
            fresh: times.arrived.since(asked_at) <= self.settings.routing.max_age,
            reworded_at: known.and_then(|known| known.reworded_at),
            first_revision: known.map_or(0, |known| known.first_revision),
            reviewed_at: known.and_then(|known| known.reviewed_at).filter(|_| !reworded),
        };
        if reworded {
            asked.first_revision = thread.summary.published.map_or(0, |last| last.revision + 1);
        }
        if reworded || first == Merged::Value {
            let worded_at = question.title.changed_at().max(question.body.changed_at());
            asked.reworded_at = worded_at.filter(|_| worded_at > question.first_event_at).min(Some(times.arrived));
        }
        thread.summary.asked = Some(asked);
        thread.notes.keep(Part::Question, self.features);
        Ok(Ok(Edit { merged, question: Some(question), reworded, rewrote_text: true, answered_review: false }))
    }

    fn merge_answer(&mut self, thread: &mut Thread, change: AnswerChange, times: Times) -> Merge {
        let at = times.occurred;
        let AnswerChange { answer_id: id, body, body_format, sources, likes, votes, automated } = change;
        let mut answer = match self.answer(thread, &id) {
            Ok(answer) => answer,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let mut edit = Edit { merged: earliest(&mut answer.posted_at, at), ..Edit::default() };
        // An event with an impossible time may be a repeat from before the deletion, so it brings nothing back.
        let is_trusted = times.dating != Dating::Impossible || answer.written.is_some();
        if answer.deletion.is_none_or(|deletion| deletion.through < at && is_trusted) {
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

    /// Erases all that has arrived, whatever its time: a wrong clock must not keep text that was meant to go.
    fn delete_answer(&mut self, thread: &mut Thread, id: Id, times: Times) -> Merge {
        let is_repeat = |deletion: Erasure| deletion.at == times.occurred && times.dating == Dating::Stated;
        let answer = match self.answer(thread, &id) {
            Ok(answer) if answer.deletion.is_some_and(is_repeat) => return Ok(Ok(Edit::default())),
            Ok(answer) => answer,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let (at, text) = (times.occurred, self.answer_text(thread, &id, &answer)?);
        let erased = [text.body.changed_at(), text.sources.changed_at(), answer.deletion.map(|known| known.through)];
        let deletion = match answer.deletion.filter(|known| known.at > at) {
            Some(_) if answer.written.is_none() => return Ok(Ok(Edit::default())),
            later => Erasure {
                at: later.map_or(at, |known| known.at),
                through: erased.into_iter().flatten().fold(at, Time::max),
            },
        };
        if answer.written.is_some() {
            self.outdate_text(thread, &Part::AnswerText(id.clone()))?;
            self.parts.remove(&thread.id, Part::AnswerText(id.clone()))?;
        }
        thread.change_answer(id, Answer { posted_at: answer.posted_at, deletion: Some(deletion), ..Answer::default() });
        Ok(Ok(Edit { merged: Merged::Value, rewrote_text: true, ..Edit::default() }))
    }

    /// Scores every text again after the model was replaced.
    pub(super) fn rescore_if_void(&mut self, thread: &mut Thread) -> Result<()> {
        if thread.summary.era == self.scorer.era || thread.summary.phase() == Phase::Stub {
            return Ok(());
        }
        thread.summary.era = self.scorer.era;
        if let Some(asked) = &mut thread.summary.asked {
            let question: Question = self.parts.load(&thread.id, Part::Question)?;
            asked.reading = question.post().read(self.scorer.model, self.settings, self.features);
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

    fn read_answer(&mut self, text: &AnswerText) -> Written {
        let body = text.plain_body();
        let features = self.features.read_answer(&body.text);
        Written {
            score: (!features.is_empty()).then(|| self.scorer.model.score_answer(features)),
            sourced: signals::cites_source(&body, text.sources.items(), &self.settings.signals),
        }
    }
}

impl Thread {
    /// The newer of a deletion and a restoration wins, and on a tie the deletion.
    fn set_deleted(&mut self, is_deleted: bool, times: Times) -> Merged {
        let summary = &mut self.summary;
        let merged = summary.deleted.merge(times.after(summary.deleted.changed_at()), Some(is_deleted));
        match (summary.deleted.value(), summary.life) {
            (true, _) => summary.life = Life::Deleted,
            (false, Life::Deleted) => summary.life = Life::Active,
            (false, _) => {}
        }
        merged
    }
}

/// An empty text where there was none changes no wording.
fn merge_text(field: &mut Field<String>, at: Time, text: Option<String>) -> Merged {
    let was_empty = field.text().is_empty();
    let merged = field.merge(at, text);
    if was_empty && field.text().is_empty() { merged.min(Merged::TimeOnly) } else { merged }
}

/// Fields that arrive apart could add up to a record that Kafka refuses, which would stop the stream.
fn is_too_large(text: &impl Serialize) -> Result<bool> {
    const TIMES_AND_NAMES_BYTES: usize = 1024;
    Ok(serde_json::to_vec(text)?.len() > MAX_EVENT_BYTES + TIMES_AND_NAMES_BYTES)
}

fn too_large(what: &str) -> Refusal {
    Cause::TooLarge.because(format!("with this edit the {what} would exceed {MAX_EVENT_BYTES} bytes"))
}
