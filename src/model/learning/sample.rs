//! A lesson as a short vector, and sums over such vectors from which any mean or covariance follows.

use std::ops::{Add, Mul};

use serde::{Deserialize, Serialize};

use crate::contract::Orientation::{self, Objective, Subjective};
use crate::contract::{Signal, Signals};
use crate::model::{Evidence, Fusion, Inputs};

/// Every thing that a signal can say.
pub const INDICATORS: [(Signal, Orientation); 7] = [
    (Signal::Like, Objective),
    (Signal::Like, Subjective),
    (Signal::Vote, Objective),
    (Signal::Vote, Subjective),
    (Signal::Source, Objective),
    (Signal::Poll, Subjective),
    (Signal::AnswerNumber, Subjective),
];

const FIRST_INDICATOR: usize = 10;
const PLACES: usize = FIRST_INDICATOR + INDICATORS.len();

/// Samples are whole numbers of this step, so that sums of them can be taken back exactly.
const STEP: f64 = 1.0 / 32.0;

/// Coordinate descent has settled after so many passes over the weights.
const REGRESSION_PASSES: usize = 20;

/// The default is no lesson at all, and adds nothing to any sum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample([i16; PLACES]);

impl Sample {
    pub fn new(evidence: &Evidence, signals: &Signals, first_p: f32, routed: Orientation) -> Self {
        let (question, answers) = (evidence.question, evidence.answers.unwrap_or_default());
        let unblended = Fusion::default().blend(evidence);
        let assessed = Inputs::new(&unblended, signals).question;
        let inputs = Inputs::new(&Evidence { assessment: None, ..unblended }, signals);
        let mut values = [0.0; PLACES];
        values[..FIRST_INDICATOR].copy_from_slice(&[
            1.0,
            question.base.into(),
            question.learned.into(),
            answers.base.into(),
            answers.learned.into(),
            assessed - f64::from(question.base),
            inputs.values[Inputs::ANSWERED],
            inputs.values[Inputs::CROWD],
            first_p.clamp(0.0, 1.0).into(),
            f64::from(routed == Subjective),
        ]);
        values[FIRST_INDICATOR..]
            .copy_from_slice(&INDICATORS.map(|(signal, says)| inputs.values[Inputs::signal(signal, says)]));
        Self(values.map(|value| (value / STEP) as i16))
    }

    /// The same lesson as if it had no answers or signals.
    pub fn question_alone(self) -> Self {
        let question = Score::QUESTION_BASE + Score::QUESTION_COUNTS + Score::ASSESSMENT;
        let kept = Score::ONE + question + Score::FIRST_P + Score::ROUTED;
        self.only(|place| kept.0[place] != 0.0)
    }

    /// A category of polls is a section whose every thread is rightly subjective, so polls are no part of its mean.
    pub fn without_poll(self) -> Self {
        let poll = Score::signal(Signal::Poll, Subjective);
        self.only(|place| poll.0[place] == 0.0)
    }

    fn only(self, is_kept: impl Fn(usize) -> bool) -> Self {
        Self(std::array::from_fn(|place| if is_kept(place) { self.0[place] } else { 0 }))
    }
}

/// A weighted sum of a sample's places.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Score([f64; PLACES]);

impl Score {
    pub const ONE: Self = Self::place(0);
    pub const QUESTION_BASE: Self = Self::place(1);
    pub const QUESTION_COUNTS: Self = Self::place(2);
    pub const ANSWER_BASE: Self = Self::place(3);
    pub const ANSWER_COUNTS: Self = Self::place(4);
    /// What an assessment adds to the question's base.
    pub const ASSESSMENT: Self = Self::place(5);
    pub const ANSWERED: Self = Self::place(6);
    /// `1 - 1/n` for `n` answers.
    pub const CROWD: Self = Self::place(7);
    /// The first decision's probability, and one if it sent the question to people.
    pub const FIRST_P: Self = Self::place(8);
    pub const ROUTED: Self = Self::place(9);

    /// One where the signal says this. It is always zero if the signal cannot.
    pub fn signal(signal: Signal, says: Orientation) -> Self {
        let index = INDICATORS.iter().position(|&indicator| indicator == (signal, says));
        index.map_or_else(Self::default, |index| Self::place(FIRST_INDICATOR + index))
    }

