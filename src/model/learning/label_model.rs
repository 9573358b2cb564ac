//! Labels a lesson for each view from the other evidence, and learns how far each signal can be trusted.
//!
//! Text and signals err for different reasons, so what they agree on is mostly the truth. That is the assumption of
//! co-training (Blum and Mitchell, 1998) and of label models (Ratner et al., 2016). The signals' weights are thus a
//! non-negative least-squares regression of the text's score on all signals at once: two that say the same thing share
//! one weight, and one that disagrees with the text, or never varies, gets none.

use serde::{Deserialize, Serialize};

use super::corrections::Corrections;
use super::sample::{INDICATORS, Moments, Sample, Score};
use crate::contract::{Orientation, Signal};
use crate::model::{Blend, Inputs};

/// The priors count for as much as this many lessons.
const PRIOR_SAMPLES: f64 = 30.0;

/// The text is itself noisy, so a signal's agreement with it understates its agreement with the truth.
const GAIN: f64 = 3.0;

/// An ordinary thread, which leans neither way: it has two answers, and sometimes a source.
const USUAL_CROWD: f64 = 0.5;
const USUAL_SOURCES: f64 = 0.3;

/// The most that signals may shift the mean label, in spreads of the question's score.
const MAX_LEAN: f64 = 0.5;

/// A text score that has hardly varied yet is taken to spread this much, so that its noise is not blown up.
const MIN_TEXT_SPREAD: f64 = 0.5;

/// Effect sizes, in spreads, and the standard errors by which one may be larger than it seems.
const NO_EFFECT: f64 = 0.15;
const CLEAR_EFFECT: f64 = 0.3;
const EFFECT_MARGIN: f64 = 2.0;

/// If it takes more answers than this to lean subjective, no number does.
const MAX_MANY_ANSWERS: u32 = 100;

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

/// The spread of each text score in this community. Dividing by it puts the views on one scale.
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
        let balance = Score::ONE * (corrections.bias / spreads.question_base);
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

    /// The weak labels for the question's counts and the answers'. From one on, either way, a label is sure.
    pub fn leans(&self, sample: &Sample) -> [f64; 2] {
        self.teachers.each_ref().map(|teacher| teacher.of(sample))
    }

    /// The fewest answers that count towards subjective, if any number does.
    pub fn many_answers(&self, theta: u32) -> Option<u32> {
        let many = Score::signal(Signal::AnswerNumber, Orientation::Subjective);
        let [constant, by_crowd, by_signal] =
            [Score::ANSWERED, Score::CROWD, many].map(|place| self.social.weight(place));
        let by_number = |n: u32| by_crowd * (1.0 - 1.0 / f64::from(n)) + by_signal * f64::from(n >= theta);
        (2..=MAX_MANY_ANSWERS).find(|&n| by_number(n) > 0.0 && constant + by_number(n) > MAX_LEAN)
    }
}

/// One thing that the community's doings can say about a thread.
#[derive(Clone, Copy, PartialEq)]
enum Predictor {
    /// The number of answers, by degrees.
    Crowd,
    Says(Signal, Orientation),
}

impl Predictor {
    fn all() -> [Self; 1 + INDICATORS.len()] {
        let mut signals = INDICATORS.into_iter().map(|(signal, says)| Self::Says(signal, says));
        std::array::from_fn(|_| signals.next().unwrap_or(Self::Crowd))
    }

    /// Its weight in a new community.
    fn prior(self) -> f64 {
        match self {
            Self::Crowd => 0.7,
            Self::Says(Signal::Like | Signal::Vote, _) => 0.15,
            Self::Says(Signal::Source, _) => 0.3,
            Self::Says(Signal::Poll, _) => 0.5,
            Self::Says(Signal::AnswerNumber, _) => 0.4,
        }
    }

