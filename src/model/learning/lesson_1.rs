//! A lesson as version 1 of the lesson log laid it out.

use serde::Deserialize;

use super::lesson::{self, Bag, Taught};
use crate::contract::{Id, LabelOrigin, Orientation};
use crate::model::Evidence;

#[derive(Deserialize)]
pub enum Update {
    Teach(Lesson),
    Replace { question: Option<Bag>, answers: Option<Bag>, new: Lesson },
    Retract(Taught),
}

#[derive(Deserialize)]
pub struct Lesson {
    thread: Id,
    question: Bag,
    answers: Bag,
    evidence: Evidence,
    label: Option<Orientation>,
    first_p: f32,
}

impl From<Lesson> for lesson::Lesson {
    fn from(Lesson { thread, question, answers, evidence, label, first_p }: Lesson) -> Self {
        let origin = LabelOrigin::Moderator;
        Self {
            thread,
            question,
            answers,
            evidence,
            label,
            origin,
            first_p,
            embedding: None,
            settings: None,
            section: Default::default(),
        }
    }
}

impl From<Update> for lesson::Update {
    fn from(old: Update) -> Self {
        Self(match old {
            Update::Teach(new) => lesson::Action::Teach(new.into()),
            Update::Replace { question, answers, new } => {
                lesson::Action::Replace { question, answers, new: new.into() }
            }
            Update::Retract(old) => lesson::Action::Retract(old),
        })
    }
}
