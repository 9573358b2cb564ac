//! Logistic regression on hashed features, by dual coordinate ascent (Shalev-Shwartz and Zhang, 2013).
//!
//! The prior lets a weight stray further where Naive Bayes finds its feature telling (Wang and Manning, 2012).

use std::array;

use crate::model::text::{BUCKETS, Bucket, Features, Zone};
use crate::model::{Base, sigmoid};

/// Cross-validated scores stop changing after this many.
const EPOCHS: usize = 6;

const ZONES: usize = Zone::ALL.len();

/// The prior covariance of one feature's weights in the zones: what a word does in one, it partly does in the others.
const COVARIANCE: [[f32; ZONES]; ZONES] = [
    [13.5, 9.5, 4.2, 2.1, 0.0],
    [9.5, 13.5, 6.0, 3.0, 0.0],
    [4.2, 6.0, 8.6, 2.4, 0.0],
    [2.1, 3.0, 2.4, 3.4, 0.0],
    [0.0, 0.0, 0.0, 0.0, 6.0],
];

pub struct Example<'a> {
    pub text: &'a Features,
    /// The probability of subjective.
    pub target: f32,
}

#[derive(Clone)]
pub struct SparseWeights {
    /// By bucket, and then by zone.
    pub weights: Vec<[f32; ZONES]>,
    pub bias: f32,
}

impl SparseWeights {
    pub fn blank() -> Self {
        Self { weights: vec![[0.0; ZONES]; BUCKETS], bias: 0.0 }
    }

    pub fn from_base(base: &Base, bias: f32) -> Self {
        let weights = (0..BUCKETS as Bucket).map(|bucket| Zone::ALL.map(|zone| base.weight(zone, bucket)));
        Self { weights: weights.collect(), bias }
    }

    pub fn score(&self, text: &Features) -> f32 {
        let sum = |zone| text.zone(zone).iter().map(move |&bucket| self.weights[bucket as usize][zone as usize]);
        self.bias + Zone::ALL.into_iter().flat_map(sum).sum::<f32>() * text.value()
    }

    /// The likeliest weights for these examples, under a prior that is centred on the present ones.
    /// `freedom` multiplies that prior's variance.
    pub fn fitted(&self, examples: &[Example], freedom: f32) -> Self {
        self.fitted_for(EPOCHS, examples, freedom)
    }

    fn fitted_for(&self, epochs: usize, examples: &[Example], freedom: f32) -> Self {
        let (mut model, variances) = (Self::blank(), variances(examples, freedom));
        let reaches = Vec::from_iter(examples.iter().map(|example| model.reach(example.text, &variances)));
        model.weights.copy_from_slice(&self.weights);
        model.bias = self.bias;
        let mut duals = vec![0.0; examples.len()];
        let (mut order, mut random) = (Vec::from_iter(0..examples.len()), fastrand::Rng::with_seed(0));
        for _ in 0..epochs {
            random.shuffle(&mut order);
            for &index in &order {
                let Example { text, target } = examples[index];
                let step = best_step(target - duals[index], model.score(text), reaches[index]);
                duals[index] += step;
                model.add(text, step, &variances);
            }
        }
        model
    }

    fn add(&mut self, text: &Features, step: f32, variances: &[f32]) {
        self.bias += step;
        let step = step * text.value();
        for zone in Zone::ALL {
            let steps = COVARIANCE[zone as usize].map(|covariance| covariance * step);
            for &bucket in text.zone(zone) {
                let (weights, variance) = (&mut self.weights[bucket as usize], variances[bucket as usize]);
                *weights = array::from_fn(|zone| weights[zone] + variance * steps[zone]);
            }
        }
    }

    /// How far a step of one moves this text's own score. The model must be blank, and is left so.
    fn reach(&mut self, text: &Features, variances: &[f32]) -> f32 {
        self.add(text, 1.0, variances);
        let reach = self.score(text);
        text.buckets().for_each(|bucket| self.weights[bucket as usize] = [0.0; ZONES]);
        self.bias = 0.0;
        reach
    }
}