    pub fn of(&self, sample: &Sample) -> f64 {
        self.0.iter().zip(sample.0).map(|(weight, value)| weight * f64::from(value)).sum::<f64>() * STEP
    }

    /// The weight that this sum gives to a single place.
    pub fn weight(&self, place: Self) -> f64 {
        self.0.iter().zip(place.0).map(|(weight, chosen)| weight * chosen).sum()
    }

    const fn place(place: usize) -> Self {
        let mut weights = [0.0; PLACES];
        weights[place] = 1.0;
        Self(weights)
    }
}

impl Add for Score {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|place| self.0[place] + other.0[place]))
    }
}

impl Mul<f64> for Score {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self(self.0.map(|weight| weight * factor))
    }
}

/// The weighted sum of each product of two places.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Moments([[i64; PLACES]; PLACES]);

impl Moments {
    /// The weight of a new sample.
    pub const UNIT: i64 = 1 << super::ledger::EPOCHS;

    pub fn add(&mut self, sample: &Sample, weight: i64) {
        for (sums, first) in self.0.iter_mut().zip(sample.0).filter(|&(_, first)| first != 0) {
            let factor = weight * i64::from(first);
            sums.iter_mut().zip(sample.0).for_each(|(sum, second)| *sum += factor * i64::from(second));
        }
    }

    pub fn halve(&mut self) {
        self.0.as_flattened_mut().iter_mut().for_each(|sum| *sum >>= 1);
    }

    /// How many new samples the sums are worth.
    pub fn count(&self) -> f64 {
        self.0[0][0] as f64 * STEP * STEP / Self::UNIT as f64
    }

    pub fn mean(&self, score: Score) -> f64 {
        self.mean_product(Score::ONE, score)
    }

    /// The mean over the threads for which `present` is one.
    pub fn mean_among(&self, present: Score, score: Score) -> f64 {
        self.mean_product(present, score) / self.mean(present).max(1e-9)
    }

    pub fn covariance(&self, first: Score, second: Score) -> f64 {
        self.mean_product(first, second) - self.mean(first) * self.mean(second)
    }

    /// The standard deviation.
    pub fn spread(&self, score: Score) -> f64 {
        self.covariance(score, score).max(0.0).sqrt()
    }

    pub fn correlation(&self, first: Score, second: Score) -> f64 {
        self.covariance(first, second) / (self.spread(first) * self.spread(second)).max(1e-6)
    }

    /// The spread of a score that is zero unless `present` is one, where it is. It is near `usual` at first.
    pub fn spread_among(&self, present: Score, score: Score, usual: f64) -> f64 {
        let share = self.mean(present).max(1e-9);
        let mean = self.mean_among(present, score);
        let variance = (self.mean_product(score, score) / share - mean * mean).max(0.0);
        let count = self.count() * share;
        ((variance * count + usual * usual) / (count + 1.0)).sqrt().max(usual / 4.0)
    }

    /// Least squares for `target` with no weight below zero, by coordinate descent. Each weight starts at its prior,
    /// which counts for as much as `prior_samples` samples.
    pub fn regress<const N: usize>(
        &self,
        target: Score,
        inputs: [Score; N],
        priors: [f64; N],
        prior_samples: f64,
    ) -> [f64; N] {
        let ridge = prior_samples / self.count().max(1e-9);
        let overlaps = inputs.map(|first| inputs.map(|second| self.covariance(first, second)));
        let agreements = inputs.map(|input| self.covariance(input, target));
        let mut weights = priors;
        for index in (0..N).cycle().take(REGRESSION_PASSES * N) {
            let explained: f64 = overlaps[index].iter().zip(weights).map(|(overlap, weight)| overlap * weight).sum();
            let slope = agreements[index] - explained + ridge * (priors[index] - weights[index]);
            weights[index] = (weights[index] + slope / (overlaps[index][index] + ridge)).max(0.0);
        }
        weights
    }

    fn mean_product(&self, first: Score, second: Score) -> f64 {
        let row = |sums: &[i64; PLACES]| sums.iter().zip(second.0).map(|(&sum, by)| sum as f64 * by).sum::<f64>();
        let rows = self.0.iter().zip(first.0).filter(|&(_, by)| by != 0.0);
        rows.map(|(sums, by)| row(sums) * by).sum::<f64>() / self.0[0][0].max(1) as f64
    }
}
