//! Everything that is known about a thread, reduced to a few numbers.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{LocalModel, Model, is_chatter};
use crate::contract::{CommunityKey, Id};
use crate::model::signals::{self, Ballot, Ranking, Tally};
use crate::model::text::{Features, Plain};
use crate::model::thread::WholeThread;
use crate::settings::SignalSettings;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub question: TextScore,
    /// The mean over the answers that have text, chatter aside.
    pub answers: Option<TextScore>,
    pub tally: Tally,
    /// Another model's probability of subjective.
    pub assessment: Option<f32>,
    /// The log-odds that the community's heads add to the assessment. Lessons carry the embedding instead.
    #[serde(skip)]
    pub correction: f32,
}

/// Log-odds of subjective for one text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TextScore {
    pub base: f32,
    /// The score of the community's counts. [`Fusion::blend`](super::Fusion::blend) decides how much of it is added.
    pub learned: f32,
}

impl TextScore {
    /// Rounds to a grid on which sums are exact, and so the same in any order.
    pub fn new(base: f32, learned: f32) -> Self {
        let snap = |log_odds: f32| (log_odds.clamp(-30.0, 30.0) * 4096.0).round() / 4096.0;
        Self { base: snap(base), learned: snap(learned) }
    }

    pub fn log_odds(self) -> f64 {
        f64::from(self.base + self.learned)
    }
}

/// A running mean of the answers' scores.
#[derive(Clone, Copy, Debug, Default)]
pub struct AnswerScores {
    base: f64,
    learned: f64,
    count: f64,
}

impl AnswerScores {
    pub fn add(&mut self, score: TextScore) {
        self.shift(score, 1.0);
    }

    pub fn remove(&mut self, score: TextScore) {
        self.shift(score, -1.0);
    }

    pub fn mean(&self) -> Option<TextScore> {
        let mean = |sum: f64| (sum / self.count) as f32;
        (self.count > 0.0).then(|| TextScore { base: mean(self.base), learned: mean(self.learned) })
    }

    fn shift(&mut self, score: TextScore, sign: f64) {
        self.base += sign * f64::from(score.base);
        self.learned += sign * f64::from(score.learned);
        self.count += sign;
    }
}

impl LocalModel<'_> {
    /// The mean score of a thread's answers, what the community did with them, and how many of them are chatter.
    pub fn score_answers(
        self,
        thread: &WholeThread,
        settings: &SignalSettings,
        features: &mut Features,
    ) -> (Option<TextScore>, Tally, u32) {
        let (mut scores, mut chatter) = (AnswerScores::default(), 0);
        let tally = thread.tally(settings, |body| {
            if is_chatter(&body.text) {
                chatter += 1;
            } else if !features.read_answer(&body.text).is_empty() {
                scores.add(self.score_answer(features));
            }
        });
        (scores.mean(), tally, chatter)
    }
}

impl Evidence {
    /// What a model makes of a thread by itself, with no screen, rules or second opinion.
    pub fn of_thread(thread: &WholeThread, model: &Model, settings: &SignalSettings, features: &mut Features) -> Self {
        let model = model.of(thread.community_key());
        let (answers, tally, chatter) = model.score_answers(thread, settings, features);
        let question = model.score_question(features.read_question(&thread.plain_title(), &thread.plain_body().text));
        Self { question, answers, tally: tally.without(chatter), ..Self::default() }
    }

    /// What was known at the moment of asking.
    pub fn question_alone(self) -> Self {
        Self { answers: None, tally: Tally { poll: self.tally.poll, ..Tally::default() }, ..self }
    }
}

impl<A: Default> WholeThread<A> {
    pub fn community_key(&self) -> CommunityKey {
        CommunityKey::of(self.community.as_ref())
    }

    fn is_poll(&self, settings: &SignalSettings) -> bool {
        self.poll || signals::is_poll(&self.category, &self.tags, settings)
    }
}

impl WholeThread {
    /// Also shows each answer's plain body to `read`, so that markup is removed only once.
    pub fn tally(&self, settings: &SignalSettings, mut read: impl FnMut(&Plain)) -> Tally {
        let (mut ranking, mut accepted) = (Ranking::default(), None);
        for (index, answer) in (0_u32..).zip(&self.answers) {
            let body = Plain::new(&answer.body, self.body_format);
            read(&body);
            let ballot = Ballot {
                likes: answer.score.map(Ballot::total),
                votes: answer.votes.map(Ballot::total),
                // Where times tie or are missing, the order in the file tells which came first.
                posted_at: answer.created_at.unwrap_or_default() + Duration::from_millis(index.into()),
                sourced: signals::cites_source(&body, &answer.sources, settings),
            };
            let id = Id::from(u64::from(index));
            ranking.set(&id, Some(ballot));
            accepted = accepted.or(answer.accepted.then_some(id));
        }
        ranking.tally(accepted.as_ref(), self.is_poll(settings))
    }
}
