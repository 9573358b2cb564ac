//! Logistic regression on hashed features, by dual coordinate ascent (Shalev-Shwartz and Zhang, 2013).

use crate::model::sigmoid;
use crate::text::{BUCKETS, Features, Zone};

const EPOCHS: usize = 8;
const ZONES: usize = Zone::ALL.len();

/// The prior covariance of one feature's weights in the zones: what a word does in one, it mostly does in the others.
const COVARIANCE: [[f32; ZONES]; ZONES] =
    [[1.5, 1.0, 0.7, 0.0], [1.0, 1.5, 0.7, 0.0], [0.7, 0.7, 1.0, 0.0], [0.0, 0.0, 0.0, 1.0]];

pub struct Text<'a> {
    pub features: &'a Features,
    /// The probability of subjective.
    pub target: f32,
    pub weight: f32,
}

pub struct Linear {
    pub weights: Vec<[f32; ZONES]>,
    pub bias: f32,
}

impl Linear {
    pub fn fit(texts: &[Text]) -> Self {
        let mut model = Self { weights: vec![[0.0; ZONES]; BUCKETS], bias: 0.0 };
        let norms: Vec<f32> = texts.iter().map(|text| model.norm(text.features)).collect();
        let mut duals = vec![0.0; texts.len()];
        let (mut order, mut random) = (Vec::from_iter(0..texts.len()), fastrand::Rng::with_seed(0));
        for _ in 0..EPOCHS {
            random.shuffle(&mut order);
            for &index in &order {
                let text = &texts[index];
                let step = best_step(text, model.score(text.features), norms[index], duals[index]);
                duals[index] += step;
                model.add(text.features, step);
            }
        }
        model
    }

    pub fn score(&self, features: &Features) -> f32 {
        let score = |zone: Zone| {
            let buckets = features.zone(zone);
            let sum: f32 = buckets.iter().map(|&bucket| self.weights[bucket as usize][zone as usize]).sum();
            sum / (buckets.len().max(1) as f32).sqrt()
        };
        self.bias + Zone::ALL.map(score).iter().sum::<f32>()
    }

    fn add(&mut self, features: &Features, step: f32) {
        self.bias += step;
        for zone in Zone::ALL {
            let buckets = features.zone(zone);
            let steps = COVARIANCE[zone as usize].map(|share| share * step / (buckets.len().max(1) as f32).sqrt());
            for &bucket in buckets {
                self.weights[bucket as usize].iter_mut().zip(steps).for_each(|(weight, step)| *weight += step);
            }
        }
    }

    /// How far a step of one moves this text's own score. The model must be empty, and is left so.
    fn norm(&mut self, features: &Features) -> f32 {
        self.add(features, 1.0);
        let norm = self.score(features);
        features.buckets().for_each(|bucket| self.weights[bucket as usize] = [0.0; ZONES]);
        self.bias = 0.0;
        norm
    }
}

/// The step after which the text's dual variable equals its weighted error, by bisection.
fn best_step(text: &Text, score: f32, norm: f32, dual: f32) -> f32 {
    let (mut low, mut high) = (text.weight * (text.target - 1.0) - dual, text.weight * text.target - dual);
    for _ in 0..14 {
        let step = f32::midpoint(low, high);
        let error = text.target - sigmoid((score + step * norm).into()) as f32;
        *(if dual + step < text.weight * error { &mut low } else { &mut high }) = step;
    }
    f32::midpoint(low, high)
}
