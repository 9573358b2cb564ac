//! The pretrained model, read from the three files that the Hugging Face hub holds for it.

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::excerpt::{Excerpt, MAX_TOKENS};
use super::hub;
use super::matrix::{Matrix, add_scaled};
use super::network::{Layer, Network, QUESTIONS_PER_PASS};
use super::ops::{Linear, Norm};
use super::wordpiece::{Token, WordPiece};
use crate::settings::EncoderSettings;
use crate::stored::read_file;
use crate::threads::Thread;

pub struct Base {
    pub(super) network: Network,
    pub(super) wordpiece: WordPiece,
    /// SHA-256 of the vocabulary followed by the weights.
    pub(super) checksum: String,
}

/// What the encoder read of a question, and what it made of it.
#[derive(Serialize)]
pub struct Embedding {
    pub tokens: Vec<Token>,
    /// The top layer's output for the first token.
    pub state: Vec<f32>,
}

impl Base {
    pub fn load(settings: &EncoderSettings) -> Result<Self> {
        let folder = hub::locate(settings)?;
        let [config, vocabulary, weights] = hub::FILES.map(|name| read_file(&folder.join(name)));
        Self::parse(&config?, &vocabulary?, &weights?)
            .with_context(|| format!("{} does not hold a usable BERT model", folder.display()))
    }

    pub fn tokens(&self, text: &str) -> Vec<Token> {
        self.wordpiece.tokens(text)
    }

    pub fn embed<A: Default + Sync>(&self, threads: &[&Thread<A>]) -> Vec<Embedding> {
        let pass = |threads: &[&Thread<A>]| {
            let excerpts = threads.iter().map(|thread| Excerpt::new(thread, &self.wordpiece, MAX_TOKENS));
            let questions = Vec::from_iter(excerpts.map(|excerpt| excerpt.tokens(&self.wordpiece)));
            let (states, _) = self.network.forward(&questions, &[]);
            let pairs = questions.into_iter().zip(states.rows());
            Vec::from_iter(pairs.map(|(tokens, state)| Embedding { tokens, state: state.into() }))
        };
        threads.par_chunks(QUESTIONS_PER_PASS).flat_map_iter(pass).collect()
    }

    fn parse(config: &[u8], vocabulary: &[u8], weights: &[u8]) -> Result<Self> {
        let digest = Sha256::new().chain_update(vocabulary).chain_update(weights).finalize();
        let vocabulary = str::from_utf8(vocabulary).context("vocab.txt")?;
        let config: Config = serde_json::from_slice(config).context("config.json")?;
        config.check()?;
        ensure!(vocabulary.lines().count() <= config.vocab_size, "vocab.txt has more pieces than config.json says");
        let tensors = SafeTensors::deserialize(weights).context("model.safetensors")?;
        Ok(Self {
            network: Weights { config, tensors }.network()?,
            wordpiece: WordPiece::new(vocabulary)?,
            checksum: digest.iter().map(|byte| format!("{byte:02x}")).collect(),
        })
    }
}

#[derive(Deserialize)]
struct Config {
    model_type: String,
    hidden_act: String,
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    max_position_embeddings: usize,
    type_vocab_size: usize,
    vocab_size: usize,
    layer_norm_eps: f32,
}

impl Config {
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

struct Weights<'a> {
    config: Config,
    tensors: SafeTensors<'a>,
}

impl Weights<'_> {
    fn network(&self) -> Result<Network> {
        let Config { hidden_size: width, .. } = self.config;
        let table = |name: &str, height| {
            let values = self.values(&format!("embeddings.{name}_embeddings.weight"), &[height, width])?;
            anyhow::Ok(Matrix { width, values })
        };
        // Every token has the first type, which can thus be added once.
        let types = table("token_type", self.config.type_vocab_size)?;
        let mut positions = table("position", self.config.max_position_embeddings)?;
        positions.rows_mut().for_each(|position| add_scaled(position, 1.0, types.row(0)));
        Ok(Network {
            words: table("word", self.config.vocab_size)?,
            positions,
            norm: self.norm("embeddings")?,
            layers: (0..self.config.num_hidden_layers).map(|index| self.layer(index)).collect::<Result<_>>()?,
        })
    }

    fn layer(&self, index: usize) -> Result<Layer> {
        let Config { hidden_size: width, intermediate_size: expanded, .. } = self.config;
        let layer = format!("encoder.layer.{index}");
        let linear = |parts: &[&str], inputs, outputs| {
            let (mut values, mut bias) = (Vec::new(), Vec::new());
            for part in parts {
                values.extend(self.values(&format!("{layer}.{part}.weight"), &[outputs, inputs])?);
                bias.extend(self.values(&format!("{layer}.{part}.bias"), &[outputs])?);
            }
            anyhow::Ok(Linear::new(Matrix { width: inputs, values }, bias))
        };
        Ok(Layer {
            linears: [
                linear(&["attention.self.query"], width, width)?,
                linear(&["attention.self.key", "attention.self.value"], width, width)?,
                linear(&["attention.output.dense"], width, width)?,
                linear(&["intermediate.dense"], width, expanded)?,
                linear(&["output.dense"], expanded, width)?,
            ],
            attention_norm: self.norm(&format!("{layer}.attention.output"))?,
            output_norm: self.norm(&format!("{layer}.output"))?,
            head_count: self.config.num_attention_heads,
        })
    }

    fn norm(&self, part: &str) -> Result<Norm> {
        let vector = |name| self.values(&format!("{part}.LayerNorm.{name}"), &[self.config.hidden_size]);
        Ok(Norm { scale: vector("weight")?, shift: vector("bias")?, epsilon: self.config.layer_norm_eps })
    }

    fn values(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let tensor = self.tensors.tensor(name)?;
        ensure!(tensor.dtype() == Dtype::F32 && tensor.shape() == shape, "{name} is not {shape:?} 32-bit floats");
        Ok(tensor.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect())
    }
}
