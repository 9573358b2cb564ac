//! Keeps a thread's one lesson in step with the thread.

use anyhow::Result;

use super::merge::Edit;
use super::parts::{Part, Phase, Question};
use super::{Engine, Output, Thread};
use crate::contract::{Orientation, Signals};
use crate::learning::{Bag, Lesson, Update};
use crate::text::{Bucket, Features, Zone};

const ANSWERS_IN_LESSON: usize = 3;

/// One more answer says nothing new about a thread this busy.
const MANY_ANSWERS: u32 = 64;

/// What a lesson depends on, besides text. While this holds, a like does not replace the lesson.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Gist {
    label: Option<Orientation>,
    assessment: Option<f32>,
    answers: u32,
    signals: Signals,
}

/// A lesson that is out of date, and which of its texts must be read again.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Stale {
    question: bool,
    answers: bool,
}

impl Engine<'_> {
    /// Notes whether a change has outdated the lesson.
    pub(super) fn outdate_lesson(&self, thread: &mut Thread, before: Option<Gist>, edit: &Edit) {
        let after = self.gist(thread);
        if before != after || (edit.rewrote_text && after.is_some()) {
            let same_answers = before.zip(after).is_some_and(|(before, after)| before.answers == after.answers);
            let stale = thread.stale.get_or_insert_default();
            stale.question |= before.is_none() || edit.question.is_some();
            stale.answers |= !same_answers || edit.rewrote_text;
        }
    }

    /// Nothing unless the thread has something to teach.
    pub(super) fn gist(&self, thread: &Thread) -> Option<Gist> {
        let is_ripe = thread.summary.phase() == Phase::Settled || thread.label().is_some();
        let evidence = (is_ripe && thread.summary.asked?.has_text).then(|| thread.evidence())??;
        Some(Gist {
            label: thread.label(),
            assessment: evidence.assessment,
            answers: evidence.tally.answers.min(MANY_ANSWERS),
            signals: evidence.tally.signals(&self.settings.signals),
        })
    }

    /// Teaches, replaces or retracts the lesson if the thread has changed. One call covers any number of events.
    pub fn teach(&mut self, thread: &mut Thread) -> Result<()> {
        let Some(stale) = thread.stale.take() else { return Ok(()) };
        let old = thread.summary.has_lesson.then(|| self.parts.load(&thread.id, Part::Lesson)).transpose()?;
        let new = self.lesson(thread, old.as_ref(), stale)?;
        if old == new {
            return Ok(());
        }
        match &new {
            Some(lesson) => self.parts.save(&thread.id, Part::Lesson, lesson)?,
            None => self.parts.remove(&thread.id, Part::Lesson)?,
        }
        thread.summary.has_lesson = new.is_some();
        self.outputs.extend(Update::new(old, new).map(|update| Output::Lesson(Box::new(update))));
        Ok(())
    }

    fn lesson(&mut self, thread: &Thread, old: Option<&Lesson>, stale: Stale) -> Result<Option<Lesson>> {
        let (Some(_), Some(evidence), Some(published)) =
            (self.gist(thread), thread.evidence(), thread.summary.published)
        else {
            return Ok(None);
        };
        let question = match old {
            Some(old) if !stale.question => old.question.clone(),
            _ => self.question_bag(thread)?,
        };
        let answers = match old {
            Some(old) if !stale.answers => old.answers.clone(),
            _ => self.answers_bag(thread)?,
        };
        let (thread, label) = (thread.id.clone(), thread.label());
        Ok(Some(Lesson { thread, question, answers, evidence, label, first_p: published.first_p }))
    }

    fn question_bag(&mut self, thread: &Thread) -> Result<Bag> {
        let question: Question = self.parts.load(&thread.id, Part::Question)?;
        let mut buckets = Vec::new();
        collect(self.features.read_question(question.title.text(), &question.plain_body().text), &mut buckets);
        Ok(Bag::new(buckets))
    }

    fn answers_bag(&mut self, thread: &Thread) -> Result<Bag> {
        let mut buckets = Vec::new();
        for id in thread.standings.earliest(ANSWERS_IN_LESSON) {
            let text = self.answer_text(thread, id, &thread.answers[id])?;
            collect(self.features.read_answer(&text.plain_body().text), &mut buckets);
        }
        Ok(Bag::new(buckets))
    }
}

fn collect(features: &Features, buckets: &mut Vec<Bucket>) {
    Zone::ALL.into_iter().for_each(|zone| buckets.extend_from_slice(features.zone(zone)));
}
