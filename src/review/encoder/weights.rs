//! A BERT's `config.json` and `model.safetensors`, and the network that they make.

use std::fs::File;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, ensure};
use safetensors::Dtype;
use safetensors::tensor::Metadata;
use serde::Deserialize;

use super::adapters::LayerAdapters;
use super::excerpt::MAX_TOKENS;
use super::linear::{Dense, Precision};
use super::matrix::{Matrix, add_scaled};
use super::network::{LINEARS, Layer, Network, Pooling};
use super::ops::Norm;
use super::tensor::Tensor;

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

/// The tensors that make each of a layer's dense parts, in the order of `Layer::linears`.
const LINEAR_NAMES: [&[&str]; LINEARS] = [
    &["attention.self.query"],
    &["attention.self.key", "attention.self.value"],
    &["attention.output.dense"],
    &["intermediate.dense"],
    &["output.dense"],
];

#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// These adapters, from the top layer down, are folded into the weights, after which they cost nothing to apply.
    Inference(&'a [LayerAdapters]),
    Training,
}

#[derive(Deserialize)]
pub struct Config {
    model_type: String,
    hidden_act: String,
    pub hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    pub num_hidden_layers: usize,
    max_position_embeddings: usize,
    type_vocab_size: usize,
    vocab_size: usize,
    layer_norm_eps: f32,
}

impl Config {
    /// The inputs and outputs of each of a layer's dense parts.
    pub fn shapes(&self) -> [(usize, usize); LINEARS] {
        let (width, expanded) = (self.hidden_size, self.intermediate_size);
        [(width, width), (width, 2 * width), (width, width), (width, expanded), (expanded, width)]
    }

    fn check(&self) -> Result<()> {
        ensure!(self.model_type == "bert", "its type is {}", self.model_type);
        ensure!(self.hidden_act == "gelu", "its activation is {}, not gelu", self.hidden_act);
        ensure!(self.max_position_embeddings >= MAX_TOKENS, "it reads fewer than {MAX_TOKENS} tokens");
        let sizes = [self.hidden_size, self.intermediate_size, self.num_hidden_layers, self.type_vocab_size];
        ensure!(!sizes.contains(&0), "config.json gives a size of zero");
        ensure!(self.hidden_size.is_multiple_of(self.num_attention_heads), "its heads do not divide its width");
        ensure!(self.layer_norm_eps > 0.0, "layer_norm_eps is not positive");
        Ok(())
    }
}

pub struct Weights {
    pub config: Config,
    file: File,
    index: Metadata,
    data_start: u64,
}

impl Weights {
    /// Reads only the file's index.
    pub fn open(config: Config, file: File) -> Result<Self> {
        config.check()?;
        let mut length = [0; size_of::<u64>()];
        file.read_exact_at(&mut length, 0)?;
        let (header_start, header_bytes) = (length.len() as u64, u64::from_le_bytes(length));
        ensure!(header_bytes <= MAX_HEADER_BYTES, "it is not a safetensors file");
        let mut header = vec![0; header_bytes as usize];
        file.read_exact_at(&mut header, header_start)?;
        let (index, data_start): (Metadata, _) = (serde_json::from_slice(&header)?, header_start + header_bytes);
        ensure!(file.metadata()?.len().checked_sub(data_start) == Some(index.data_len() as u64), "its length is wrong");
        let weights = Self { config, file, index, data_start };
        // The sizes in the config decide how much memory is asked for, so the file must bear them out first.
        let Config { hidden_size, intermediate_size, num_hidden_layers, vocab_size, .. } = weights.config;
        weights.table("word", vocab_size)?;
        let top = num_hidden_layers - 1;
        weights.tensor(&format!("encoder.layer.{top}.output.dense.weight"), &[hidden_size, intermediate_size])?;
        Ok(weights)
    }

    pub fn network(&self, precision: Precision, pooling: Pooling, purpose: Purpose) -> Result<Network> {
        // Every token has the first type, which can thus be added once.
        let types = self.table("token_type", self.config.type_vocab_size)?.read()?;
        let mut positions = self.table("position", self.config.max_position_embeddings)?.read()?;
        positions.rows_mut().for_each(|position| add_scaled(position, 1.0, types.row(0)));
        let layers = (0..self.config.num_hidden_layers).map(|index| self.layer(index, precision, purpose));
        Ok(Network {
            words: self.table("word", self.config.vocab_size)?,
            positions,
            norm: self.norm("embeddings")?,
            layers: layers.collect::<Result<_>>()?,
            pooling,
        })
    }

    fn layer(&self, index: usize, precision: Precision, purpose: Purpose) -> Result<Layer> {
        let (layer, layers_above) = (format!("encoder.layer.{index}"), self.config.num_hidden_layers - 1 - index);
        let linear = |part: usize| {
            let (names, (inputs, outputs)) = (LINEAR_NAMES[part], self.config.shapes()[part]);
            let (mut weights, mut bias, height) = (Matrix::zeros(0, inputs), Vec::new(), outputs / names.len());
            for name in names {
                weights.values.extend(self.values(&format!("{layer}.{name}.weight"), &[height, inputs])?);
                bias.extend(self.values(&format!("{layer}.{name}.bias"), &[height])?);
            }
            let Purpose::Inference(adapters) = purpose else { return Ok(Dense::trainable(&weights, bias, precision)) };
            if let Some(adapter) = adapters.get(layers_above).map(|all| &all[part]) {
                weights.add_product(adapter.up.transposed(), adapter.down.view());
            }
            Ok(Dense::new(&weights, bias, precision))
        };
        Ok(Layer {
            linears: (0..LINEARS).map(linear).collect::<Result<_>>()?,
            attention_norm: self.norm(&format!("{layer}.attention.output"))?,
            output_norm: self.norm(&format!("{layer}.output"))?,
            head_count: self.config.num_attention_heads,
            precision,
        })
    }

    fn norm(&self, part: &str) -> Result<Norm> {
        let vector = |name| self.values(&format!("{part}.LayerNorm.{name}"), &[self.config.hidden_size]);
        Ok(Norm { scale: vector("weight")?, shift: vector("bias")?, epsilon: self.config.layer_norm_eps })
    }

    fn table(&self, name: &str, height: usize) -> Result<Tensor> {
        self.tensor(&format!("embeddings.{name}_embeddings.weight"), &[height, self.config.hidden_size])
    }

    fn values(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        Ok(self.tensor(name, shape)?.read()?.values)
    }

    fn tensor(&self, name: &str, shape: &[usize]) -> Result<Tensor> {
        let info = self.index.info(name).with_context(|| format!("the base has no tensor {name}"))?;
        ensure!(info.dtype == Dtype::F32 && info.shape == shape, "{name} is not {shape:?} 32-bit floats");
        let (file, start) = (self.file.try_clone()?, self.data_start + info.data_offsets.0 as u64);
        Ok(Tensor { file, start, height: shape[0], width: shape[1..].iter().product() })
    }
}
