//! Fits a community's corrections to the encoders' heads: first from hindsight, and then from labels.
//!
//! Each is a logistic regression on the centred embedding, with the assessment as a fixed offset. Its Gaussian prior
//! is centred on no correction, so little evidence leaves the shipped head as it is. The solver is dual coordinate
//! ascent (Shalev-Shwartz and Zhang, 2013), in a seeded order so that every instance gets the same bytes.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::Section;
use super::examples::{Example, Examples};
use crate::contract::{Embedding, EmbeddingSpace};
use crate::model::{Fusion, Head, Heads, Inputs, MAX_HEADS, sigmoid};
use crate::settings::SignalSettings;

/// The prior's variance, in squared log-odds, for the correction of a typical question and for the constant.
const PRIOR_VARIANCE: f32 = 2.5;
const BIAS_PRIOR_VARIANCE: f32 = 0.1;

/// A community's embeddings lie about this share of their squared length from their mean. It counts for as much as
/// so many of them, so that a few alike questions do not make every other one an outlier.
const USUAL_SCATTER: f32 = 0.3;
const USUAL_SCATTER_SAMPLES: f32 = 10.0;

/// The solver passes over the points so often, and its result is the mean after the last few passes.
const PASSES: usize = 12;
const AVERAGED_PASSES: usize = 4;

/// The logistic function is nowhere steeper than this.
const MAX_SLOPE: f32 = 0.25;

/// Decisions give answers and signals a cautious weight. Averaged over many threads they can bear this much more.
const HINDSIGHT_GAIN: f64 = 3.0;

/// Fewer answered threads than this do not show what is usual for their section.
const MIN_HINDSIGHT_THREADS: usize = 30;

struct Point<'a> {
    embedding: &'a Embedding,
    /// The log-odds that the correction adds to.
    offset: f64,
    /// The probability of subjective.
    target: f64,
    weight: f32,
    /// Whether it may move the constant.
    sets_balance: bool,
}

/// What the heads are fitted under.
pub struct HeadFit<'a> {
    pub examples: &'a Examples,
    pub fusion: &'a Fusion,
    pub signals: &'a SignalSettings,
    pub uses_hindsight: bool,
}

impl HeadFit<'_> {
    /// Adds to the heads that the community started with.
    pub fn on_top_of(&self, mut heads: Heads) -> Heads {
        for space in self.latest_spaces() {
            let is_in_space = |example: &Example| example.embedding.as_ref().is_some_and(|it| it.space() == space);
            let hindsight = if self.uses_hindsight { self.hindsight(is_in_space) } else { Vec::new() };
            fit(space, &hindsight).into_iter().for_each(|head| heads.add(head));
            let labels = self.examples.sample(is_in_space).into_iter().filter_map(|weighted| {
                let embedding = weighted.example.embedding.as_ref()?;
                let offset =
                    self.inputs(weighted.example).question + f64::from(heads.score(embedding)) + weighted.shift;
                let (target, weight, sets_balance) = (weighted.target(), weighted.weight as f32, weighted.sets_balance);
                Some(Point { embedding, offset, target, weight, sets_balance })
            });
            fit(space, &Vec::from_iter(labels)).into_iter().for_each(|head| heads.add(head));
        }
        heads
    }

    /// The encoders of the newest examples, with the newest last.
    fn latest_spaces(&self) -> Vec<EmbeddingSpace> {
        let (mut spaces, Examples { labelled, unlabelled, .. }) = (Vec::new(), self.examples);
        for example in unlabelled.iter().rev().chain(labelled.iter().rev().map(|labelled| &labelled.example)) {
            let space = example.embedding.as_ref().map(Embedding::space);
            spaces.extend(space.filter(|space| spaces.len() < MAX_HEADS && !spaces.contains(space)));
        }
        spaces.reverse();
        spaces
    }

    /// Each answered thread's target is its own assessment, moved by what its answers and signals said beyond what
    /// is usual for such an assessment in its section. So a forum where every thread draws a crowd teaches nothing.
    /// The other threads keep their assessments, so that what one section teaches does not spill over onto them.
    fn hindsight(&self, wanted: impl Fn(&Example) -> bool) -> Vec<Point<'_>> {
        let (mut points, mut sections) = (Vec::new(), BTreeMap::<Section, Vec<_>>::new());
        for example in self.examples.unlabelled.iter().filter(|it| wanted(it)) {
            let (Some(embedding), inputs) = (&example.embedding, self.inputs(example)) else { continue };
            let offset = inputs.question;
            if example.evidence.answers.is_some() {
                let hindsight = self.fusion.log_odds(&inputs) - offset;
                sections.entry(example.section).or_default().push((points.len(), (offset, hindsight)));
            }
            points.push(Point { embedding, offset, target: sigmoid(offset), weight: 1.0, sets_balance: false });
        }
        sections.retain(|_, threads| threads.len() >= MIN_HINDSIGHT_THREADS);
        for threads in sections.values() {
            let usual = Line::through(&Vec::from_iter(threads.iter().map(|&(_, pair)| pair)));
            for &(place, (offset, hindsight)) in threads {
                points[place].target = sigmoid(offset + HINDSIGHT_GAIN * (hindsight - usual.at(offset)));
            }
        }
        if sections.is_empty() { Vec::new() } else { points }
    }

    fn inputs(&self, example: &Example) -> Inputs {
        example.inputs(self.fusion, self.signals)
    }
}

#[derive(Clone, Copy)]
struct Line {
    intercept: f64,
    slope: f64,
}

