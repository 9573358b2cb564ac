//! Sparse vectors with binary, TF or TF-IDF weights.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Recipe, Scratch};
use crate::model::thread::WholeThread;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
pub enum Weighting {
    /// Whether a feature occurs
    Binary,
    /// How often it occurs
    Tf,
    /// How often, times its inverse document frequency
    TfIdf,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Term {
    pub feature: u32,
    /// What Naive Bayes counts.
    pub weight: f32,
    /// The weight after any scaling for the text's length: what a linear model multiplies.
    pub value: f32,
}

/// A feature has one term at most.
pub type Vector = Vec<Term>;

/// How many documents hold each feature. Empty unless the weights are TF-IDF.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rarity {
    documents: u64,
    frequencies: Vec<u32>,
}

impl Rarity {
    pub fn new(recipe: &Recipe) -> Self {
        let dimensions = if recipe.weighting == Weighting::TfIdf { recipe.dimensions() } else { 0 };
        Self { documents: 0, frequencies: vec![0; dimensions] }
    }

    pub fn add(&mut self, vector: &[Term]) {
        if !self.frequencies.is_empty() && !vector.is_empty() {
            self.documents += 1;
            vector.iter().for_each(|term| self.frequencies[term.feature as usize] += 1);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.documents += other.documents;
        self.frequencies.iter_mut().zip(&other.frequencies).for_each(|(sum, more)| *sum += more);
    }

    /// Smoothed, as if one more document held every feature. One where the weights are not TF-IDF.
    pub fn idf(&self, feature: usize) -> f32 {
        let idf = |&frequency| 1.0 + libm::logf((self.documents as f32 + 1.0) / (frequency as f32 + 1.0));
        self.frequencies.get(feature).map_or(1.0, idf)
    }
}

impl Recipe {
    /// The thread's vector before [`Recipe::weigh`].
    pub fn count(&self, thread: &WholeThread, scratch: &mut Scratch) -> Vector {
        let mut terms = Vec::new();
        self.read(thread, scratch, |feature, value| terms.push(Term { feature, weight: 1.0, value }));
        terms.sort_unstable_by_key(|term| term.feature);
        let merge = |repeats: &[Term]| {
            let weight = if self.weighting == Weighting::Binary { 1.0 } else { repeats.len() as f32 };
            let mean_value = repeats.iter().map(|term| term.value).sum::<f32>() / repeats.len() as f32;
            Term { feature: repeats[0].feature, weight, value: weight * mean_value }
        };
        let mut vector: Vector = terms.chunk_by(|one, next| one.feature == next.feature).map(merge).collect();
        vector.shrink_to_fit();
        vector
    }

    pub fn weigh(&self, vector: &mut [Term], rarity: &Rarity) {
        for term in vector.iter_mut() {
            let idf = rarity.idf(term.feature as usize);
            (term.weight, term.value) = (term.weight * idf, term.value * idf);
        }
        if self.unit_length {
            let length = vector.iter().map(|term| term.value * term.value).sum::<f32>().sqrt();
            vector.iter_mut().for_each(|term| term.value /= length);
        }
    }
}

/// The vectors of some threads, in order. Features are renumbered from zero, so that learners' tables are small.
pub struct Space {
    pub vectors: Vec<Vector>,
    /// The recipe's own number for each feature.
    pub vocabulary: Vec<u32>,
    pub rarity: Rarity,
}

impl Space {
    pub fn new(recipe: &Recipe, threads: &[&WholeThread]) -> Self {
        let count = |scratch: &mut Scratch, thread: &&WholeThread| recipe.count(thread, scratch);
        let mut vectors: Vec<_> = threads.par_iter().map_init(Scratch::default, count).collect();
        let mut rarity = Rarity::new(recipe);
        vectors.iter().for_each(|vector| rarity.add(vector));
        vectors.par_iter_mut().for_each(|vector| recipe.weigh(vector, &rarity));
        let (mut numbers, mut vocabulary) = (vec![u32::MAX; recipe.dimensions()], Vec::new());
        for term in vectors.iter_mut().flatten() {
            let number = &mut numbers[term.feature as usize];
            if *number == u32::MAX {
                *number = vocabulary.len() as u32;
                vocabulary.push(term.feature);
            }
            term.feature = *number;
        }
        Self { vectors, vocabulary, rarity }
    }

    #[cfg(test)]
    pub fn of_rows<const N: usize>(rows: &[[f32; N]]) -> Self {
        let term = |(feature, &value): (u32, &f32)| (value != 0.0).then_some(Term { feature, weight: value, value });
        let vectors = rows.iter().map(|row| (0..).zip(row).filter_map(term).collect()).collect();
        Self { vectors, vocabulary: (0..N as u32).collect(), rarity: Rarity::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::super::{FeatureSet, Unit};
    use super::*;
    use crate::model::thread::Answer;

    /// The sorted values of "tea tea milk", in a corpus with "tea".
    fn values(weighting: Weighting, unit_length: bool) -> Vec<f32> {
        let threads =
            ["tea tea milk", "tea"].map(|title| WholeThread { title: title.into(), ..WholeThread::default() });
        let recipe = Recipe { weighting, unit_length, ..Recipe::new(Unit::Question, FeatureSet::Words) };
        let space = Space::new(&recipe, &threads.each_ref());
        let mut values: Vec<_> = space.vectors[0].iter().map(|term| (term.value * 1e4).round() / 1e4).collect();
        values.sort_by(f32::total_cmp);
        values
    }

    #[test]
    fn weights_match_hand_arithmetic() {
        assert_eq!(values(Weighting::Binary, false), [1.0, 1.0]);
        assert_eq!(values(Weighting::Tf, false), [1.0, 2.0]);
        // 1 + ln(3/2) for milk, and 2 × (1 + ln(3/3)) for tea.
        assert_eq!(values(Weighting::TfIdf, false), [1.4055, 2.0]);
        assert_eq!(values(Weighting::Tf, true), [0.4472, 0.8944]);
    }

    #[test]
    fn each_unit_reads_its_own_text() {
        let answer = |body: &str, score| Answer { body: body.into(), score: Some(score), ..Answer::default() };
        let answers = vec![answer("c d e f", 0), answer("a b", 5)];
        let thread = WholeThread { title: "a".into(), answers, ..WholeThread::default() };
        let terms = |unit| Recipe::new(unit, FeatureSet::Words).count(&thread, &mut Scratch::default()).len();
        let units = [Unit::Question, Unit::BestAns, Unit::AllAns, Unit::QBestans, Unit::QAllans];
        assert_eq!(units.map(terms), [1, 2, 6, 1 + 2, 1 + 6]);
    }
}
