//! Fits and calibrates one text view.

use rayon::prelude::*;

use super::linear::{Example, Linear};
use super::regression::{self, Point};
use crate::text::{Bucket, Zone};

const FOLDS: u64 = 5;

/// Keeps a calibration on a handful of threads close to none.
const RIDGE: f64 = 10.0;

/// Held-out scores that say nothing flatten the model, but never turn it round.
const MIN_SLOPE: f64 = 0.1;

pub struct View {
    linear: Linear,
    /// Whether the examples' offsets are part of its scores.
    refines: bool,
    slope: f32,
    shift: f32,
    /// Each thread's calibrated score by a model that did not see it, if it has this view.
    pub held_out: Vec<Option<f32>>,
    loss: f64,
}

impl View {
    /// Learns on top of the examples' offsets, unless learning without them does better on held-out threads.
    pub fn best(examples: &[Example], digests: &[u64]) -> Self {
        let fresh = || Self::fit(&Vec::from_iter(examples.iter().map(|&old| Example { offset: 0.0, ..old })), digests);
        if examples.iter().all(|example| example.offset == 0.0) {
            return fresh();
        }
        let (fresh, refined) = rayon::join(fresh, || Self::fit(examples, digests));
        if fresh.loss < refined.loss { fresh } else { refined }
    }

    /// `old` is the same weight in the model that gave the offsets.
    pub fn weight(&self, zone: Zone, bucket: Bucket, old: f32) -> f32 {
        self.slope * (self.linear.weights[bucket as usize][zone as usize] + if self.refines { old } else { 0.0 })
    }

    pub fn bias(&self, old: f32) -> f32 {
        self.shift + self.slope * (self.linear.bias + if self.refines { old } else { 0.0 })
    }

    /// Folds go by each question's digest, so that copies of a question cannot vouch for each other.
    fn fit(examples: &[Example], digests: &[u64]) -> Self {
        let refines = examples.iter().any(|example| example.offset != 0.0);
        let folded = || examples.iter().zip(digests).map(|(example, digest)| (example, digest % FOLDS));
        let fit_without = |held_out| {
            let seen = folded().filter(|&(example, fold)| Some(fold) != held_out && !example.texts.is_empty());
            Linear::fit(&Vec::from_iter(seen.map(|(&example, _)| example)))
        };
        let folds = || (0..FOLDS).into_par_iter().map(|fold| fit_without(Some(fold))).collect::<Vec<_>>();
        let (linear, folds) = rayon::join(|| fit_without(None), folds);
        let score = |(example, fold): (&Example, u64)| {
            (!example.texts.is_empty()).then(|| f64::from(folds[fold as usize].score(example)))
        };
        let scores = Vec::from_iter(folded().map(score));
        let points = Vec::from_iter(examples.iter().zip(&scores).filter_map(|(example, &score)| {
            Some(Point { offset: score?, inputs: [1.0, score?], target: example.target.into(), weight: 1.0 })
        }));
        let [shift, stretch] = regression::fit(&points, RIDGE);
        // The old model may have seen these threads, so its success on them is no ground for more confidence.
        let slope = (1.0 + stretch).clamp(MIN_SLOPE, if refines { 1.0 } else { f64::INFINITY });
        Self {
            linear,
            refines,
            slope: slope as f32,
            shift: shift as f32,
            held_out: scores.iter().map(|score| score.map(|score| (shift + slope * score) as f32)).collect(),
            loss: regression::loss(&points, RIDGE, &[shift, slope - 1.0]),
        }
    }
}
