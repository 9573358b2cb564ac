//! A labelled thread, read once.

use std::slice;

use super::Options;
use crate::model::regression::Point;
use crate::model::signals::Tally;
use crate::model::text::Features;
use crate::model::thread::WholeThread;

pub const FOLDS: usize = 5;

/// Labels from a separate file mostly come from a model, so a thread's own say more about how sure to be.
const JOINED_LABEL_WEIGHT: f64 = 0.25;

pub struct Case {
    question: Features,
    answers: Vec<Features>,
    pub tally: Tally,
    /// The probability of subjective.
    pub target: f32,
    /// It follows from the question's text, so that copies of a question cannot vouch for each other.
    pub fold: usize,
    weight: f64,
}

impl Case {
    pub fn read(thread: &WholeThread, options: &Options, features: &mut Features) -> Option<Self> {
        let target = options.labels.target(thread)?;
        let mut answers = Vec::new();
        let tally = thread.tally(&options.signals, |body| answers.push(features.read_answer(&body.text).to_kept()));
        answers.retain(|answer| !answer.is_empty());
        let question = features.read_question(&thread.plain_title(), &thread.plain_body().text).to_kept();
        let weight = if thread.label.is_some() { 1.0 } else { JOINED_LABEL_WEIGHT };
        Some(Self { answers, tally, weight, ..Self::of_question(question, target) })
    }

    pub fn of_question(question: Features, target: f32) -> Self {
        let fold = (question.digest() % FOLDS as u64) as usize;
        Self { question, answers: Vec::new(), tally: Tally::default(), target, fold, weight: 1.0 }
    }

    pub fn question(&self) -> &[Features] {
        slice::from_ref(&self.question)
    }

    pub fn answers(&self) -> &[Features] {
        &self.answers
    }

    /// This thread as a calibration or the fusion sees it.
    pub fn point<const N: usize>(&self, offset: f64, inputs: [f64; N]) -> Point<N> {
        Point { offset, inputs, target: self.target.into(), weight: self.weight }
    }
}
