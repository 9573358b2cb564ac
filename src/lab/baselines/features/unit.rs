//! The 2008 paper's units: which text of a thread a classifier reads.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use crate::model::signals::Ballot;
use crate::model::thread::{Answer, WholeThread};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, strum::Display)]
#[value(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Unit {
    /// The title and the body
    Question,
    /// The best answer
    BestAns,
    /// Every answer
    AllAns,
    /// The question and the best answer
    QBestans,
    /// The question and every answer
    QAllans,
}

impl Unit {
    pub fn has_question(self) -> bool {
        !matches!(self, Self::BestAns | Self::AllAns)
    }

    /// The same unit without the question.
    pub fn answer_part(self) -> Option<Self> {
        match self {
            Self::Question => None,
            Self::BestAns | Self::QBestans => Some(Self::BestAns),
            Self::AllAns | Self::QAllans => Some(Self::AllAns),
        }
    }

    pub fn answers(self, thread: &WholeThread) -> &[Answer] {
        match self.answer_part() {
            Some(Self::BestAns) => best(&thread.answers).map(std::slice::from_ref).unwrap_or_default(),
            Some(_) => &thread.answers,
            None => &[],
        }
    }
}

/// The accepted answer, else the most liked, else the earliest.
fn best(answers: &[Answer]) -> Option<&Answer> {
    answers
        .iter()
        .min_by_key(|answer| (!answer.accepted, Reverse(answer.score.map_or(0, Ballot::total)), answer.created_at))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_answer_is_accepted_or_most_liked_or_first() {
        let answer = |body: &str, score, accepted| Answer { body: body.into(), score, accepted, ..Answer::default() };
        let mut answers = vec![answer("first", Some(-1), false), answer("second", None, false)];
        assert_eq!(best(&answers).unwrap().body, "first");
        answers.push(answer("liked", Some(3), false));
        assert_eq!(best(&answers).unwrap().body, "liked");
        answers.push(answer("accepted", Some(1), true));
        assert_eq!(best(&answers).unwrap().body, "accepted");
    }
}
