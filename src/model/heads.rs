//! A community's corrections to the encoders' heads: one linear function of the embedding for each encoder.

use serde::{Deserialize, Serialize};

use super::base::MAX_MAGNITUDE;
use crate::contract::{Embedding, EmbeddingSpace};

/// Enough for the English and the multilingual encoder, before and after both were replaced.
pub const MAX_HEADS: usize = 4;

/// The most log-odds that a correction adds. It can just overturn the surest assessment.
const MAX_CORRECTION: f32 = 10.0;

/// The oldest comes first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Heads(Vec<Head>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub encoder: u32,
    pub weights: Vec<f32>,
    pub bias: f32,
}

impl Head {
    /// Whether it gives a finite score for any embedding.
    pub(super) fn is_sound(&self) -> bool {
        self.weights.iter().chain([&self.bias]).all(|weight| weight.abs() < MAX_MAGNITUDE)
    }

    fn space(&self) -> EmbeddingSpace {
        EmbeddingSpace { encoder: self.encoder, width: self.weights.len() }
    }
}

impl Heads {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The log-odds that it adds to an assessment. It adds nothing to that of an encoder which it never saw.
    pub fn score(&self, embedding: &Embedding) -> f32 {
        let Some(head) = self.0.iter().find(|head| head.space() == embedding.space()) else { return 0.0 };
        let sum: f32 = head.weights.iter().zip(embedding.values()).map(|(weight, value)| weight * value).sum();
        (head.bias + sum).clamp(-MAX_CORRECTION, MAX_CORRECTION)
    }

    /// Adds a correction on top of any that its encoder has.
    pub fn add(&mut self, head: Head) {
        match self.0.iter_mut().find(|known| known.space() == head.space()) {
            Some(known) => {
                known.weights.iter_mut().zip(head.weights).for_each(|(weight, more)| *weight += more);
                known.bias += head.bias;
            }
            None => self.0.push(head),
        }
        self.0.drain(..self.0.len().saturating_sub(MAX_HEADS));
    }

    pub(super) fn is_sound(&self) -> bool {
        self.0.len() <= MAX_HEADS && self.0.iter().all(Head::is_sound)
    }
}
