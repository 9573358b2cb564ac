use serde::{Deserialize, Serialize};

use crate::text::{BUCKETS, Features, Zone};

/// Linear weights, trained offline. The default has none, and says 0.5 to everything.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Base {
    /// A bucket's weights in all zones lie together, and so share a cache line.
    pub weights: Vec<[i8; Zone::ALL.len()]>,
    /// The log-odds of one step of weight, by zone.
    pub scales: [f32; Zone::ALL.len()],
    pub question_bias: f32,
    pub answer_bias: f32,
}

impl Default for Base {
    fn default() -> Self {
        let weights = vec![Default::default(); BUCKETS];
        Self { weights, scales: Default::default(), question_bias: 0.0, answer_bias: 0.0 }
    }
}

impl Base {
    /// Each zone adds the sum of its weights over the root of their number.
    pub(super) fn score(&self, features: &Features, zones: &[Zone]) -> f32 {
        let score = |&zone: &Zone| {
            let buckets = features.zone(zone);
            let sum: i64 = buckets.iter().map(|&bucket| i64::from(self.weights[bucket as usize][zone as usize])).sum();
            self.scales[zone as usize] * sum as f32 / (buckets.len().max(1) as f32).sqrt()
        };
        zones.iter().map(score).sum()
    }
}
