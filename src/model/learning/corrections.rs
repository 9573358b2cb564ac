//! What labels add to a fusion that was adapted without them: Platt scaling (1999) of the question view, and then a
//! logistic regression for the answers and signals. A ridge shrinks both towards no change.

use serde::{Deserialize, Serialize};

use super::selection::Weighted;
use crate::model::regression::{self, Point};
use crate::model::{Fusion, Inputs};
use crate::settings::SignalSettings;

/// It takes about a hundred labels to move a weight half of the way that they point.
const RIDGE: f64 = 20.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Corrections {
    /// These three are added to the question's blend.
    pub base: f64,
    pub learned: f64,
    pub bias: f64,
    /// These are added to the fusion's weights.
    pub fusion: [f64; Inputs::COUNT],
}

impl Corrections {
    pub fn fit(sample: &[Weighted], fusion: &Fusion, settings: &SignalSettings) -> Self {
        let questions = sample.iter().map(|weighted| {
            let score = weighted.example.evidence.question;
            let inputs = [score.base.into(), score.learned.into(), f64::from(weighted.sets_balance)];
            point(weighted, fusion.question.apply(score).log_odds(), inputs)
        });
        let [base, learned, bias] = regression::fit(&Vec::from_iter(questions), RIDGE);
        let calibration = Self { base, learned, bias, ..Self::default() };
        let fusion = calibration.apply(fusion.clone());
        let threads = sample.iter().map(|weighted| {
            let inputs = weighted.example.inputs(&fusion, settings);
            point(weighted, fusion.log_odds(&inputs), inputs.values)
        });
        Self { fusion: regression::fit(&Vec::from_iter(threads), RIDGE), ..calibration }
    }

    pub fn apply(&self, mut fusion: Fusion) -> Fusion {
        let blend = &mut fusion.question;
        let to_blend = [(&mut blend.base, self.base), (&mut blend.learned, self.learned), (&mut blend.bias, self.bias)];
        for (weight, by) in to_blend.into_iter().chain(fusion.weights.iter_mut().zip(self.fusion)) {
            *weight += by as f32;
        }
        fusion
    }
}

fn point<const N: usize>(weighted: &Weighted, offset: f64, inputs: [f64; N]) -> Point<N> {
    Point { offset: offset + weighted.shift, inputs, target: weighted.target(), weight: weighted.weight }
}
