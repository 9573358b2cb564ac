//! Combines the views that a thread has into one probability.

use serde::{Deserialize, Serialize};

use super::{Evidence, TextScore, Verdict, logit, rounded, sigmoid};
use crate::contract::{Signal, Views};
use crate::settings::SignalSettings;

/// A correction to the question's log-odds, so a thread with nothing else keeps the question's own probability.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fusion {
    /// Where there are answers: a constant, and weights on the question's and the answers' log-odds.
    pub answered: [f32; 3],
    /// By signal, and by what it says.
    pub signals: [[f32; 2]; Signal::ALL.len()],
}

/// An assessor has read the same question with a stronger model, so it mostly replaces the question view.
const ASSESSMENT_SHARE: f64 = 0.8;

impl Fusion {
    pub(super) fn judge(&self, evidence: &Evidence, settings: &SignalSettings) -> Verdict {
        let log_odds = |score: TextScore| f64::from(score.base + score.learned);
        let signals = evidence.tally.signals(settings);
        let own = log_odds(evidence.question);
        let assessment = evidence.assessment.map(f64::from);
        let question = assessment.map_or(own, |p| own + ASSESSMENT_SHARE * (logit(p) - own));
        let answers = evidence.answers.map(log_odds);
        let [constant, by_question, by_answers] = self.answered.map(f64::from);
        let answered = answers.map_or(0.0, |answers| constant + by_question * question + by_answers * answers);
        let weights = signals.fired().map(|(signal, says)| f64::from(self.signals[signal as usize][says as usize]));
        let social = weights.reduce(|sum, weight| sum + weight);
        let probability = |log_odds| rounded(sigmoid(log_odds));
        Verdict {
            p_subjective: probability(question + answered + social.unwrap_or(0.0)),
            views: Views {
                question: Some(probability(own)),
                answers: answers.map(probability),
                signals: social.map(probability),
                assessment: assessment.map(rounded),
            },
            signals,
        }
    }
}
