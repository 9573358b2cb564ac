//! The steps that one thread went through, each with its time.

use std::mem::{replace, take};
use std::time::Duration;

use super::{PastAnswer, PastThread};
use crate::contract::{
    AnswerChange, Change, Deletion, Event, LabelOrigin, Labelling, Orientation, QuestionChange, Resolution, Time,
};

pub const TICK: Duration = Duration::from_millis(1);

/// An answer is named by its place in the thread.
#[derive(Clone, Copy)]
enum Step {
    Ask,
    Answer(usize),
    Likes(usize, i64),
    Votes(usize),
    DeleteAnswer(usize),
    Label(Orientation),
    Resolve,
    Delete,
}

/// `wanted`, or else the first time after `previous`. On a tie the larger value wins, which would lose a down vote.
fn after(previous: Time, wanted: Time) -> Time {
    wanted.max(previous + TICK)
}

impl PastThread {
    pub fn into_events(mut self) -> Vec<Event> {
        let steps = self.steps().into_iter();
        let (question_id, community) = (self.id.clone(), self.community.clone());
        let event = |(at, step)| Event {
            change: self.change(step, at),
            question_id: question_id.clone(),
            community: community.clone(),
            occurred_at: Some(at),
        };
        steps.map(event).collect()
    }

    fn steps(&mut self) -> Vec<(Time, Step)> {
        let mut steps = vec![(self.asked_at, Step::Ask)];
        self.answers.sort_by_key(|answer| answer.posted_at);
        let mut last_post = self.asked_at;
        for answer in &mut self.answers {
            last_post = after(last_post, answer.posted_at);
            answer.posted_at = last_post;
        }
        for (index, answer) in self.answers.iter_mut().enumerate() {
            answer.add_steps(index, last_post, &mut steps);
        }
        let mut end = steps.iter().fold(last_post, |end, (at, _)| end.max(*at));
        for step in self.label.map(Step::Label).into_iter().chain([Step::Resolve]) {
            end = end + TICK;
            steps.push((end, step));
        }
        steps.extend(self.deleted_at.map(|at| (after(end, at), Step::Delete)));
        steps
    }

    fn change(&mut self, step: Step, at: Time) -> Change {
        match step {
            Step::Ask => Change::Question(QuestionChange { created_at: Some(Some(at)), ..take(&mut self.question) }),
            Step::Answer(index) => {
                let answer = &mut self.answers[index];
                let unchanged = answer.unchanged();
                let post = replace(&mut answer.post, unchanged);
                Change::Answer(AnswerChange { likes: answer.score.map(|_| 0), ..post })
            }
            Step::Likes(index, total) => {
                Change::Answer(AnswerChange { likes: Some(total), ..self.answers[index].unchanged() })
            }
            Step::Votes(index) => {
                Change::Answer(AnswerChange { votes: self.answers[index].votes, ..self.answers[index].unchanged() })
            }
            Step::DeleteAnswer(index) => {
                Change::Deleted(Deletion { answer_id: Some(self.answers[index].post.answer_id.clone()) })
            }
            Step::Label(orientation) => Change::Label(Labelling::new(orientation, LabelOrigin::Moderator, None)),
            Step::Resolve => {
                let stands = |id: &_| {
                    self.answers.iter().any(|answer| answer.post.answer_id == *id && answer.deleted_at.is_none())
                };
                Change::Resolved(Resolution { best_answer_id: self.accepted.clone().filter(stands).map(Some) })
            }
            Step::Delete => Change::Deleted(Deletion::default()),
        }
    }
}

impl PastAnswer {
    fn unchanged(&self) -> AnswerChange {
        AnswerChange::new(self.post.answer_id.clone())
    }

    fn add_steps(&mut self, index: usize, last_post: Time, steps: &mut Vec<(Time, Step)>) {
        let (mut at, mut total) = (self.posted_at, 0);
        steps.push((at, Step::Answer(index)));
        let mut votes = take(&mut self.likes);
        // A vote that is dated after the deletion must not bring the answer back.
        votes.retain(|(at, _)| self.deleted_at.is_none_or(|deleted_at| *at < deleted_at));
        votes.sort_unstable();
        for together in votes.chunk_by(|a, b| a.0 == b.0) {
            let change: i64 = together.iter().map(|(_, change)| change).sum();
            if change != 0 {
                (at, total) = (after(at, together[0].0), total + change);
                steps.push((at, Step::Likes(index, total)));
            }
        }
        steps.extend(self.votes.map(|_| (last_post + TICK, Step::Votes(index))));
        match (self.deleted_at, self.score) {
            (Some(deleted_at), _) => steps.push((after(at, deleted_at), Step::DeleteAnswer(index))),
            // Likes that no vote dates come last, so that a replay does not know them early.
            (None, Some(score)) if score != total => steps.push((at.max(last_post) + TICK, Step::Likes(index, score))),
            (None, _) => {}
        }
    }
}
