//! A frozen dense layer, to which training adds a low-rank term. `d_x` is the loss's gradient with respect to `x`.

use serde::{Deserialize, Serialize};

use super::adapters::LowRank;
use super::matrix::{Matrix, MatrixView, Packed, pack};
use super::quantised::Quantised;

/// What the frozen weights are multiplied in. Everything else is in 32-bit floats.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Precision {
    Float,
    Integer,
}

pub struct Dense {
    bias: Vec<f32>,
    forward: Factor,
    backward: Option<Factor>,
}

impl Dense {
    /// `weights` has one row per output.
    pub fn new(weights: &Matrix, bias: Vec<f32>, precision: Precision) -> Self {
        Self { bias, forward: Factor::new(weights.transposed(), precision), backward: None }
    }

    pub fn trainable(weights: &Matrix, bias: Vec<f32>, precision: Precision) -> Self {
        Self { backward: Some(Factor::new(weights.view(), precision)), ..Self::new(weights, bias, precision) }
    }

    pub fn forward(&self, input: &Matrix, adapter: Option<&LowRank>) -> Matrix {
        let mut output = Matrix::repeating(&self.bias, input.height());
        self.forward.add_product(input, &mut output);
        if let Some(adapter) = adapter {
            output.add_product(adapter.narrow(input).view(), adapter.up.view());
        }
        output
    }

    /// Adds to the adapter's `gradient` and to `d_input`.
    pub fn backward(
        &self,
        input: &Matrix,
        d_output: &Matrix,
        (adapter, gradient): (&LowRank, &mut LowRank),
        d_input: &mut Matrix,
    ) {
        let d_narrow = Matrix::product(d_output.view(), adapter.up.transposed());
        gradient.up.add_product(adapter.narrow(input).transposed(), d_output.view());
        gradient.down.add_product(d_narrow.transposed(), input.view());
        d_input.add_product(d_narrow.view(), adapter.down.view());
        self.backward.as_ref().expect("only a trainable network is trained").add_product(d_output, d_input);
    }
}

/// Weights laid out once for the kernel, to be the right side of many products.
enum Factor {
    Float(Packed),
    Integer(Quantised),
}

impl Factor {
    fn new(weights: MatrixView, precision: Precision) -> Self {
        match precision {
            Precision::Float => Self::Float(pack(weights)),
            Precision::Integer => Self::Integer(Quantised::new(weights)),
        }
    }

    fn add_product(&self, left: &Matrix, sum: &mut Matrix) {
        match self {
            Self::Float(weights) => sum.add_packed_product(left.view(), weights),
            Self::Integer(weights) => weights.add_product(left, sum),
        }
    }
}
