//! Fits and calibrates one text view.

use rayon::prelude::*;

use super::case::{Case, FOLDS};
use super::linear::{Example, SparseWeights};
use crate::model::regression;
use crate::model::text::Features;

/// Each answer is an example, and this keeps a crowded thread from outvoting the others.
const TEXTS_PER_THREAD: usize = 5;

/// Keeps a calibration on a handful of threads close to none.
const RIDGE: f64 = 10.0;

/// Held-out scores that say nothing flatten the model, but never turn it round.
const MIN_SLOPE: f64 = 0.1;

/// How much likelier, as a logarithm, the labels must be without the old weights before those are given up.
const LOYALTY: f64 = 3.0;

/// How far training may take the weights from where they start.
#[derive(Clone, Copy)]
struct Regularisation {
    freedom: f32,
    max_slope: f64,
}

const FRESH: Regularisation = Regularisation { freedom: 1.0, max_slope: f64::INFINITY };

/// Old weights are close to right. They may have seen these threads, so their success earns no more confidence.
const REFINING: Regularisation = Regularisation { freedom: 0.4, max_slope: 1.0 };

/// The texts of a thread that a view reads. Its score is the mean of theirs.
type Texts = fn(&Case) -> &[Features];

pub struct TrainedView {
    pub linear: SparseWeights,
    /// Each thread's score by a model that did not see it, if it has this view.
    pub held_out: Vec<Option<f32>>,
    loss: f64,
}

impl TrainedView {
    /// Learns on top of `old`, unless learning from nothing does clearly better on held-out threads.
    pub fn fit(cases: &[Case], texts: Texts, old: Option<SparseWeights>) -> Self {
        let fresh = || Self::fit_from(&SparseWeights::blank(), cases, texts, FRESH);
        let Some(old) = old else { return fresh() };
        let (fresh, refined) = rayon::join(fresh, || Self::fit_from(&old, cases, texts, REFINING));
        if fresh.loss + LOYALTY < refined.loss { fresh } else { refined }
    }

    fn fit_from(
        start: &SparseWeights,
        cases: &[Case],
        texts: Texts,
        Regularisation { freedom, max_slope }: Regularisation,
    ) -> Self {
        let fit_without = |fold| {
            let seen = cases.iter().filter(|case| Some(case.fold) != fold);
            let examples = seen.flat_map(|case| {
                texts(case).iter().take(TEXTS_PER_THREAD).map(|text| Example { text, target: case.target })
            });
            start.fitted(&Vec::from_iter(examples), freedom)
        };
        let folds = || (0..FOLDS).into_par_iter().map(|fold| fit_without(Some(fold))).collect::<Vec<_>>();
        let (mut linear, folds) = rayon::join(|| fit_without(None), folds);
        let score = |case: &Case| {
            let scores = texts(case).iter().map(|text| f64::from(folds[case.fold].score(text)));
            (scores.len() > 0).then(|| scores.sum::<f64>() / texts(case).len() as f64)
        };
        let scores: Vec<_> = cases.par_iter().map(score).collect();

        let points = cases.iter().zip(&scores).filter_map(|(case, &score)| Some(case.point(score?, [1.0, score?])));
        let points = Vec::from_iter(points);
        let [shift, stretch] = regression::fit(&points, RIDGE);
        let slope = (1.0 + stretch).clamp(MIN_SLOPE, max_slope);
        let calibrated = |score: f64| (shift + slope * score) as f32;
        linear.weights.as_flattened_mut().iter_mut().for_each(|weight| *weight *= slope as f32);
        linear.bias = calibrated(linear.bias.into());
        Self {
            linear,
            held_out: scores.into_iter().map(|score| score.map(calibrated)).collect(),
            loss: regression::loss(&points, RIDGE, &[shift, slope - 1.0]),
        }
    }
}
