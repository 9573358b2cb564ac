//! Platt's scaling: turns a learner's scores into log-odds, by how it did on examples that it had not seen.

use super::Linear;
use crate::contract::Orientation::{self, Subjective};
use crate::model::regression::{self, Point};

/// A few unlucky examples must not turn a classifier upside down.
const LEAST_SLOPE: f64 = 0.01;

#[derive(Clone, Copy)]
pub struct Calibration {
    slope: f32,
    shift: f32,
}

impl Calibration {
    /// Changes no decision.
    pub fn new(scores: Vec<(f32, Orientation)>) -> Self {
        let [stretch] = fit(scores, |score| [score]);
        Self { slope: (1.0 + stretch).max(LEAST_SLOPE) as f32, shift: 0.0 }
    }

    /// Also moves the boundary between the classes.
    pub fn with_shift(scores: Vec<(f32, Orientation)>) -> Self {
        let [stretch, shift] = fit(scores, |score| [score, 1.0]);
        Self { slope: (1.0 + stretch).max(LEAST_SLOPE) as f32, shift: shift as f32 }
    }

    pub fn apply(self, mut linear: Linear) -> Linear {
        linear.weights.iter_mut().for_each(|weight| *weight *= self.slope);
        Linear { bias: linear.bias * self.slope + self.shift, ..linear }
    }
}

/// Corrections to the scores, so that few examples leave them nearly as they are.
fn fit<const N: usize>(scores: Vec<(f32, Orientation)>, inputs: impl Fn(f64) -> [f64; N]) -> [f64; N] {
    let doubt = 1.0 / (scores.len() as f64 + 2.0);
    let point = |(score, label): (f32, Orientation)| {
        let target = if label == Subjective { 1.0 - doubt } else { doubt };
        Point { offset: score.into(), inputs: inputs(score.into()), target, weight: 1.0 }
    };
    regression::fit(&Vec::from_iter(scores.into_iter().map(point)), 1.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contract::Orientation::Objective;

    #[test]
    fn the_slope_gives_the_odds_of_being_right() {
        let scores = [(20.0, Subjective), (-20.0, Objective), (20.0, Subjective), (20.0, Objective)].repeat(1000);
        assert!((20.0 * Calibration::new(scores).slope - 3_f32.ln()).abs() < 0.005);
        assert_eq!(Calibration::new(Vec::new()).slope, 1.0);
        assert!(Calibration::new(vec![(1.0, Objective); 50]).slope > 0.0);
    }

    #[test]
    fn the_shift_puts_even_odds_at_zero() {
        // The odds are even at -2, and 3 to 1 at 0.
        let scores =
            [(-2.0, Subjective), (-2.0, Objective), (0.0, Objective)].into_iter().chain([(0.0, Subjective); 3]);
        let Calibration { slope, shift } = Calibration::with_shift(Vec::from_iter(scores).repeat(2000));
        assert!((shift - 3_f32.ln()).abs() < 0.01 && (shift - 2.0 * slope).abs() < 0.01);
    }
}
