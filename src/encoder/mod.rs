//! The second opinion: a pretrained sentence encoder, fine-tuned to tell subjective questions from objective ones.

mod adapters;
mod attention;
mod base;
mod excerpt;
mod hub;
mod matrix;
mod network;
mod ops;
mod review;
mod training;
mod wordpiece;

pub use base::{Base, Embedding};
pub use review::{review, review_beside_routing};
pub use training::train;

use anyhow::Result;

use crate::model::sigmoid;
use crate::settings::EncoderSettings;
use crate::threads::Thread;
use adapters::Adapters;

pub struct Encoder {
    /// With the adapters folded in.
    base: Base,
    adapters: Adapters,
}

impl Encoder {
    pub fn load(settings: &EncoderSettings) -> Result<Self> {
        let adapters = Adapters::load(settings.path())?;
        let mut base = Base::load(settings)?;
        adapters.check(&base)?;
        base.network.merge(&adapters);
        Ok(Self { base, adapters })
    }

    /// The probability that each question is subjective. It uses every thread of the current rayon pool.
    pub fn assess<A: Default + Sync>(&self, threads: &[&Thread<A>]) -> Vec<f64> {
        self.base.embed(threads).iter().map(|embedding| sigmoid(self.adapters.logit(&embedding.state))).collect()
    }
}
