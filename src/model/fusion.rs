//! Combines the views that a thread has into one probability.

use serde::{Deserialize, Serialize};

use super::{Evidence, TextScore, Verdict, logit, rounded, sigmoid};
use crate::contract::{Orientation, Signal, Signals, Views};
use crate::settings::SignalSettings;

/// An assessor has read the same question with a stronger model, so it mostly replaces the question view.
pub const ASSESSMENT_SHARE: f64 = 0.8;

/// The weights of answers and signals are trained beside the fast model. The assessor has already seen in the question
/// much of what they tell, so beside an assessment they count for this much.
const HINDSIGHT_BESIDE_ASSESSMENT: f64 = 0.5;

/// A correction to the question's log-odds, so a thread with nothing else keeps the question's own probability.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fusion {
    /// One for each of [`Inputs::values`].
    pub weights: [f32; Inputs::COUNT],
    pub question: Blend,
    pub answers: Blend,
}

/// How a view's base and counts make one log-odds. By default the base stands alone.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blend {
    pub base: f32,
    pub learned: f32,
    pub bias: f32,
}

impl Default for Blend {
    fn default() -> Self {
        Self { base: 1.0, learned: 0.0, bias: 0.0 }
    }
}

impl Blend {
    pub fn apply(self, score: TextScore) -> TextScore {
        TextScore { base: self.base * score.base, learned: self.learned * score.learned + self.bias }
    }
}

/// A thread's evidence as the numbers that the fusion weighs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Inputs {
    /// The question's log-odds, with any assessment and its correction mixed in.
    pub question: f64,
    /// Zero for whatever the thread lacks. The constants below name the places.
    pub values: [f64; Self::COUNT],
}

impl Inputs {
    /// One, where an answer has text.
    pub const ANSWERED: usize = 0;
    /// The question's log-odds again, where an answer has text: the two views overlap.
    pub const QUESTION: usize = 1;
    /// The answers' mean log-odds.
    pub const ANSWERS: usize = 2;
    /// The same times `1 - 1/n`, since the mean of many answers is surer than one.
    pub const MANY_ANSWERS: usize = 3;
    /// `1 - 1/n` for `n` answers.
    pub const CROWD: usize = 4;
    const SIGNALS: usize = 5;
    pub const COUNT: usize = Self::SIGNALS + 2 * Signal::ALL.len();

    /// The place that holds one when this signal says this.
    pub const fn signal(signal: Signal, says: Orientation) -> usize {
        Self::SIGNALS + 2 * signal as usize + says as usize
    }

    pub fn new(evidence: &Evidence, signals: &Signals) -> Self {
        let own = evidence.question.log_odds();
        let assessed = |p: f32| own + ASSESSMENT_SHARE * (logit(p.into()) - own) + f64::from(evidence.correction);
        let question = evidence.assessment.map_or(own, assessed);
        let share = if evidence.assessment.is_some() { HINDSIGHT_BESIDE_ASSESSMENT } else { 1.0 };
        let mut values = [0.0; Self::COUNT];
        if let Some(answers) = evidence.answers.map(TextScore::log_odds) {
            let crowd = 1.0 - 1.0 / f64::from(evidence.tally.answers.max(1));
            let inputs = [1.0, question, answers, answers * crowd, crowd];
            values[..Self::SIGNALS].copy_from_slice(&inputs.map(|input| share * input));
        }
        for (signal, says) in signals.fired() {
            // A poll is the asker's own word, and no hindsight.
            values[Self::signal(signal, says)] = if signal == Signal::Poll { 1.0 } else { share };
        }
        Self { question, values }
    }
}

impl Fusion {
    /// The same weights, with each view's base standing alone.
    pub fn without_counts(&self) -> Self {
        Self { weights: self.weights, ..Self::default() }
    }

    /// Scores are blended only here, so those that threads have kept follow the learner and its guard at once.
    pub fn blend(&self, evidence: &Evidence) -> Evidence {
        let answers = evidence.answers.map(|score| self.answers.apply(score));
        Evidence { question: self.question.apply(evidence.question), answers, ..*evidence }
    }

    pub fn log_odds(&self, inputs: &Inputs) -> f64 {
        inputs.question + self.terms(inputs).iter().sum::<f64>()
    }

    /// What each input adds to the question's log-odds.
    pub fn terms(&self, inputs: &Inputs) -> [f64; Inputs::COUNT] {
        std::array::from_fn(|place| f64::from(self.weights[place]) * inputs.values[place])
    }

    pub(super) fn judge(&self, evidence: &Evidence, settings: &SignalSettings) -> Verdict {
        let evidence = &self.blend(evidence);
        let signals = evidence.tally.signals(settings);
        let inputs = Inputs::new(evidence, &signals);
        let social = signals.fired().next().map(|_| self.terms(&inputs)[Inputs::SIGNALS..].iter().sum());
        let probability = |log_odds| rounded(sigmoid(log_odds));
        Verdict {
            p_subjective: probability(self.log_odds(&inputs)),
            views: Views {
                question: Some(probability(evidence.question.log_odds())),
                answers: evidence.answers.map(TextScore::log_odds).map(probability),
                signals: social.map(probability),
                assessment: evidence.assessment.map(f64::from).map(rounded),
            },
            signals,
        }
    }
}
