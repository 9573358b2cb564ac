//! A community's own Naive Bayes counts, in integers so that every instance gets the same ones.

use std::f64::consts::LN_2;

use serde::{Deserialize, Serialize};

use super::count_table::{CountTable, Pair};
use crate::contract::Orientation;
use crate::model::text::{BUCKETS, Bucket};

/// A class that has hardly been seen is scaled up by no more than this.
const MAX_SCALE: f64 = 256.0;

/// A smoothed count is below 2^41, so this many multiply to a finite `f64`.
const FACTORS: usize = 24;

/// Multinomial Naive Bayes for one view.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    counts: CountTable,
    totals: [u64; 2],
}

impl Counts {
    /// The weight of one sure lesson.
    pub const UNIT: u32 = 1 << 10;

    /// Takes a pair for every bucket, or none at all.
    pub(super) fn from_dense(pairs: Vec<Pair>, totals: [u64; 2]) -> Self {
        Self { counts: if pairs.is_empty() { CountTable::default() } else { CountTable::Dense(pairs) }, totals }
    }

    pub fn add(&mut self, buckets: &[Bucket], orientation: Orientation, weight: u32) {
        self.change(buckets, orientation, |count| count.saturating_add(weight));
    }

    pub fn subtract(&mut self, buckets: &[Bucket], orientation: Orientation, weight: u32) {
        self.change(buckets, orientation, |count| count.saturating_sub(weight));
    }

    pub fn halve(&mut self) {
        self.counts.halve();
        self.totals = self.counts.sums();
    }

    /// Roughly what they take in memory.
    pub fn size_bytes(&self) -> usize {
        self.counts.size_bytes()
    }

    /// The weight of all features, by orientation.
    pub fn totals(&self) -> [u64; 2] {
        self.totals
    }

    pub fn subjective_share(&self) -> Option<f64> {
        let [objective, subjective] = self.totals.map(|total| total as f64);
        (self.totals != [0; 2]).then(|| subjective / (objective + subjective))
    }

    /// The log-likelihood ratio of subjective, over the root of the number of features. Zero until both classes exist.
    pub fn score<'a>(&self, parts: impl IntoIterator<Item = &'a [Bucket]>) -> f32 {
        if self.totals.contains(&0) {
            return 0.0;
        }
        // Both classes are scaled to one size, so an unseen feature says nothing and the class mix is no evidence.
        let size = (self.totals[0] + self.totals[1]) as f64 / 2.0;
        let scales = self.totals.map(|total| (size / total as f64).min(MAX_SCALE));
        let smoothing = Self::smoothing(size);
        // The ratio is kept as a fraction and a power of two, since a logarithm costs as much as a dozen features.
        let (mut fraction, mut exponent, mut features) = (1.0, 0, 0);
        let mut found = [[0; 2]; 8 * FACTORS];
        for buckets in parts.into_iter().flat_map(|part| part.chunks(8 * FACTORS)) {
            self.counts.read(buckets, &mut found);
            for factors in found[..buckets.len()].chunks(FACTORS) {
                let multiply = |products: [f64; 2], counts: &[u32; 2]| {
                    [0, 1].map(|class| products[class] * (f64::from(counts[class]) * scales[class] + smoothing))
                };
                let [objective, subjective] = factors.iter().fold([1.0; 2], multiply);
                let (rest, power) = libm::frexp(fraction * (subjective / objective));
                (fraction, exponent) = (rest, exponent + power);
            }
            features += buckets.len();
        }
        ((libm::log(fraction) + f64::from(exponent) * LN_2) / (features.max(1) as f64).sqrt()) as f32
    }

    /// Whether counts that were read from a file are safe to use.
    pub(super) fn is_sound(&self) -> bool {
        self.counts.is_sound() && self.totals == self.counts.sums()
    }

    /// Grows with the counts, so that seeing the same traffic again makes the model no surer.
    fn smoothing(class_size: f64) -> f64 {
        (class_size / BUCKETS as f64).max(Self::UNIT.into()) / 2.0
    }

    fn change(&mut self, buckets: &[Bucket], orientation: Orientation, change: impl Fn(u32) -> u32) {
        let mut total = self.totals[orientation as usize];
        self.counts.change(buckets, |pair| {
            let count = &mut pair[orientation as usize];
            let before = std::mem::replace(count, change(*count));
            total = total + u64::from(*count) - u64::from(before);
        });
        self.totals[orientation as usize] = total;
    }
}

