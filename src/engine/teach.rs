//! Keeps a thread's one lesson in step with the thread.
//!
//! A retraction must repeat the features that were taught. They follow from the texts, so they are not stored: the
//! summary names the answers that were used, and a text is read one last time before it changes.

use anyhow::Result;

use super::labels::Label;
use super::parts::Part;
use super::state::{self, AnswerText, Markup, Question};
use super::{Engine, Output, Thread};
use crate::contract::Signals;
use crate::engine::routing::Basis;
use crate::model::learning::{Bag, Lesson, LessonSettings, Taught, Update};
use crate::model::text::{Bucket, Features, Plain};

const ANSWERS_IN_LESSON: usize = 3;

/// One more answer says nothing new about a thread this busy.
const MANY_ANSWERS: u32 = 64;

/// What a lesson depends on, besides text. While this holds, a like does not replace the lesson.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct LessonKey {
    label: Option<Label>,
    assessment: Option<f32>,
    answers: u32,
    signals: Signals,
}

/// What a thread in memory knows about its lesson.
#[derive(Debug, Default)]
pub(super) struct LessonCache {
    pub is_stale: bool,
    /// The lesson's features, once the texts no longer give them.
    taught: Option<Taught>,
    /// The features of the first texts that were read. In a backlog they are soon needed again.
    features: Vec<(Part, Vec<Bucket>)>,
}

impl LessonCache {
    pub fn keep(&mut self, part: Part, features: &Features) {
        if self.features.len() <= ANSWERS_IN_LESSON && self.of(&part).is_none() {
            self.features.push((part, features.first(Bag::MAX_FEATURES)));
        }
    }

    pub fn size_bytes(&self) -> usize {
        self.features.iter().map(|(_, buckets)| size_of_val(buckets.as_slice())).sum()
    }

    fn of(&self, part: &Part) -> Option<&[Bucket]> {
        self.features.iter().find(|(kept, _)| kept == part).map(|(_, buckets)| buckets.as_slice())
    }
}

impl Engine<'_> {
    /// Nothing unless the thread has something to teach.
    pub(super) fn lesson_key(&self, thread: &Thread) -> Option<LessonKey> {
        let label = thread.summary.taught_label();
        let is_ripe = thread.summary.is_settled() || label.is_some();
        let grounds = (is_ripe && thread.summary.asked?.has_text).then(|| thread.grounds())??;
        if thread.label().is_none() && grounds.basis() == Basis::NoQuestion {
            return None;
        }
        let evidence = grounds.evidence();
        Some(LessonKey {
            label,
            assessment: evidence.assessment,
            answers: evidence.tally.answers.min(MANY_ANSWERS),
            signals: evidence.tally.signals(&self.settings.signals),
        })
    }

    /// Must come before a text is changed or removed.
    pub(super) fn outdate_text(&mut self, thread: &mut Thread, part: &Part) -> Result<()> {
        let is_taught = |taught: &state::Taught| !matches!(part, Part::AnswerText(id) if !taught.answers.contains(id));
        if thread.summary.taught.as_ref().is_some_and(is_taught) {
            (thread.lesson_cache.taught, thread.lesson_cache.is_stale) = (self.take_taught(thread)?, true);
        }
        thread.lesson_cache.features.retain(|(kept, _)| kept != part);
        Ok(())
    }

    /// Teaches, replaces or retracts the lesson if the thread has changed. One call covers any number of events.
    pub fn teach(&mut self, thread: &mut Thread) -> Result<()> {
        self.report_audits(thread);
        if std::mem::take(&mut thread.lesson_cache.is_stale) {
            let (old, new) = (self.take_taught(thread)?, self.lesson(thread)?);
            self.outputs.extend(Update::new(old, new).map(|update| Output::Lesson(Box::new(update))));
        }
        Ok(())
    }

    /// Also notes in the summary what it was made from.
    fn lesson(&mut self, thread: &mut Thread) -> Result<Option<Lesson>> {
        let ripe = self
            .lesson_key(thread)
            .and(thread.grounds())
            .map(|grounds| grounds.evidence())
            .zip(thread.summary.published);
        thread.summary.taught = ripe
            .map(|_| state::Taught { answers: thread.ranking.earliest(ANSWERS_IN_LESSON), markup: Markup::Version2 });
        let (label, origin) = thread.summary.taught_label().map(|label| (label.orientation, label.origin)).unzip();
        let is_assessed = ripe.is_some_and(|(evidence, _)| evidence.assessment.is_some());
        let embedding = if is_assessed { self.embedding(thread)? } else { None };
        let section = thread.summary.asked.map(|asked| asked.section).unwrap_or_default();
        let settings = Some(LessonSettings::new(self.settings, thread.id.community()));
        Ok(self.read_lesson(thread)?.zip(ripe).map(|(Taught { thread, question, answers }, (evidence, published))| {
            Lesson {
                thread,
                question,
                answers,
                evidence,
                label,
                origin: origin.unwrap_or_default(),
                first_p: published.first_p,
                embedding,
                settings,
                section,
            }
        }))
    }

    fn take_taught(&mut self, thread: &mut Thread) -> Result<Option<Taught>> {
        thread.lesson_cache.taught.take().map_or_else(|| self.read_lesson(thread), |taught| Ok(Some(taught)))
    }

    /// The features that the texts named in the summary have now.
    fn read_lesson(&mut self, thread: &mut Thread) -> Result<Option<Taught>> {
        let Some(state::Taught { answers, markup }) = &thread.summary.taught else { return Ok(None) };
        let is_written = |id: &&_| thread.answers.get(*id).is_some_and(|answer| answer.written.is_some());
        let (answers, markup) =
            (Vec::from_iter(answers.iter().filter(is_written).cloned().map(Part::AnswerText)), *markup);
        let (question, answers) = (self.bag(thread, [Part::Question], markup)?, self.bag(thread, answers, markup)?);
        Ok(Some(Taught { thread: thread.id.clone(), question, answers }))
    }

    fn bag(&mut self, thread: &mut Thread, texts: impl IntoIterator<Item = Part>, markup: Markup) -> Result<Bag> {
        let (mut buckets, is_present) = (Vec::with_capacity(Bag::MAX_FEATURES), markup == Markup::Version2);
        for part in texts {
            let room = Bag::MAX_FEATURES - buckets.len();
            match thread.lesson_cache.of(&part).filter(|_| is_present) {
                _ if room == 0 => break,
                Some(kept) => buckets.extend_from_slice(&kept[..room.min(kept.len())]),
                None => {
                    buckets.extend(self.read_again(thread, &part, markup)?.first(room));
                    if is_present {
                        thread.lesson_cache.keep(part, self.features);
                    }
                }
            }
        }
        Ok(Bag::new(buckets))
    }

    fn read_again(&mut self, thread: &Thread, part: &Part, markup: Markup) -> Result<&Features> {
        let plain = |body, format| match markup {
            Markup::Version1 => Plain::as_version_1(body, format).text,
            Markup::Version2 => Plain::new(body, format).text,
        };
        let (question, answer): (Question, AnswerText);
        if *part != Part::Question {
            answer = self.parts.load(&thread.id, part.clone())?;
            return Ok(self.features.read_answer(&plain(answer.body.text(), answer.body_format.value())));
        }
        question = self.parts.load(&thread.id, Part::Question)?;
        let (title, format) = (question.title.text(), question.body_format.value());
        let title = if markup == Markup::Version1 { title.into() } else { Plain::title(title, format) };
        Ok(self.features.read_question(&title, &plain(question.body.text(), format)))
    }
}
