//! The pure core. An event, a thread, a model and the time go in; decisions, lessons and changed parts come out.

mod answers;
mod assessments;
mod decide;
mod deletions;
mod dispatch;
mod field;
mod inspect;
mod labels;
mod lifecycle;
mod merge;
mod parts;
pub mod routing;
mod state;
mod status;
mod teach;
mod thread;
mod times;
mod version_1;

pub use inspect::{Inspected, StoredThread};
pub use parts::{Key, Part, Parts};
pub use state::Phase;
pub use status::{ThreadStatus, stored_question};
pub use thread::Thread;

use anyhow::Result;

use crate::contract::{Change, Decision, Event, Judge, Refusal, Time, Wait, Withdrawal, Work};
use crate::model::Model;
use crate::model::learning::{Audit, Update};
use crate::model::text::Features;
use crate::settings::Settings;
use field::Merged;
use times::Times;

/// One thread's turn with the model.
pub struct Engine<'a> {
    pub settings: &'a Settings,
    pub scorer: Scorer<'a>,
    pub now: Time,
    /// Whether an uncertain question's route record should wait for its second opinion.
    pub waits: bool,
    pub features: &'a mut Features,
    pub parts: &'a mut dyn Parts,
    pub outputs: &'a mut Vec<Output>,
}

/// A model, and how to tell it from others.
#[derive(Clone, Copy)]
pub struct Scorer<'a> {
    pub model: &'a Model,
    /// What decisions call it.
    pub name: &'a str,
    /// Changes when the model is replaced, which voids the scores that threads have kept.
    pub era: u64,
}

#[derive(Debug)]
pub enum Output {
    Decision(Decision),
    Route(Box<Work>),
    Withdrawal(Withdrawal),
    Review(Box<Work>),
    /// A request for a second opinion that nobody is waiting for.
    HistoryReview(Box<Work>),
    Wait(Wait),
    Lesson(Box<Update>),
    Audit(Audit),
}

#[derive(Debug)]
pub enum Outcome {
    Applied,
    /// A repeat, older than what is known, or too late to matter.
    Unchanged,
    Refused(Refusal),
}

impl Engine<'_> {
    pub fn apply(&mut self, thread: &mut Thread, event: Event, published_at: Time) -> Result<Outcome> {
        let times = Times::new(event.occurred_at, published_at, self.now);
        self.rescore_if_void(thread)?;
        let before = self.before(thread);
        let is_teachers = matches!(&event.change, Change::Label(label) if label.origin.judge() == Judge::Teacher);
        let edit = match self.merge(thread, event.change, times)? {
            Ok(edit) => edit,
            Err(refusal) => return Ok(Outcome::Refused(refusal)),
        };
        if edit.merged < Merged::Value {
            return Ok(Outcome::Unchanged);
        }
        // A teacher's label is no sign of life on the platform.
        if !(is_teachers && thread.summary.is_settled()) {
            thread.wake(self.now);
        }
        self.conclude(thread, before, edit, times.occurred)?;
        Ok(Outcome::Applied)
    }
}
