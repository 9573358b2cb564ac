//! Labels a lesson for each view from the other evidence, and learns how far each signal can be trusted.
//!
//! Text and signals err for different reasons, so what they agree on is mostly the truth. The signals' weights are
//! thus a regression of the text's score on all signals at once: two that say the same thing share one weight, and
//! one that disagrees with the text, or never varies, gets none.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::labels::Corrections;
use super::ledger::Weight;
use super::sample::{INDICATORS, Moments, Sample, Score};
use crate::contract::Orientation;
use crate::model::{Blend, Inputs};

/// The number of answers, then each of [`INDICATORS`].
const PREDICTORS: usize = 1 + INDICATORS.len();
const LIKES_AND_VOTES: Range<usize> = 1..5;
const SOURCE: usize = 5;
const POLL: usize = 6;

/// Each predictor's weight on a new platform.
const PRIORS: [f64; PREDICTORS] = [0.7, 0.15, 0.15, 0.15, 0.15, 0.3, 0.5, 0.4];
const PRIOR_SAMPLES: f64 = 30.0;

/// The text is itself noisy, so a signal's agreement with it understates its agreement with the truth.
const GAIN: f64 = 3.0;

/// An ordinary thread, which leans neither way: it has two answers, and sometimes a source.
const USUAL_CROWD: f64 = 0.5;
const USUAL_SOURCES: f64 = 0.3;

/// The most that signals may shift the mean label, in spreads of the question's score.
const MAX_LEAN: f64 = 0.5;

/// Weights in a label, beside one for the question.
const ANSWER_BASE_WEIGHT: f64 = 0.5;
const ANSWER_COUNTS_WEIGHT: f64 = 0.3;
const SIGNALS_WEIGHT_FOR_ANSWERS: f64 = 0.7;

/// The usual spread of a view's log-odds.
const USUAL_SPREAD: f64 = 2.0;

/// Which evidence may label lessons.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sources {
    pub base: bool,
    pub answers: bool,
    pub signals: bool,
}

/// The spread of each text score on this platform. Dividing by it puts the views on one scale.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spreads {
    pub question_base: f64,
    pub question_counts: f64,
    pub answer_base: f64,
    pub answer_counts: f64,
}

