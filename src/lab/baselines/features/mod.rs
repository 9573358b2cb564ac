//! From a thread to a sparse vector.

mod grams;
mod heuristics;
mod lexicon;
mod unit;
mod vector;
mod words;

pub use grams::FeatureSet;
pub use heuristics::Heuristic;
pub use lexicon::Lexicon;
pub use unit::Unit;
pub use vector::{Rarity, Space, Term, Vector, Weighting};

use serde::{Deserialize, Serialize};

use crate::model::text::{BUCKETS, Features, Plain, Zone};
use crate::model::thread::WholeThread;
use grams::{Grams, Kind};
use heuristics::Measured;

/// The papers' features are hashed to this many bits.
const FEATURE_BITS: u32 = 22;

/// Everything that decides a thread's vector.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub unit: Unit,
    pub features: FeatureSet,
    pub keep_case: bool,
    pub heuristics: Vec<Heuristic>,
    pub lexicon: Lexicon,
    pub weighting: Weighting,
    /// Scale each vector to a length of one.
    pub unit_length: bool,
}

/// Reusing it avoids allocation.
#[derive(Default)]
pub struct Scratch {
    pub engine: Features,
    grams: Grams,
}

impl Recipe {
    /// Plain term frequencies.
    pub fn new(unit: Unit, features: FeatureSet) -> Self {
        let (heuristics, lexicon) = Default::default();
        Self { unit, features, keep_case: false, heuristics, lexicon, weighting: Weighting::Tf, unit_length: false }
    }

    /// Every feature is below this.
    pub fn dimensions(&self) -> usize {
        if self.features == FeatureSet::Engine { BUCKETS * Zone::ALL.len() } else { 1 << FEATURE_BITS }
    }

    /// Shows `emit` each occurrence of a feature, with what it adds to the vector.
    pub fn read(&self, thread: &WholeThread, scratch: &mut Scratch, mut emit: impl FnMut(u32, f32)) {
        if self.unit.has_question() {
            let (title, body) = (thread.plain_title(), thread.plain_body().text);
            match self.features {
                FeatureSet::Engine => emit_zones(scratch.engine.read_question(&title, &body), 1, &mut emit),
                _ => [&title, &body].iter().for_each(|text| self.emit_grams(text, 0, scratch, &mut emit)),
            }
            if !self.heuristics.is_empty() {
                let question = Measured::new(&title, &body, &self.heuristics);
                for &heuristic in &self.heuristics {
                    let bucket = question.bucket(heuristic, &self.lexicon);
                    emit(self.feature(grams::hash(Kind::Heuristic, [heuristic as u64, bucket as u64])), 1.0);
                }
            }
        }
        let answers = self.unit.answers(thread).iter().map(|answer| Plain::new(&answer.body, thread.body_format).text);
        let answers: Vec<_> = answers.filter(|text| !text.trim().is_empty()).collect();
        for text in &answers {
            match self.features {
                FeatureSet::Engine => emit_zones(scratch.engine.read_answer(text), answers.len(), &mut emit),
                _ => self.emit_grams(text, 1, scratch, &mut emit),
            }
        }
    }

    /// A word of the question and the same word in an answer are on different sides, and so are different features.
    fn emit_grams(&self, text: &str, side: u64, scratch: &mut Scratch, emit: &mut impl FnMut(u32, f32)) {
        for &gram in scratch.grams.read(text, self.features, self.keep_case) {
            emit(self.feature(grams::join(gram, side)), 1.0);
        }
    }

    fn feature(&self, hash: u64) -> u32 {
        (((hash >> 32) * self.dimensions() as u64) >> 32) as u32
    }
}

/// A word's places in all zones lie together, and so share a cache line.
pub fn engine_feature(zone: Zone, bucket: usize) -> usize {
    bucket * Zone::ALL.len() + zone as usize
}

/// The zones and scaling of [`crate::model::Base`], for one of `texts` that are averaged.
fn emit_zones(features: &Features, texts: usize, emit: &mut impl FnMut(u32, f32)) {
    let value = features.value() / texts as f32;
    for zone in Zone::ALL {
        let buckets = features.zone(zone);
        buckets.iter().for_each(|&bucket| emit(engine_feature(zone, bucket as usize) as u32, value));
    }
}