#[cfg(test)]
mod tests {
    use linfa::prelude::*;
    use linfa_bayes::{MultinomialNb, NaiveBayes};
    use ndarray::{Array1, Array2};

    use super::*;
    use crate::contract::Orientation::{Objective, Subjective};

    const WORDS: usize = 80;

    fn text(random: &mut fastrand::Rng, orientation: Orientation) -> Vec<Bucket> {
        let chance = |word: u32| if word % 2 == orientation as u32 { 0.7 } else { 0.3 };
        (0..WORDS as u32).filter(|&word| random.f64() < chance(word)).collect()
    }

    fn dense(texts: &[Vec<Bucket>], value: impl Fn(usize) -> f64) -> Array2<f64> {
        let cell = |(row, word): (usize, usize)| f64::from(texts[row].contains(&(word as u32))) * value(row);
        Array2::from_shape_fn((texts.len(), WORDS), cell)
    }

    #[test]
    fn scores_equal_those_of_linfa_bayes() {
        let mut random = fastrand::Rng::with_seed(1);
        let labels = Vec::from_iter((0..30).map(|row| if row % 3 == 0 { Subjective } else { Objective }));
        let texts = Vec::from_iter(labels.iter().map(|&label| text(&mut random, label)));
        let mut counts = Counts::default();
        texts.iter().zip(&labels).for_each(|(text, &label)| counts.add(text, label, Counts::UNIT));

        let size = counts.totals.iter().sum::<u64>() as f64 / 2.0;
        let records = dense(&texts, |row| size / counts.totals[labels[row] as usize] as f64);
        let targets = Array1::from_iter(labels.iter().map(|&label| label as usize));
        let reference = MultinomialNb::params().alpha(0.5).fit(&Dataset::new(records, targets)).unwrap();
        let probes = [Objective, Subjective, Subjective].map(|label| text(&mut random, label));
        let records = dense(&probes, |_| 1.0);
        let likelihoods = reference.joint_log_likelihood(records.view());
        for (row, probe) in probes.iter().enumerate() {
            assert!(probe.len() > FACTORS);
            let expected = likelihoods[&1][row] - likelihoods[&0][row] - 0.5_f64.ln();
            let found = f64::from(counts.score([&probe[..]])) * (probe.len() as f64).sqrt();
            assert!((found - expected).abs() < 1e-4, "{found} against {expected}");
        }
    }

    #[test]
    fn an_empty_or_one_class_model_says_nothing() {
        let mut counts = Counts::default();
        assert_eq!(counts.score([&[1][..]]), 0.0);
        counts.add(&[1], Subjective, Counts::UNIT);
        assert_eq!(counts.score([&[1][..]]), 0.0);
        counts.add(&[2], Objective, Counts::UNIT);
        assert!(counts.score([&[1][..]]) > 0.0);
        assert_eq!((counts.score([&[][..]]), counts.score([&[3][..]])), (0.0, 0.0));
    }

    #[test]
    fn the_largest_and_most_lopsided_counts_score_finitely() {
        let (mut counts, all) = (Counts::default(), Vec::from_iter(0..BUCKETS as Bucket));
        counts.add(&all, Subjective, u32::MAX);
        counts.add(&all, Subjective, u32::MAX);
        counts.add(&all[..FACTORS], Objective, u32::MAX);
        assert!(counts.is_sound() && counts.score([&all[..]]).is_finite());
    }
}
