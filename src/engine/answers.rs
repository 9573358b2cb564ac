//! Merges the events of one answer, and scores its text.

use anyhow::Result;

use super::field::{Merged, earliest};
use super::merge::{Edit, Merge, is_too_large, too_large};
use super::parts::Part;
use super::state::{Answer, AnswerText, Erasure, Written};
use super::times::{Dating, Times};
use super::{Engine, Thread};
use crate::contract::{AnswerChange, Cause, Id, Refusal, Time};
use crate::model::is_chatter;
use crate::model::signals::{self, Ballot};

impl Engine<'_> {
    pub(super) fn merge_answer(&mut self, thread: &mut Thread, change: AnswerChange, times: Times) -> Merge {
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
                .max(answer.likes.merge(times, likes.map(Ballot::total)))
                .max(answer.votes.merge(times, votes.map(Ballot::total)))
                .max(answer.automated.merge(times, automated));
            if body.is_some() || body_format.is_some() || sources.is_some() {
                let mut text = self.answer_text(thread, &id, &answer)?;
                let merged = (text.body.merge(times, body))
                    .max(text.body_format.merge(times, body_format))
                    .max(text.sources.merge(times, sources));
                if answer.written.is_some() && merged == Merged::Value && is_too_large(&text)? {
                    return Ok(Err(too_large("answer")));
                }
                let part = Part::AnswerText(id.clone());
                if merged == Merged::Value {
                    self.outdate_text(thread, &part)?;
                    answer.written = Some(self.read_answer(&thread.id, &text));
                    thread.lesson_cache.keep(part.clone(), self.features);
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
    pub(super) fn delete_answer(&mut self, thread: &mut Thread, id: Id, times: Times) -> Merge {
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

    fn answer(&self, thread: &Thread, id: &Id) -> Result<Answer, Refusal> {
        let limit = self.settings.threads.max_answers;
        match thread.answers.get(id) {
            Some(answer) => Ok(answer.clone()),
            None if thread.answers.len() < limit => Ok(Answer::default()),
            None => Err(Cause::TooManyAnswers.because(format!("the thread has threads.max_answers ({limit}) already"))),
        }
    }

    pub(super) fn answer_text(&mut self, thread: &Thread, id: &Id, answer: &Answer) -> Result<AnswerText> {
        match answer.written {
            Some(_) => self.parts.load(&thread.id, Part::AnswerText(id.clone())),
            None => Ok(AnswerText::default()),
        }
    }

    pub(super) fn read_answer(&mut self, thread: &Id, text: &AnswerText) -> Written {
        let body = text.plain_body();
        let features = self.features.read_answer(&body.text);
        Written {
            score: (!features.is_empty()).then(|| self.scorer.model.of(thread.community()).score_answer(features)),
            is_chatter: is_chatter(&body.text),
            sourced: signals::cites_source(&body, text.sources.items(), &self.settings.signals),
        }
    }
}
