//! Running tallies over the last couple of thousand threads, for the guard and the live quality figures.

use serde::{Deserialize, Serialize};

use super::sample::{Moments, Sample};
use crate::contract::Orientation;

/// The tallies halve after this many threads. The sums that show bad signals halve four times as often.
const HALF_LIFE: u64 = 1024;

/// Threads by two opinions of their orientation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Confusion(pub [[f64; 2]; 2]);

impl Confusion {
    pub fn add(&mut self, first: Orientation, second: Orientation) {
        self.0[first as usize][second as usize] += 1.0;
    }

    pub fn count(&self) -> f64 {
        self.0.as_flattened().iter().sum()
    }

    pub fn agreement(&self) -> Option<f64> {
        self.share(self.0[0][0] + self.0[1][1])
    }

    pub fn disagreement(&self) -> Option<f64> {
        self.share(self.0[0][1] + self.0[1][0])
    }

    /// The share that each opinion calls subjective.
    pub fn subjective_shares(&self) -> [Option<f64>; 2] {
        [self.0[1][0], self.0[0][1]].map(|alone| self.share(alone + self.0[1][1]))
    }

    /// The mean F1 of the classes that either opinion names.
    pub fn macro_f1(&self) -> Option<f64> {
        let errors = self.0[0][1] + self.0[1][0];
        let f1 = |hits: f64| (hits + errors > 0.0).then(|| 2.0 * hits / (2.0 * hits + errors));
        [self.0[0][0], self.0[1][1]].into_iter().filter_map(f1).reduce(f64::midpoint)
    }

    fn share(&self, threads: f64) -> Option<f64> {
        (self.count() > 0.0).then(|| threads / self.count())
    }

    fn halve(&mut self) {
        self.0.as_flattened_mut().iter_mut().for_each(|count| *count /= 2.0);
    }
}

impl FromIterator<(Orientation, Orientation)> for Confusion {
    fn from_iter<I: IntoIterator<Item = (Orientation, Orientation)>>(pairs: I) -> Self {
        let mut confusion = Self::default();
        pairs.into_iter().for_each(|(first, second)| confusion.add(first, second));
        confusion
    }
}

/// What was made of one thread.
pub struct Opinions {
    /// By the first decision.
    pub routed: Orientation,
    /// By the model in use, with all the evidence.
    pub settled: Orientation,
    /// By the answers and signals alone, if they are clear.
    pub hindsight: Option<Orientation>,
    /// From the question, by the base alone and with the counts.
    pub by_base: Orientation,
    pub by_learned: Orientation,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recent {
    pub threads: u64,
    pub moments: Moments,
    pub hindsight_and_routed: Confusion,
    pub routed_and_settled: Confusion,
    pub base_and_learned: Confusion,
}

impl Recent {
    pub fn add(&mut self, sample: &Sample, opinions: &Opinions) {
        if self.threads.is_multiple_of(HALF_LIFE / 4) {
            self.moments.halve();
        }
        if self.threads.is_multiple_of(HALF_LIFE) {
            let all = [&mut self.hindsight_and_routed, &mut self.routed_and_settled, &mut self.base_and_learned];
            all.into_iter().for_each(Confusion::halve);
        }
        self.threads += 1;
        self.moments.add(sample, Moments::UNIT);
        opinions.hindsight.inspect(|&hindsight| self.hindsight_and_routed.add(hindsight, opinions.routed));
        self.routed_and_settled.add(opinions.routed, opinions.settled);
        self.base_and_learned.add(opinions.by_base, opinions.by_learned);
    }
}
