//! What fine-tuning adds to the base model: low-rank adapters (Hu et al., 2021) and linear heads.

use anyhow::{Result, ensure};
use fastrand::Rng;

use super::base::Base;
use super::exits::Exit;
use super::linear::Precision;
use super::matrix::{Matrix, dot};
use super::network::{LINEARS, Pooling};
use super::origin::Origin;

const RANK: usize = 16;

/// Lower layers stay as they are, which saves their backward pass.
const MAX_ADAPTED_LAYERS: usize = 9;

/// A change to a dense layer's weights, as the product of two thin matrices.
#[derive(Clone, Debug, PartialEq)]
pub struct LowRank {
    pub down: Matrix,
    pub up: Matrix,
}

impl LowRank {
    pub fn narrow(&self, input: &Matrix) -> Matrix {
        Matrix::product(input.view(), self.down.transposed())
    }
}

pub type LayerAdapters = [LowRank; LINEARS];

/// Logistic regression on the network's output.
#[derive(Clone, Debug, PartialEq)]
pub struct Head {
    pub weights: Vec<f32>,
    pub bias: [f32; 1],
}

impl Head {
    pub fn untrained(width: usize) -> Self {
        Self { weights: vec![0.0; width], bias: [0.0] }
    }

    pub fn logit(&self, state: &[f32]) -> f64 {
        (dot(&self.weights, state) + self.bias[0]).into()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Adapters {
    pub base: Origin,
    pub precision: Precision,
    pub pooling: Pooling,
    /// From the top layer down.
    pub layers: Vec<LayerAdapters>,
    pub subjective: Head,
    pub no_question: Option<Head>,
    /// From the lowest up. They are fitted last, and are no `parameters`.
    pub exits: Vec<Exit>,
}

impl Adapters {
    /// Adapters that change nothing yet.
    pub fn untrained(base: &Base, random: &mut Rng) -> Self {
        let config = &base.weights.config;
        let mut low_rank = |(inputs, outputs): (usize, usize)| {
            let mut down = Matrix::zeros(RANK, inputs);
            down.values.fill_with(|| (2.0 * random.f32() - 1.0) * (3.0 / inputs as f32).sqrt());
            LowRank { down, up: Matrix::zeros(RANK, outputs) }
        };
        let depth = config.num_hidden_layers.min(MAX_ADAPTED_LAYERS);
        Self {
            base: base.origin.clone(),
            precision: Precision::Integer,
            pooling: Pooling::Mean,
            layers: (0..depth).map(|_| config.shapes().map(&mut low_rank)).collect(),
            subjective: Head::untrained(config.hidden_size),
            no_question: None,
            exits: Vec::new(),
        }
    }

    /// Refuses weights that could not have been trained on this base.
    pub fn check(&self, base: &Base) -> Result<()> {
        let config = &base.weights.config;
        let is_thin = |matrix: &Matrix, width| matrix.width == width && matrix.values.len() == RANK * width;
        let fits = |(adapter, (inputs, outputs)): (&LowRank, _)| {
            is_thin(&adapter.down, inputs) && is_thin(&adapter.up, outputs)
        };
        let exit_heads = || self.exits.iter().flat_map(|exit| &exit.heads).map(|(head, _)| head);
        let is_exit = |exit: &Exit| {
            (1..config.num_hidden_layers).contains(&exit.depth) && exit.heads.len() == self.heads().count()
        };
        ensure!(
            self.layers.len() <= config.num_hidden_layers
                && self.layers.iter().all(|layer| layer.iter().zip(config.shapes()).all(fits))
                && self.exits.iter().all(is_exit)
                && self.exits.is_sorted_by(|lower, upper| lower.depth < upper.depth)
                && self.heads().chain(exit_heads()).all(|head| head.weights.len() == config.hidden_size),
            "the encoder file does not fit its base model"
        );
        let of_exits = exit_heads().flat_map(|head| [&head.weights[..], &head.bias[..]]);
        let is_finite = self.parameters().chain(of_exits).flatten().all(|value| value.is_finite());
        ensure!(is_finite, "the encoder has weights that are not finite");
        Ok(())
    }

    pub fn zeroed(&self) -> Self {
        let mut zeroed = self.clone();
        zeroed.parameters_mut().for_each(|values| values.fill(0.0));
        zeroed
    }

    /// The head for subjective, then any for no question.
    pub fn heads(&self) -> impl Iterator<Item = &Head> {
        std::iter::once(&self.subjective).chain(&self.no_question)
    }

    pub fn heads_mut(&mut self) -> impl Iterator<Item = &mut Head> {
        std::iter::once(&mut self.subjective).chain(&mut self.no_question)
    }

    pub fn parameters(&self) -> impl Iterator<Item = &[f32]> {
        let matrices = self.layers.iter().flatten().flat_map(|adapter| [&adapter.down, &adapter.up]);
        let heads = self.heads().flat_map(|head| [&head.weights[..], &head.bias[..]]);
        matrices.map(|matrix| &matrix.values[..]).chain(heads)
    }

    pub fn parameters_mut(&mut self) -> impl Iterator<Item = &mut [f32]> {
        let matrices = self.layers.iter_mut().flatten().flat_map(|adapter| [&mut adapter.down, &mut adapter.up]);
        let heads = std::iter::once(&mut self.subjective).chain(&mut self.no_question);
        let heads = heads.flat_map(|head| [&mut head.weights[..], &mut head.bias[..]]);
        matrices.map(|matrix| &mut matrix.values[..]).chain(heads)
    }
}