    /// Above zero where it says subjective, and about zero for an ordinary thread.
    fn score(self) -> Score {
        match self {
            Self::Crowd => Score::CROWD + Score::ANSWERED * -USUAL_CROWD,
            Self::Says(Signal::Source, says) => {
                Score::signal(Signal::Source, says) * -1.0 + Score::ANSWERED * USUAL_SOURCES
            }
            Self::Says(signal, says @ Orientation::Objective) => Score::signal(signal, says) * -1.0,
            Self::Says(signal, says @ Orientation::Subjective) => Score::signal(signal, says),
        }
    }

    /// The weight that it gets, given that of its agreement with the text.
    fn trust(self, agreement: f64, moments: &Moments, has_base: bool) -> f64 {
        match self {
            // A poll is the asker's own word, and tells most where the text misleads, so it need not agree with the
            // text. But it earns nothing if every thread is one, or if polls are just like the other threads.
            Self::Says(Signal::Poll, _) => {
                let own_word = self.prior() * distinctness(moments, self.score());
                (if has_base { agreement.max(own_word) } else { own_word }) * (1.0 - moments.mean(self.score()))
            }
            _ if has_base => agreement,
            // The counts were taught by these signals, so their agreement may only demote, and only the minor ones.
            Self::Says(Signal::Like | Signal::Vote, _) => self.prior().min(GAIN * agreement),
            _ => self.prior(),
        }
    }
}

/// Zero if the threads where `mark` is one are surely like the others in their words and their answers, and one unless
/// they may be. It goes by the largest effect size (Cohen's d) that the lessons leave possible.
fn distinctness(moments: &Moments, mark: Score) -> f64 {
    let (share, traits) =
        (moments.mean(mark), [Score::QUESTION_BASE, Score::QUESTION_COUNTS, Score::ANSWER_COUNTS, Score::CROWD]);
    let spread = (share * (1.0 - share)).sqrt().max(f64::EPSILON);
    let correlation = traits.into_iter().map(|it| moments.correlation(mark, it).abs()).fold(0.0, f64::max);
    let effect = (correlation + EFFECT_MARGIN / moments.count().max(1.0).sqrt()) / spread;
    ((effect - NO_EFFECT) / (CLEAR_EFFECT - NO_EFFECT)).clamp(0.0, 1.0)
}

/// What the answers' signals say, by the weights of a new community.
pub fn prior_opinion() -> Score {
    let of_answers = Predictor::all().into_iter().filter(|it| !matches!(it, Predictor::Says(Signal::Poll, _)));
    opinion(of_answers.map(|predictor| (predictor, predictor.prior())))
}

fn opinion(weights: impl Iterator<Item = (Predictor, f64)>) -> Score {
    weights.fold(Score::default(), |sum, (predictor, weight)| sum + predictor.score() * weight) * GAIN
}

fn social(moments: &Moments, text: Score, has_base: bool, corrections: &Corrections) -> Score {
    let (target, all) = (text * moments.spread(text).max(MIN_TEXT_SPREAD).recip(), Predictor::all());
    let agreements = moments.regress(target, all.map(Predictor::score), all.map(Predictor::prior), PRIOR_SAMPLES);
    let weights = all.into_iter().zip(agreements).map(|(it, agreement)| (it, it.trust(agreement, moments, has_base)));
    let corrected =
        |sum: Score, (place, input): (Score, usize)| sum + place * (corrections.fusion[input] / USUAL_SPREAD);
    let social = social_inputs().fold(opinion(weights), corrected);
    // Signals may move the class balance only so far, so a platform where six answers are normal needs more.
    let lean = moments.mean_among(Score::ANSWERED, social);
    social + Score::ANSWERED * (lean.clamp(-MAX_LEAN, MAX_LEAN) - lean)
}

/// The places of a sample that the signals' opinion reads, each with its place among the fusion's inputs.
pub fn social_inputs() -> impl Iterator<Item = (Score, usize)> {
    let indicators = INDICATORS.map(|(signal, says)| (Score::signal(signal, says), Inputs::signal(signal, says)));
    [(Score::ANSWERED, Inputs::ANSWERED), (Score::CROWD, Inputs::CROWD)].into_iter().chain(indicators)
}
