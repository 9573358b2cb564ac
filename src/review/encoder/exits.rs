//! Early exits (Xin et al., 2020): heads on middle layers, which answer the easy questions without the layers above.
//!
//! They learn to say what the whole network says (Liu et al., 2020), so they need posts but no labels.

use anyhow::Result;
use rayon::prelude::*;

use super::adapters::{Adapters, Head};
use super::matrix::{Matrix, add_scaled, dot};
use super::tuned::Tuned;
use crate::model::sigmoid;
use crate::model::thread::WholeThread;

/// With fewer posts than this, heads are too poor to save any time.
const MIN_POSTS: usize = 2000;
/// More make the heads little better.
const MAX_POSTS: usize = 12_000;
const HOLD_BACK_ONE_IN: usize = 8;

/// An exit answers when its log-odds are this many of its own typical errors away from even. On the English dev sets,
/// that changes about three verdicts in a thousand.
const MARGIN_IN_ERRORS: f64 = 1.6;

/// On inputs that have unit variance.
const RIDGE: f32 = 20.0;
const NEWTON_STEPS: usize = 7;

#[derive(Clone, Debug, PartialEq)]
pub struct Exit {
    /// How many layers lie below it.
    pub depth: usize,
    /// In the order of `Adapters::heads`, each with the least log-odds at which it is sure.
    pub heads: Vec<(Head, f32)>,
}

impl Exit {
    /// Each head's log-odds, if all are sure.
    pub fn answer(&self, state: &[f32]) -> Option<Vec<f64>> {
        let if_sure =
            |(head, margin): &(Head, f32)| Some(head.logit(state)).filter(|it| it.abs() >= f64::from(*margin));
        self.heads.iter().map(if_sure).collect()
    }
}

/// An exit for each layer from the middle one up. Lower ones are seldom sure, and their states say too little for a
/// community's own head to learn from.
pub fn fit(tuned: &Tuned, adapters: &Adapters, threads: &[WholeThread]) -> Result<Vec<Exit>> {
    if threads.len() < MIN_POSTS {
        return Ok(Vec::new());
    }
    let mut sample = Vec::from_iter(threads);
    fastrand::Rng::with_seed(1).shuffle(&mut sample);
    sample.truncate(MAX_POSTS);
    let first = tuned.depth().div_ceil(2);
    let posts = Vec::from_iter(tuned.states_from(first, &sample)?.into_iter().flatten());
    if posts.len() < MIN_POSTS {
        return Ok(Vec::new());
    }
    let exit = |depth: usize| {
        let head = |top: &Head| {
            let examples =
                posts.iter().map(|states| (states.row(depth - first), top.logit(states.row(states.height() - 1))));
            let examples = Vec::from_iter(examples);
            let (held_back, examples) = examples.split_at(examples.len() / HOLD_BACK_ONE_IN);
            let head = imitate(examples);
            let squares: f64 = held_back.iter().map(|(state, logit)| (head.logit(state) - logit).powi(2)).sum();
            (head, (MARGIN_IN_ERRORS * (squares / held_back.len() as f64).sqrt()) as f32)
        };
        Exit { depth, heads: adapters.heads().map(head).collect() }
    };
    Ok((first..tuned.depth()).into_par_iter().map(exit).collect())
}

/// Logistic regression from each state to the probability of its log-odds, by Newton's method.
fn imitate(examples: &[(&[f32], f64)]) -> Head {
    let (width, share) = (examples[0].0.len(), 1.0 / examples.len() as f32);
    let mut means = vec![0.0; width];
    examples.iter().for_each(|(state, _)| add_scaled(&mut means, share, state));
    let scale = |at: usize| {
        let variance: f32 = examples.iter().map(|(state, _)| share * (state[at] - means[at]).powi(2)).sum();
        (variance + f32::EPSILON).sqrt().recip()
    };
    let scales = Vec::from_iter((0..width).map(scale));
    // The last input is a constant, for the bias.
    let mut inputs = Matrix::repeating(&vec![1.0; width + 1], examples.len());
    for (row, (state, _)) in inputs.rows_mut().zip(examples) {
        (0..width).for_each(|at| row[at] = (state[at] - means[at]) * scales[at]);
    }

    let mut weights = vec![0.0; width + 1];
    for _ in 0..NEWTON_STEPS {
        let (mut gradient, mut weighted) = (Vec::from_iter(weights.iter().map(|it| RIDGE * it)), inputs.clone());
        for (row, (_, logit)) in weighted.rows_mut().zip(examples) {
            let p = sigmoid(dot(&weights, row).into());
            add_scaled(&mut gradient, (p - sigmoid(*logit)) as f32, row);
            row.iter_mut().for_each(|input| *input *= (p * (1.0 - p)) as f32);
        }
        let mut hessian = Matrix::product(weighted.transposed(), inputs.view());
        hessian.rows_mut().enumerate().for_each(|(at, row)| row[at] += RIDGE);
        add_scaled(&mut weights, -1.0, &hessian.solve(gradient));
    }
    let bias = weights[width];
    let weights = Vec::from_iter(weights.iter().zip(scales).map(|(weight, scale)| weight * scale));
    Head { bias: [bias - dot(&weights, &means)], weights }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exit_answers_only_when_every_head_is_sure() {
        let head = |weights: [f32; 2]| (Head { weights: weights.into(), bias: [0.0] }, 2.0);
        let exit = Exit { depth: 1, heads: vec![head([1.0, 0.0]), head([0.0, 1.0])] };
        assert_eq!(exit.answer(&[3.0, -2.0]), Some(vec![3.0, -2.0]));
        assert_eq!((exit.answer(&[3.0, -1.0]), exit.answer(&[1.0, -3.0])), (None, None));
    }

    #[test]
    fn a_head_learns_log_odds_that_are_linear_in_its_state() {
        let mut random = fastrand::Rng::with_seed(1);
        let states = Vec::from_iter((0..20_000).map(|_| [100.0 + random.f32(), 0.1 * random.f32(), 7.0]));
        let logit = |state: &[f32]| f64::from(3.0 * (state[0] - 100.0) - 20.0 * state[1] + 0.5);
        let head = imitate(&Vec::from_iter(states.iter().map(|state| (&state[..], logit(state)))));
        assert!(states.iter().all(|state| (head.logit(state) - logit(state)).abs() < 0.05), "{head:?}");
    }
}