impl Line {
    /// By least squares.
    fn through(points: &[(f64, f64)]) -> Self {
        let mean = |of: &dyn Fn(&(f64, f64)) -> f64| points.iter().map(of).sum::<f64>() / points.len() as f64;
        let (mean_x, mean_y) = (mean(&|&(x, _)| x), mean(&|&(_, y)| y));
        let variance = mean(&|&(x, _)| (x - mean_x) * (x - mean_x));
        let slope = mean(&|&(x, y)| (x - mean_x) * (y - mean_y)) / variance.max(f64::EPSILON);
        Self { intercept: mean_y - slope * mean_x, slope }
    }

    fn at(self, x: f64) -> f64 {
        self.intercept + self.slope * x
    }
}

/// Nothing if there is nothing to fit.
fn fit(space: EmbeddingSpace, points: &[Point]) -> Option<Head> {
    let total: f32 = points.iter().map(|point| point.weight).sum();
    let mut rows = Vec::from_iter(points.iter().map(|point| Vec::from_iter(point.embedding.values())));
    let mut mean = vec![0.0; space.width];
    rows.iter().zip(points).for_each(|(row, point)| add_scaled(&mut mean, point.weight / total, row));
    rows.iter_mut().for_each(|row| add_scaled(row, -1.0, &mean));
    let lengths = Vec::from_iter(rows.iter().map(|row| dot(row, row)));
    let scatter: f32 = lengths.iter().zip(points).map(|(length, point)| point.weight * length).sum();
    let usual = USUAL_SCATTER * (dot(&mean, &mean) + scatter / total);
    let variance = PRIOR_VARIANCE * (total + USUAL_SCATTER_SAMPLES) / (scatter + USUAL_SCATTER_SAMPLES * usual);

    let (mut weights, mut bias, mut duals) = (vec![0.0; space.width], 0.0, vec![0.0; points.len()]);
    let mut head = Head { encoder: space.encoder, weights: weights.clone(), bias };
    let (mut order, mut random) = (Vec::from_iter(0..points.len()), Rng::with_seed(0));
    for pass in 0..PASSES {
        random.shuffle(&mut order);
        for &at in &order {
            let (point, row) = (&points[at], &rows[at]);
            let (own_bias, bias_variance) = if point.sets_balance { (bias, BIAS_PRIOR_VARIANCE) } else { (0.0, 0.0) };
            let error = point.target - sigmoid(point.offset + f64::from(dot(&weights, row) + own_bias));
            let curvature = 1.0 + point.weight * MAX_SLOPE * (variance * lengths[at] + bias_variance);
            let step = (point.weight * error as f32 - duals[at]) / curvature;
            add_scaled(&mut weights, variance * step, row);
            (duals[at], bias) = (duals[at] + step, bias + bias_variance * step);
        }
        if pass >= PASSES - AVERAGED_PASSES {
            add_scaled(&mut head.weights, 1.0 / AVERAGED_PASSES as f32, &weights);
            head.bias += bias / AVERAGED_PASSES as f32;
        }
    }
    head.bias -= dot(&head.weights, &mean);
    // Embeddings that are all but zero, as an outside reviewer might send, give weights that are out of range.
    (!points.is_empty() && head.is_sound()).then_some(head)
}

/// Sums in a fixed number of lanes, which is as quick as vector instructions and gives the same bits everywhere.
fn dot(first: &[f32], second: &[f32]) -> f32 {
    const LANES: usize = 16;
    let ((firsts, first_rest), (seconds, second_rest)) = (first.as_chunks::<LANES>(), second.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (first, second) in firsts.iter().zip(seconds) {
        sums = std::array::from_fn(|lane| sums[lane] + first[lane] * second[lane]);
    }
    sums.into_iter().chain(first_rest.iter().zip(second_rest).map(|(first, second)| first * second)).sum()
}

fn add_scaled(sum: &mut [f32], factor: f32, terms: &[f32]) {
    sum.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::regression;

    #[test]
    fn it_finds_the_weights_that_newtons_method_finds() {
        let mut random = Rng::with_seed(2);
        // Each value comes with its opposite, so the mean is zero, and every squared length is two.
        let values = Vec::from_iter((0..100).map(|row| [[1.0, 1.0], [-1.0, -1.0], [1.0, -1.0], [-1.0, 1.0]][row % 4]));
        let embeddings = Vec::from_iter(values.iter().map(|values| Embedding::new(1, values).unwrap()));
        let points = Vec::from_iter(embeddings.iter().zip(&values).map(|(embedding, [first, _])| {
            let target = f64::from(random.f32() < 0.5 + 0.3 * first);
            Point { embedding, offset: random.f64() - 0.5, target, weight: 1.0, sets_balance: false }
        }));
        let variance = PRIOR_VARIANCE * 110.0 / (200.0 + 10.0 * USUAL_SCATTER * 2.0);
        let dense = points.iter().zip(&values).map(|(&Point { offset, target, .. }, values)| regression::Point {
            offset,
            inputs: values.map(f64::from),
            target,
            weight: 1.0,
        });
        let expected = regression::fit(&Vec::from_iter(dense), f64::from(variance.recip()));
        let head = fit(embeddings[0].space(), &points).unwrap();
        let is_near =
            head.weights.iter().zip(expected).all(|(&found, expected)| (f64::from(found) - expected).abs() < 0.05);
        assert!(is_near && expected[0] > 0.5, "{head:?} against {expected:?}");
    }
}