impl Spreads {
    fn new(moments: &Moments, has_base: bool) -> Self {
        let counts = |present, score| moments.spread_among(present, score, USUAL_SPREAD);
        let base = |present, score| if has_base { counts(present, score) } else { USUAL_SPREAD };
        Self {
            question_base: base(Score::ONE, Score::QUESTION_BASE),
            question_counts: counts(Score::ONE, Score::QUESTION_COUNTS),
            answer_base: base(Score::ANSWERED, Score::ANSWER_BASE),
            answer_counts: counts(Score::ANSWERED, Score::ANSWER_COUNTS),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LabelModel {
    pub spreads: Spreads,
    /// The text's opinion, against which the signals are checked.
    pub text: Score,
    /// What the signals add, in spreads of a text view.
    pub social: Score,
    /// The answers' and the signals' opinion, with nothing of the question in it.
    pub hindsight: Score,
    /// The lean of the label for the question's counts, and for the answers'. Neither holds the counts that it feeds.
    pub teachers: [Score; 2],
}

impl LabelModel {
    pub fn fit(moments: &Moments, sources: Sources, question_blend: Blend, corrections: &Corrections) -> Self {
        let spreads = Spreads::new(moments, sources.base);
        let question_base = Score::QUESTION_BASE * spreads.question_base.recip();
        let answer_base = Score::ANSWER_BASE * (ANSWER_BASE_WEIGHT / spreads.answer_base);
        let answer_counts = Score::ANSWER_COUNTS * (ANSWER_COUNTS_WEIGHT / spreads.answer_counts);
        let text = match sources.base {
            true => question_base + answer_base,
            false => Score::QUESTION_COUNTS * spreads.question_counts.recip() + answer_counts,
        };
        let social = social(moments, text, sources.base, corrections) * f64::from(sources.signals);
        // With neither base nor signals, the two views' counts would only echo each other.
        let anchored = f64::from(sources.base || sources.signals);
        let answers = (answer_base + answer_counts * anchored) * f64::from(sources.answers);
        let assessment = Score::ASSESSMENT * spreads.question_base.recip();
        let balance = Score::ONE * (corrections.question[2] / spreads.question_base);
        let blended = Score::QUESTION_BASE * question_blend.base.into()
            + Score::QUESTION_COUNTS * (f64::from(question_blend.learned) * anchored);
        let blended = blended * moments.spread_among(Score::ONE, blended, USUAL_SPREAD).recip();
        let teacher = |text: Score, social: Score| {
            let sum = text + social + assessment + balance;
            sum * moments.spread(sum).max(1.0).recip()
        };
        let teachers =
            [teacher(question_base + answers, social), teacher(blended, social * SIGNALS_WEIGHT_FOR_ANSWERS)];
        Self { spreads, text, social, hindsight: answer_base * f64::from(sources.answers) + social, teachers }
    }

    /// The weights for the question's counts and the answers'.
    pub fn label(&self, sample: &Sample) -> [Weight; 2] {
        self.teachers.each_ref().map(|teacher| Weight::weak(teacher.of(sample)))
    }

    /// The fewest answers that count towards subjective, if any number does.
    pub fn many_answers(&self, theta: u32) -> Option<u32> {
        let [constant, by_crowd, by_signal] = [Score::ANSWERED, Score::CROWD, Score::indicator(INDICATORS.len() - 1)]
            .map(|place| self.social.weight(place));
        let by_number = |n: u32| by_crowd * (1.0 - 1.0 / f64::from(n)) + by_signal * f64::from(n >= theta);
        (2..=100).find(|&n| by_number(n) > 0.0 && constant + by_number(n) > MAX_LEAN)
    }
}

/// What the answers' signals say, by the weights of a new platform.
pub fn prior_opinion() -> Score {
    let mut weights = PRIORS;
    weights[POLL] = 0.0;
    opinion(weights)
}

/// Each predictor, signed so that more means subjective.
fn predictors() -> [Score; PREDICTORS] {
    std::array::from_fn(|predictor| match predictor.checked_sub(1) {
        None => Score::CROWD + Score::ANSWERED * -USUAL_CROWD,
        Some(indicator) => {
            Score::indicator(indicator) * if INDICATORS[indicator].1 == Orientation::Subjective { 1.0 } else { -1.0 }
        }
    })
}

fn opinion(weights: [f64; PREDICTORS]) -> Score {
    let unsourced = Score::ANSWERED * (USUAL_SOURCES * weights[SOURCE]);
    predictors().into_iter().zip(weights).fold(unsourced, |sum, (predictor, weight)| sum + predictor * weight) * GAIN
}

fn social(moments: &Moments, text: Score, has_base: bool, corrections: &Corrections) -> Score {
    let target = text * moments.spread(text).max(0.5).recip();
    let mut weights = moments.regress(target, predictors(), PRIORS, PRIOR_SAMPLES);
    if !has_base {
        // The counts were taught by these signals, so their agreement may only demote, and only the minor ones.
        let demoted = |predictor: usize| PRIORS[predictor].min(GAIN * weights[predictor]);
        weights = std::array::from_fn(|predictor| {
            if LIKES_AND_VOTES.contains(&predictor) { demoted(predictor) } else { PRIORS[predictor] }
        });
    }
    // A poll is the asker's own word, and tells most where the text misleads. It counts unless everything is one.
    weights[POLL] = weights[POLL].max(PRIORS[POLL]) * (1.0 - moments.mean(Score::indicator(POLL - 1)));
    let corrected =
        |sum: Score, (place, input): (Score, usize)| sum + place * (corrections.fusion[input] / USUAL_SPREAD);
    let social = social_inputs().fold(opinion(weights), corrected);
    // Signals may move the class balance only so far, so a platform where six answers are normal needs more.
    let lean = moments.mean_among(Score::ANSWERED, social);
    social + Score::ANSWERED * (lean.clamp(-MAX_LEAN, MAX_LEAN) - lean)
}

/// The places of a sample that the signals' opinion reads, each with its place among the fusion's inputs.
pub fn social_inputs() -> impl Iterator<Item = (Score, usize)> {
    let indicators = (0..)
        .zip(INDICATORS)
        .map(|(indicator, (signal, says))| (Score::indicator(indicator), Inputs::signal(signal, says)));
    [(Score::ANSWERED, Inputs::ANSWERED), (Score::CROWD, Inputs::CROWD)].into_iter().chain(indicators)
}
