//! The papers' learners. Each turns labelled vectors into linear weights.

mod calibration;
mod expectation;
mod lbfgs;
pub mod naive_bayes;
mod svm;

pub use calibration::Calibration;

use serde::{Deserialize, Serialize};

use super::features::{FeatureSet, Recipe, Space, Term, Unit};
use crate::contract::Orientation;

/// Calibration holds out one example in this many. A prime, so that it keeps step with no pattern in a file.
const HOLD_OUT_EVERY: usize = 11;

/// A vector of a [`Space`], by its place, with a label.
pub type Labelled = (usize, Orientation);

type Example<'a> = (&'a [Term], Orientation);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Learner {
    NaiveBayes,
    Svm { cost: f32 },
    Expectation { variance: f64 },
}

/// Above zero is subjective.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Linear {
    pub weights: Vec<f32>,
    pub bias: f32,
}

impl Learner {
    pub const SVM: Self = Self::Svm { cost: 1.0 };
    pub const GE: Self = Self::Expectation { variance: 10.0 };

    /// Term frequencies. Naive Bayes takes them as they are, and the engine's features bring their own scaling.
    pub fn recipe(self, unit: Unit, features: FeatureSet) -> Recipe {
        Recipe {
            unit_length: self != Self::NaiveBayes && features != FeatureSet::Engine,
            ..Recipe::new(unit, features)
        }
    }

    /// Only Generalized Expectation reads `unlabelled`. Vectors with no terms teach nothing.
    pub fn fit(self, space: &Space, labelled: &[Labelled], unlabelled: &[usize]) -> Linear {
        let vector = |at: usize| Some(space.vectors[at].as_slice()).filter(|vector| !vector.is_empty());
        let examples: Vec<_> = labelled.iter().filter_map(|&(at, label)| Some((vector(at)?, label))).collect();
        let dimensions = space.vocabulary.len();
        match self {
            Self::NaiveBayes => naive_bayes::fit(&examples, dimensions),
            Self::Svm { cost } => svm::fit(&examples, dimensions, cost),
            Self::Expectation { variance } => {
                let unlabelled = unlabelled.iter().filter_map(|&at| vector(at)).collect();
                expectation::Objective { examples, unlabelled, variance }.fit(dimensions)
            }
        }
    }

    /// The same decisions as [`Learner::fit`], with scores that are log-odds.
    pub fn fit_calibrated(self, space: &Space, labelled: &[Labelled], unlabelled: &[usize]) -> Linear {
        let calibrate = || {
            let [held_out, rest] = split(labelled, |at| (at + 1) % HOLD_OUT_EVERY == 0);
            Calibration::new(self.fit(space, &rest, unlabelled).scores(space, &held_out))
        };
        let (linear, calibration) = rayon::join(|| self.fit(space, labelled, unlabelled), calibrate);
        calibration.apply(linear)
    }
}

impl Linear {
    pub fn score(&self, vector: &[Term]) -> f32 {
        self.bias + vector.iter().map(|term| self.weights[term.feature as usize] * term.value).sum::<f32>()
    }

    /// The score and label of each of these that has any terms.
    pub fn scores(&self, space: &Space, labelled: &[Labelled]) -> Vec<(f32, Orientation)> {
        let present = labelled.iter().filter(|&&(at, _)| !space.vectors[at].is_empty());
        present.map(|&(at, label)| (self.score(&space.vectors[at]), label)).collect()
    }
}

/// Those whose place is chosen, and the rest.
pub fn split<T: Copy>(items: &[T], chosen: impl Fn(usize) -> bool) -> [Vec<T>; 2] {
    [true, false].map(|side| (0..items.len()).filter(|&at| chosen(at) == side).map(|at| items[at]).collect())
}

/// Plus one for subjective and minus one for objective.
pub fn sign(label: Orientation) -> f32 {
    if label == Orientation::Subjective { 1.0 } else { -1.0 }
}
