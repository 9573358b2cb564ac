//! A thread read straight from the changelog, for the commands that look at one without changing it.

use anyhow::Result;
use foldhash::HashMap;

use super::Thread;
use super::parts::{Part, decode};
use super::state::{AnswerText, Question};
use crate::contract::{BodyFormat, Id, LabelOrigin, Orientation};
use crate::engine::routing::Grounds;
use crate::model::text::Plain;
use crate::model::thread;

/// The latest value of each part of one thread.
#[derive(Default)]
pub struct StoredThread(HashMap<Part, Vec<u8>>);

/// A thread that still has its text.
pub struct Inspected {
    /// With its label, and with the answers that count as evidence. All of its text is plain.
    pub thread: thread::WholeThread,
    /// What its last decision was made from.
    pub grounds: Grounds,
    /// A person's label, or else a teacher's.
    pub label: Option<(Orientation, LabelOrigin)>,
}

impl StoredThread {
    /// Applies a changelog record.
    pub fn set(&mut self, part: Part, value: Option<&[u8]>) {
        match value {
            Some(value) => self.0.insert(part, value.into()),
            None => self.0.remove(&part),
        };
    }

    /// Nothing if it has no question, or has been deleted or has expired.
    pub fn inspect(&self, id: &Id) -> Result<Option<Inspected>> {
        let mut state = Thread::new(id.clone());
        for (part, value) in self.0.iter().filter(|(part, _)| !part.is_large()) {
            state.load(part.clone(), value)?;
        }
        let Some((question, grounds)) = self.0.get(&Part::Question).zip(state.grounds()) else { return Ok(None) };
        let question: Question = decode(question)?;
        let mut answers = Vec::new();
        for id in state.ranking.earliest(state.answers.len()) {
            let Some(text) = self.0.get(&Part::AnswerText(id.clone())) else { continue };
            let body = decode::<AnswerText>(text)?.plain_body().text.into_owned();
            answers.push(thread::Answer { id: Some(id), body, ..thread::Answer::default() });
        }
        let post = question.post(id.community());
        let (community, question_id) = id.split();
        let thread = thread::WholeThread {
            id: Some(question_id),
            community,
            title: Plain::title(post.title, post.body_format).into(),
            body: Plain::new(post.body, post.body_format).text.into(),
            body_format: BodyFormat::Plain,
            category: post.category.into(),
            tags: post.tags.into(),
            poll: post.poll,
            label: state.label(),
            answers,
            ..thread::WholeThread::default()
        };
        let label = state.summary.taught_label().map(|label| (label.orientation, label.origin));
        Ok(Some(Inspected { thread, grounds, label }))
    }
}
