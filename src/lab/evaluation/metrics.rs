//! Scores of predictions against labels.

use serde::Serialize;

use crate::contract::Orientation::{self, Subjective};
use crate::contract::Route;
use crate::model::learning::Confusion;

const CALIBRATION_BINS: usize = 10;

/// What a model said of one labelled thread.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outcome {
    pub label: Orientation,
    pub p_subjective: f64,
    /// A route that it has whatever its probability.
    pub fixed_route: Option<Route>,
}

impl Outcome {
    pub fn new(label: Orientation, p_subjective: f64) -> Self {
        Self { label, p_subjective, fixed_route: None }
    }

    pub fn route(&self, threshold: f64) -> Route {
        self.fixed_route.unwrap_or(Route::at(self.p_subjective, threshold))
    }

    pub fn predicted(&self) -> Orientation {
        if self.route(0.5) == Route::Users { Subjective } else { Orientation::Objective }
    }
}

/// A score with nothing to divide by is absent.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ClassScores {
    pub labelled: usize,
    pub predicted: usize,
    pub precision: Option<f64>,
    pub recall: Option<f64>,
    pub f1: Option<f64>,
}

impl ClassScores {
    pub fn of(outcomes: &[Outcome], class: Orientation) -> Self {
        let (counts, class) = (confusion(outcomes).0.map(|row| row.map(|count| count as usize)), class as usize);
        let (right, labelled) = (counts[class][class], counts[class][0] + counts[class][1]);
        let predicted = counts[0][class] + counts[1][class];
        let f1 = share(2 * right, labelled + predicted);
        Self { labelled, predicted, precision: share(right, predicted), recall: share(right, labelled), f1 }
    }
}

/// Threads by label, and then by prediction.
pub(super) fn confusion(outcomes: &[Outcome]) -> Confusion {
    outcomes.iter().map(|outcome| (outcome.label, outcome.predicted())).collect()
}

/// The mean F1 of the classes that were labelled or predicted, and 0 for no threads.
pub fn macro_f1(outcomes: &[Outcome]) -> f64 {
    confusion(outcomes).macro_f1().unwrap_or(0.0)
}

/// The threads whose probabilities fall in one tenth of the range.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Bin {
    pub threads: usize,
    pub mean_p_subjective: f64,
    pub subjective_share: f64,
}

/// The bins that hold any thread.
pub fn reliability(outcomes: &[Outcome]) -> Vec<Bin> {
    let mut sums = [(0, 0.0, 0.0); CALIBRATION_BINS];
    for &Outcome { label, p_subjective, .. } in outcomes {
        let sum = &mut sums[((p_subjective * CALIBRATION_BINS as f64) as usize).min(CALIBRATION_BINS - 1)];
        *sum = (sum.0 + 1, sum.1 + p_subjective, sum.2 + f64::from(label == Subjective));
    }
    let bin = |(threads, p, subjective): (usize, f64, f64)| Bin {
        threads,
        mean_p_subjective: p / threads as f64,
        subjective_share: subjective / threads as f64,
    };
    sums.into_iter().filter(|sum| sum.0 > 0).map(bin).collect()
}

/// Expected calibration error: the mean gap between a thread's bin and the share of it that is subjective.
pub fn calibration_error(outcomes: &[Outcome]) -> f64 {
    let gap = |bin: Bin| bin.threads as f64 * (bin.mean_p_subjective - bin.subjective_share).abs();
    reliability(outcomes).into_iter().map(gap).sum::<f64>() / outcomes.len().max(1) as f64
}

pub(super) fn share(part: usize, whole: usize) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::contract::Orientation::Objective;

    pub fn outcomes(subjective: &[f64], objective: &[f64]) -> Vec<Outcome> {
        let labelled = subjective.iter().map(|p| (Subjective, p)).chain(objective.iter().map(|p| (Objective, p)));
        labelled.map(|(label, &p_subjective)| Outcome::new(label, p_subjective)).collect()
    }

    #[test]
    fn scores_match_hand_arithmetic() {
        let outcomes = outcomes(&[0.9, 0.5, 0.2], &[0.6, 0.7, 0.1, 0.1, 0.4]);
        let subjective = ClassScores::of(&outcomes, Subjective);
        assert_eq!((subjective.precision, subjective.recall), (Some(2.0 / 4.0), Some(2.0 / 3.0)));
        assert_eq!(confusion(&outcomes).agreement(), Some(5.0 / 8.0));
        assert!((macro_f1(&outcomes) - (4.0 / 7.0 + 6.0 / 9.0) / 2.0).abs() < 1e-12);
    }

    #[test]
    fn the_majority_guess_scores_what_the_2008_paper_says() {
        let majority = outcomes(&[1.0; 646], &[1.0; 332]);
        assert!((macro_f1(&majority) - 0.398).abs() < 5e-4);
        assert_eq!(ClassScores::of(&majority, Objective).precision, None);
    }

    #[test]
    fn calibration_error_weighs_bins_by_size() {
        // Three threads near 0.95, two of them subjective, and an objective one at 0.25.
        let error = calibration_error(&outcomes(&[1.0, 0.9], &[0.95, 0.25]));
        assert!((error - (3.0 * (0.95 - 2.0 / 3.0) + 0.25) / 4.0).abs() < 1e-12);
    }
}
