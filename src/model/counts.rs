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
    pub fn add(&mut self, buckets: &[Bucket], orientation: Orientation, weight: u32) {
        self.counts.resize(BUCKETS, [0; 2]);
        for &bucket in buckets {
            self.counts[bucket as usize][orientation as usize] += weight;
            self.totals[orientation as usize] += u64::from(weight);
        }
    }

    /// The log-odds of subjective, over the root of the number of features.
    pub fn score(&self, features: &Features) -> f32 {
        if self.counts.is_empty() {
            return 0.0;
        }
        let likelihood = |bucket: Bucket, class: usize| {
            (f64::from(self.counts[bucket as usize][class]) + 1.0) / (self.totals[class] + BUCKETS as u64) as f64
        };
        let sum: f64 = features.buckets().map(|bucket| libm::log(likelihood(bucket, 1) / likelihood(bucket, 0))).sum();
        (sum / (features.buckets().count().max(1) as f64).sqrt()) as f32
    }
}
