//! The second opinion: a pretrained sentence encoder, fine-tuned to tell subjective questions from objective ones.

mod adapters;
mod attention;
mod base;
mod excerpt;
mod hub;
mod matrix;
mod network;
mod ops;
mod training;
mod wordpiece;

pub use crate::model::Opinion;
pub use base::{Base, Embedding};
pub use training::train;

use std::sync::OnceLock;

use anyhow::Result;

use crate::model::sigmoid;
use crate::settings::EncoderSettings;
use crate::threads::Thread;
use adapters::Adapters;

pub struct Encoder {
    settings: EncoderSettings,
    adapters: Adapters,
    /// With the adapters folded in.
    base: OnceLock<Base>,
}

impl Encoder {
    /// Reads the encoder's own files, and leaves each base until it is needed.
    pub fn load(settings: &EncoderSettings) -> Result<Self> {
        Ok(Self { settings: settings.clone(), adapters: Adapters::load(settings.path())?, base: OnceLock::new() })
    }

    /// Loads the base for English or for other languages, which may mean downloading it.
    pub fn prepare(&self, _is_english: bool) -> Result<()> {
        self.base().map(drop)
    }

    /// Whether `assess` can answer for that language with no loading. It never waits.
    pub fn is_prepared(&self, _is_english: bool) -> bool {
        self.base.get().is_some()
    }

    /// Each question comes with whether it is in English, and one that cannot be read gets no opinion.
    /// It uses every thread of the current rayon pool.
    pub fn assess<A: Default + Sync>(&self, questions: &[(&Thread<A>, bool)]) -> Result<Vec<Option<Opinion>>> {
        let embeddings = self.base()?.embed(&Vec::from_iter(questions.iter().map(|&(thread, _)| thread)));
        let opinion = |state| Opinion { p_subjective: sigmoid(self.adapters.logit(state)) as f32, p_no_question: None };
        Ok(embeddings.iter().map(|embedding| Some(opinion(&embedding.state))).collect())
    }

    fn base(&self) -> Result<&Base> {
        if let Some(base) = self.base.get() {
            return Ok(base);
        }
        let mut base = Base::load(&self.settings)?;
        self.adapters.check(&base)?;
        base.network.merge(&self.adapters);
        Ok(self.base.get_or_init(|| base))
    }
}
