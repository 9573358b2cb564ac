//! What fine-tuning adds to the base model: low-rank adapters (Hu et al., 2021) and a linear head.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::base::Base;
use super::matrix::{Matrix, dot};
use super::network::LINEARS;
use crate::stored::{self, Format};

/// The version also covers how a question becomes tokens.
const FORMAT: Format = Format { name: "askroute encoder", version: 1 };
const RANK: usize = 16;

/// A change to a dense layer's weights, as the product of two thin matrices.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Adapters {
    base_checksum: String,
    /// From the top layer down.
    pub layers: Vec<LayerAdapters>,
    pub head: Vec<f32>,
    pub bias: [f32; 1],
}

impl Adapters {
    /// Adapters that change nothing yet.
    pub fn untrained(base: &Base, random: &mut fastrand::Rng) -> Self {
        let mut low_rank = |(inputs, outputs): (usize, usize)| {
            let mut down = Matrix::zeros(RANK, inputs);
            down.values.fill_with(|| (2.0 * random.f32() - 1.0) * (3.0 / inputs as f32).sqrt());
            LowRank { down, up: Matrix::zeros(RANK, outputs) }
        };
        let layers = base.network.layers.iter().rev();
        Self {
            base_checksum: base.checksum.clone(),
            layers: layers.map(|layer| layer.linears.each_ref().map(|linear| low_rank(linear.shape()))).collect(),
            head: vec![0.0; base.network.width()],
            bias: [0.0],
        }
    }

    /// The adapters in this file, or those inside the binary.
    pub fn load(path: Option<&Path>) -> Result<Self> {
        match path {
            Some(path) => FORMAT.decode(&stored::read_file(path)?).with_context(|| path.display().to_string()),
            None => FORMAT.decode(include_bytes!("../../models/encoder.askroute")),
        }
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        FORMAT.encode(self)
    }

    /// Refuses a base other than the one these were trained on.
    pub fn check(&self, base: &Base) -> Result<()> {
        ensure!(
            self.base_checksum == base.checksum,
            "the encoder was trained on a base model with checksum {}, but encoder.base has {}",
            self.base_checksum,
            base.checksum
        );
        let expected = Self::untrained(base, &mut fastrand::Rng::new());
        ensure!(self.shapes().eq(expected.shapes()), "the encoder file does not fit its base model");
        ensure!(
            self.parameters().flatten().all(|value| value.is_finite()),
            "the encoder has weights that are not finite"
        );
        Ok(())
    }

    pub fn logit(&self, state: &[f32]) -> f64 {
        (dot(&self.head, state) + self.bias[0]).into()
    }

    pub fn zeroed(&self) -> Self {
        let mut zeroed = self.clone();
        zeroed.parameters_mut().for_each(|values| values.fill(0.0));
        zeroed
    }

    pub fn parameters(&self) -> impl Iterator<Item = &[f32]> {
        self.matrices().map(|matrix| &matrix.values[..]).chain([&self.head[..], &self.bias[..]])
    }

    pub fn parameters_mut(&mut self) -> impl Iterator<Item = &mut [f32]> {
        let matrices = self.layers.iter_mut().flatten().flat_map(|adapter| [&mut adapter.down, &mut adapter.up]);
        matrices.map(|matrix| &mut matrix.values[..]).chain([&mut self.head[..], &mut self.bias[..]])
    }

    fn matrices(&self) -> impl Iterator<Item = &Matrix> {
        self.layers.iter().flatten().flat_map(|adapter| [&adapter.down, &adapter.up])
    }

    fn shapes(&self) -> impl Iterator<Item = usize> {
        self.matrices().map(|matrix| matrix.width).chain(self.parameters().map(<[f32]>::len))
    }
}
