//! Adam (Kingma and Ba, 2015), with the gradient clipped to unit length.

use super::adapters::Adapters;
use super::matrix::dot;

pub struct Adam {
    mean: Adapters,
    square: Adapters,
    pub steps: i32,
}

impl Adam {
    const MEAN_DECAY: f32 = 0.9;
    const SQUARE_DECAY: f32 = 0.99;
    const EPSILON: f32 = 1e-8;

    pub fn new(adapters: &Adapters) -> Self {
        Self { mean: adapters.zeroed(), square: adapters.zeroed(), steps: 0 }
    }

    pub fn step(&mut self, adapters: &mut Adapters, gradient: &Adapters, rate: f32) {
        self.steps += 1;
        let clip = gradient.parameters().map(|values| dot(values, values)).sum::<f32>().sqrt().max(1.0).recip();
        let rate =
            rate * (1.0 - Self::SQUARE_DECAY.powi(self.steps)).sqrt() / (1.0 - Self::MEAN_DECAY.powi(self.steps));
        let moments = self.mean.parameters_mut().zip(self.square.parameters_mut());
        for ((weights, slopes), (means, squares)) in adapters.parameters_mut().zip(gradient.parameters()).zip(moments) {
            for ((weight, slope), (mean, square)) in weights.iter_mut().zip(slopes).zip(means.iter_mut().zip(squares)) {
                let slope = clip * slope;
                *mean += (1.0 - Self::MEAN_DECAY) * (slope - *mean);
                *square += (1.0 - Self::SQUARE_DECAY) * (slope * slope - *square);
                *weight -= rate * *mean / (square.sqrt() + Self::EPSILON);
            }
        }
    }
}