/// By bucket: larger where the classes use it at different rates, and where it is rare.
fn variances(examples: &[Example], freedom: f32) -> Vec<f32> {
    let (mut counts, mut totals) = (vec![[0.0_f32; 2]; BUCKETS], [1.0_f32; 2]);
    for &Example { text, target } in examples {
        let add = |pair: &mut [f32; 2]| *pair = [pair[0] + (1.0 - target), pair[1] + target];
        add(&mut totals);
        text.buckets().for_each(|bucket| add(&mut counts[bucket as usize]));
    }
    let all = totals[0] + totals[1];
    let variance = |count: [f32; 2]| {
        let rate = |class: usize| count[class] * all / totals[class] + 2.0;
        let telling = 1.0 + libm::logf(rate(1) / rate(0)).abs();
        let rarity = 1.0 + libm::logf(all / (count[0] + count[1] + 1.0)).max(0.0);
        freedom * telling * telling * rarity / 5.0
    };
    counts.into_iter().map(|count| if count == [0.0; 2] { 0.0 } else { variance(count) }).collect()
}

/// The step after which an example's dual variable equals its error, by bisection.
/// `left` is its target less that variable.
fn best_step(left: f32, score: f32, reach: f32) -> f32 {
    let (mut low, mut high) = (left - 1.0, left);
    for _ in 0..16 {
        let step = f32::midpoint(low, high);
        *(if step < left - sigmoid((score + step * reach).into()) as f32 { &mut low } else { &mut high }) = step;
    }
    f32::midpoint(low, high)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn question(title: &str, body: &str) -> Features {
        Features::default().read_question(title, body).to_kept()
    }

    #[test]
    fn a_feature_of_one_class_may_stray_further() {
        let (tea, gin) = (question("tea", ""), question("gin", ""));
        let variances = variances(&[Example { text: &tea, target: 1.0 }, Example { text: &gin, target: 0.0 }], 1.0);
        // The totals are 2 and 2, so the rates are 1 × 2 + 2 and 0 × 2 + 2. It is in one text, plus one, of four.
        let expected = (1.0 + 2_f32.ln()).powi(3) / 5.0;
        assert!((variances[tea.zone(Zone::Lone)[0] as usize] - expected).abs() < 1e-5);
    }

    /// At the optimum, each weight has moved by the prior covariance times the gradient of the likelihood.
    #[test]
    fn the_fit_leaves_no_gradient() {
        let texts = [question("Best tea?", "I like tea."), question("Is tea hot?", ""), question("Best gin", "Why?")];
        let examples = [(0, 1.0), (1, 0.0), (2, 0.8)].map(|(at, target)| Example { text: &texts[at], target });
        let start = SparseWeights { weights: vec![[0.25; ZONES]; BUCKETS], bias: -2.0 };
        let (model, variances) = (start.fitted_for(60, &examples, 0.5), variances(&examples, 0.5));
        let errors = examples.map(|Example { text, target }| target - sigmoid(model.score(text).into()) as f32);
        assert!((model.bias + 2.0 - errors.iter().sum::<f32>()).abs() < 1e-3);
        for bucket in texts.iter().flat_map(Features::buckets) {
            let gradient = Zone::ALL.map(|zone| {
                let holders = texts.iter().zip(errors).filter(|(text, _)| text.zone(zone).contains(&bucket));
                holders.map(|(text, error)| error * text.value()).sum::<f32>()
            });
            for (row, weight) in COVARIANCE.iter().zip(model.weights[bucket as usize]) {
                let pull: f32 = row.iter().zip(gradient).map(|(covariance, slope)| covariance * slope).sum();
                assert!((weight - 0.25 - variances[bucket as usize] * pull).abs() < 1e-2, "{weight} against {pull}");
            }
        }
    }
}
