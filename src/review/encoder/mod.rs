//! The second opinion: pretrained sentence encoders, fine-tuned to tell subjective questions from objective ones.

mod adam;
mod adapters;
mod attention;
mod base;
mod excerpt;
mod exits;
mod file;
mod hub;
mod linear;
mod matrix;
mod network;
mod ops;
mod origin;
mod quantised;
mod slot;
mod tensor;
mod tokenizer;
mod training;
mod tuned;
mod weights;

pub use crate::model::Opinion;
pub use base::{Base, Embedding};
pub use training::train;

use std::sync::OnceLock;
use std::thread;

use anyhow::{Result, anyhow};
use parking_lot::Mutex;
use rayon::ThreadPoolBuilder;

use crate::model::thread::WholeThread;
use crate::settings::EncoderSettings;
use adapters::Adapters;
use slot::Slot;
use tuned::Tuned;

/// One checks the weights while the other reads the vocabulary.
const LOADING_THREADS: usize = 2;

pub struct Encoder {
    english: Lazy,
    /// Without it, the other one reads every language.
    multilingual: Option<Lazy>,
}

impl Encoder {
    /// Reads the encoder's own files, and leaves each base until it is needed.
    pub fn load(settings: &EncoderSettings) -> Result<Self> {
        // Only its owner knows which languages a file of their own was trained on.
        let has_both = settings.path().is_none() || settings.multilingual_path().is_some();
        let multilingual = has_both.then(|| Lazy::new(settings, false)).transpose()?;
        Ok(Self { english: Lazy::new(settings, true)?, multilingual })
    }

    /// Loads the base for English or for other languages, which may mean downloading it.
    pub fn prepare(&self, is_english: bool) -> Result<()> {
        self.choose(is_english).get().map(drop)
    }

    /// Whether `assess` can answer for that language with no loading. It never waits.
    pub fn is_prepared(&self, is_english: bool) -> bool {
        self.choose(is_english).tuned.get().is_some()
    }

    /// Each question comes with whether it is in English, and one that cannot be read gets no opinion.
    /// It uses every thread of the current rayon pool.
    pub fn assess<A: Default + Sync>(&self, questions: &[(&WholeThread<A>, bool)]) -> Result<Vec<Option<Opinion>>> {
        let mut opinions = vec![None; questions.len()];
        for is_english in [true, false] {
            let share = opinions.iter_mut().zip(questions).filter(|(_, question)| question.1 == is_english);
            let (places, threads): (Vec<_>, Vec<_>) = share.map(|(place, question)| (place, question.0)).unzip();
            if !threads.is_empty() {
                let assessed = self.choose(is_english).get()?.assess(&threads)?;
                places.into_iter().zip(assessed).for_each(|(place, opinion)| *place = opinion);
            }
        }
        Ok(opinions)
    }

    fn choose(&self, is_english: bool) -> &Lazy {
        self.multilingual.as_ref().filter(|_| !is_english).unwrap_or(&self.english)
    }
}

/// An encoder whose base is loaded once, by whoever needs it first. After a failure the next caller tries again.
struct Lazy {
    settings: EncoderSettings,
    is_english: bool,
    candidates: Mutex<Vec<Adapters>>,
    tuned: OnceLock<Tuned>,
}

impl Lazy {
    fn new(settings: &EncoderSettings, is_english: bool) -> Result<Self> {
        let candidates = Slot::new(settings, is_english).candidates()?.into();
        Ok(Self { settings: settings.clone(), is_english, candidates, tuned: OnceLock::new() })
    }

    fn get(&self) -> Result<&Tuned> {
        let candidates = &*self.candidates.lock();
        if let Some(tuned) = self.tuned.get() {
            return Ok(tuned);
        }
        let slot = Slot::new(&self.settings, self.is_english);
        let load = || Base::load_for(&slot, candidates).and_then(|(base, adapters)| Tuned::new(base, adapters));
        // Loading has threads of its own, because those of the caller's pool may all be waiting for the lock.
        let pool = ThreadPoolBuilder::new().num_threads(LOADING_THREADS).build()?;
        let loaded = thread::scope(|scope| scope.spawn(|| pool.install(load)).join());
        let tuned = loaded.map_err(|_| anyhow!("a thread panicked"))??;
        Ok(self.tuned.get_or_init(|| tuned))
    }
}
