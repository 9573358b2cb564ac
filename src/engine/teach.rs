//! Keeps a thread's one lesson in step with the thread.

use anyhow::Result;

use super::parts::{Part, Phase, Question};
use super::{Engine, Output, Thread};
use crate::contract::{Orientation, Signals};
use crate::learning::{Bag, Lesson, Update};

const ANSWERS_IN_LESSON: usize = 3;

/// One more answer says nothing new about a thread this busy.
const MANY_ANSWERS: u32 = 64;

/// What a lesson depends on, besides text. While this holds, a like does not replace the lesson.
#[derive(PartialEq)]
pub(super) struct Gist {
    label: Option<Orientation>,
    assessment: Option<f32>,
    answers: u32,
    signals: Signals,
}

impl Engine<'_> {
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
        if !std::mem::take(&mut thread.lesson_is_stale) {
            return Ok(());
        }
        let old = thread.summary.has_lesson.then(|| self.parts.load(&thread.id, Part::Lesson)).transpose()?;
        let new = self.lesson(thread)?;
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

    fn lesson(&mut self, thread: &Thread) -> Result<Option<Lesson>> {
        let (Some(_), Some(evidence), Some(published)) =
            (self.gist(thread), thread.evidence(), thread.summary.published)
        else {
            return Ok(None);
        };
        let question: Question = self.parts.load(&thread.id, Part::Question)?;
        let features = self.features.read_question(question.title.text(), &question.plain_body().text);
        let question = Bag::new(features.buckets().collect());
        let mut answers = Vec::new();
        for id in thread.standings.earliest(ANSWERS_IN_LESSON) {
            let text = self.answer_text(thread, id, &thread.answers[id])?;
            answers.extend(self.features.read_answer(&text.plain_body().text).buckets());
        }
        let (thread, label) = (thread.id.clone(), thread.label());
        Ok(Some(Lesson { thread, question, answers: Bag::new(answers), evidence, label, first_p: published.first_p }))
    }
}
