//! The frozen part of a model: a weight for each feature in each zone.

use anyhow::{Result, ensure};
use prefetch_index::prefetch_index;
use serde::{Deserialize, Serialize};

use crate::model::text::{BUCKETS, Bucket, Features, Zone};

/// No trained scale or bias comes near this, and sums of numbers below it stay finite.
pub(super) const MAX_MAGNITUDE: f32 = 1e6;

/// Linear weights, trained offline. The default has none, and says 0.5 to everything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Base {
    tables: [ZoneWeights; Zone::ALL.len()],
    pub question_bias: f32,
    pub answer_bias: f32,
}

/// One zone's weights, in a byte each so that they stay in the processor's cache.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct ZoneWeights {
    /// Signed, by bucket.
    #[serde(with = "serde_bytes")]
    steps: Vec<u8>,
    /// The weight of one step.
    scale: f32,
}

impl Default for ZoneWeights {
    fn default() -> Self {
        Self { steps: vec![0; BUCKETS], scale: 0.0 }
    }
}

impl ZoneWeights {
    fn quantise(weights: impl Iterator<Item = f32> + Clone) -> Self {
        let scale = weights.clone().fold(f32::MIN_POSITIVE, |most, weight| most.max(weight.abs())) / 127.0;
        Self { steps: weights.map(|weight| ((weight / scale).round() as i8).cast_unsigned()).collect(), scale }
    }

    fn sum(&self, buckets: &[Bucket]) -> f32 {
        let steps = buckets.iter().map(|&bucket| i32::from(self.steps[bucket as usize].cast_signed()));
        self.scale * steps.sum::<i32>() as f32
    }
}

impl Base {
    /// Rounds the `weight` of each zone and bucket to steps.
    pub fn quantise(weight: impl Fn(Zone, usize) -> f32, question_bias: f32, answer_bias: f32) -> Self {
        let tables = Zone::ALL.map(|zone| ZoneWeights::quantise((0..BUCKETS).map(|bucket| weight(zone, bucket))));
        Self { tables, question_bias, answer_bias }
    }

    /// Whether it was never trained.
    pub fn is_blank(&self) -> bool {
        self.tables.iter().all(|table| table.scale == 0.0)
    }

    pub fn weight(&self, zone: Zone, bucket: Bucket) -> f32 {
        self.tables[zone as usize].sum(&[bucket])
    }

    /// The log-odds that these features add to their view's bias.
    pub fn score(&self, features: &Features) -> f32 {
        Zone::ALL.iter().map(|&zone| self.tables[zone as usize].sum(features.zone(zone))).sum::<f32>()
            * features.value()
    }

    /// For [`Features::read_question_ahead`].
    pub fn prefetch(&self, zone: Zone) -> impl Fn(Bucket) {
        let steps = self.steps(zone).0;
        move |bucket| prefetch_index(steps, bucket as usize)
    }

    /// A zone's signed steps by bucket, and the weight of one.
    pub(super) fn steps(&self, zone: Zone) -> (&[u8], f32) {
        (&self.tables[zone as usize].steps, self.tables[zone as usize].scale)
    }

    pub(super) fn check(&self) -> Result<()> {
        ensure!(self.tables.iter().all(|table| table.steps.len() == BUCKETS), "its weights are incomplete");
        let mut numbers = self.tables.iter().map(|table| table.scale).chain([self.question_bias, self.answer_bias]);
        ensure!(numbers.all(|number| number.abs() < MAX_MAGNITUDE), "a weight is out of range");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_score_is_the_sum_of_weights_over_the_root_of_their_number() {
        let base = Base::quantise(|zone, _| if zone == Zone::Title { 3.0 } else { -0.5 }, 0.0, 0.0);
        // Each word brings itself and a pair.
        let score = base.score(Features::default().read_question("Tea", "Why"));
        assert!((score - (2.0 * 3.0 - 2.0 * 0.5) / 2.0).abs() < 1e-5, "{score}");
    }

    #[test]
    fn rounding_costs_at_most_half_a_step() {
        let weight = |_, bucket| (bucket % 1001) as f32 / 100.0 - 5.0;
        let base = Base::quantise(weight, 0.0, 0.0);
        let error = |bucket| (base.weight(Zone::Asking, bucket as Bucket) - weight(Zone::Asking, bucket)).abs();
        assert!((0..BUCKETS).all(|bucket| error(bucket) <= 5.001 / 127.0 / 2.0));
    }

    #[test]
    fn short_tables_and_wild_numbers_are_refused() {
        let mut short = Base::default();
        short.tables[4].steps.pop();
        let mut wild = Base::default();
        wild.tables[0].scale = f32::NAN;
        assert!(Base::default().check().is_ok() && short.check().is_err() && wild.check().is_err());
    }
}
