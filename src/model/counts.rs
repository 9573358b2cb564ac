//! The platform's own Naive Bayes counts, in integers so that every instance gets the same ones.

use serde::{Deserialize, Serialize};

use crate::contract::Orientation;
use crate::text::{BUCKETS, Bucket, Features};

/// Multinomial Naive Bayes counts for one view.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    /// Empty until the first lesson.
    counts: Vec<[u32; 2]>,
    totals: [u64; 2],
}

impl Counts {
    /// The weight of one sure lesson.
    pub const UNIT: u32 = 1 << 10;

    pub fn add(&mut self, buckets: &[Bucket], orientation: Orientation, weight: u32) {
        self.counts.resize(BUCKETS, [0; 2]);
        for &bucket in buckets {
            let count = &mut self.counts[bucket as usize][orientation as usize];
            *count = count.saturating_add(weight);
        }
        self.totals[orientation as usize] += buckets.len() as u64 * u64::from(weight);
    }

    pub fn subtract(&mut self, buckets: &[Bucket], orientation: Orientation, weight: u32) {
        self.counts.resize(BUCKETS, [0; 2]);
        for &bucket in buckets {
            let count = &mut self.counts[bucket as usize][orientation as usize];
            let taken = weight.min(*count);
            *count -= taken;
            self.totals[orientation as usize] -= u64::from(taken);
        }
    }

    pub fn halve(&mut self) {
        self.counts.as_flattened_mut().iter_mut().for_each(|count| *count /= 2);
        self.totals = [0, 1].map(|class| self.counts.iter().map(|pair| u64::from(pair[class])).sum());
    }

    /// The log-odds of subjective, over the root of the number of features.
    pub fn score(&self, features: &Features) -> f32 {
        if self.totals.contains(&0) {
            return 0.0;
        }
        let mean = (self.totals[0] + self.totals[1]) as f64 / 2.0;
        let scales = self.totals.map(|total| mean / total as f64);
        let likelihood = |bucket: Bucket, class: usize| {
            f64::from(self.counts[bucket as usize][class]) * scales[class] + f64::from(Self::UNIT)
        };
        let sum: f64 = features.buckets().map(|bucket| libm::log(likelihood(bucket, 1) / likelihood(bucket, 0))).sum();
        (0.3 * sum / (features.buckets().count().max(1) as f64).sqrt()) as f32
    }
}
