//! Percentile bootstrap intervals. The draws are seeded, so the same outcomes give the same interval.

use serde::Serialize;

use super::metrics::Outcome;
use crate::model::learning::Confusion;

const RESAMPLES: usize = 1000;

/// A figure with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Interval {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

/// The mean over `sets` of their macro-F1. Each set is resampled on its own.
pub fn mean_macro_f1<S: AsRef<[Outcome]>>(sets: &[S]) -> Interval {
    interval(sets, sets, |[first, _]| first)
}

/// The mean macro-F1 of `first` less that of `second`, which are two models' outcomes on the same sets of threads.
/// Both get the same resamples, so what the threads alone decide cancels out.
///
/// ```
/// use askroute::contract::Orientation::{Objective, Subjective};
/// use askroute::lab::evaluation::{Outcome, paired_difference};
///
/// let labels = [Objective, Subjective].repeat(50);
/// let right: Vec<_> = labels.iter().map(|&label| Outcome::new(label, f64::from(label as u8))).collect();
/// let guess: Vec<_> = labels.iter().map(|&label| Outcome::new(label, 1.0)).collect();
/// assert!(paired_difference(&[right], &[guess]).low > 0.5);
/// ```
pub fn paired_difference<S: AsRef<[Outcome]>>(first: &[S], second: &[S]) -> Interval {
    interval(first, second, |[first, second]| first - second)
}

fn interval<S: AsRef<[Outcome]>>(first: &[S], second: &[S], figure: fn([f64; 2]) -> f64) -> Interval {
    let sets: Vec<_> =
        first.iter().zip(second).map(|(first, second)| Kinds::of(first.as_ref(), second.as_ref())).collect();
    let mut rng = fastrand::Rng::with_seed(0);
    let draw = |_| mean(sets.iter().map(|set| figure(set.resample(&mut rng).macro_f1s())));
    let mut draws: Vec<_> = (0..RESAMPLES).map(draw).collect();
    draws.sort_by(f64::total_cmp);
    let value = mean(sets.iter().map(|set| figure(set.macro_f1s())));
    Interval { value, low: draws[RESAMPLES / 40], high: draws[RESAMPLES - 1 - RESAMPLES / 40] }
}

/// Threads by label and by two models' predictions, a bit for each. A resample need only redraw these counts.
struct Kinds([usize; 8]);

impl Kinds {
    fn of(first: &[Outcome], second: &[Outcome]) -> Self {
        debug_assert_eq!(first.len(), second.len());
        let mut counts = [0; 8];
        for (first, second) in first.iter().zip(second) {
            counts[(first.label as usize) << 2 | (second.predicted() as usize) << 1 | first.predicted() as usize] += 1;
        }
        Self(counts)
    }

    /// A multinomial draw: each kind takes its binomial share of the draws that are left.
    fn resample(&self, rng: &mut fastrand::Rng) -> Self {
        let mut threads: usize = self.0.iter().sum();
        let mut draws = threads;
        Self(self.0.map(|count| {
            let drawn = binomial(draws, count as f64 / threads.max(1) as f64, rng);
            (draws, threads) = (draws - drawn, threads - count);
            drawn
        }))
    }

    /// Each model's, and 0 for no threads.
    fn macro_f1s(&self) -> [f64; 2] {
        [0, 1].map(|model| {
            let mut counts = [[0; 2]; 2];
            self.0.iter().enumerate().for_each(|(kind, count)| counts[kind >> 2][kind >> model & 1] += count);
            Confusion(counts.map(|row| row.map(|count: usize| count as f64))).macro_f1().unwrap_or(0.0)
        })
    }
}

/// How many of `trials` uniform numbers fall below `p`. Each binary digit settles about half of those still undecided.
fn binomial(mut trials: usize, mut p: f64, rng: &mut fastrand::Rng) -> usize {
    let mut below = 0;
    while trials > 0 && 0.0 < p && p < 1.0 {
        let flips = |done: usize| (rng.u64(..) >> 64_usize.saturating_sub(trials - done)).count_ones() as usize;
        let lower_half: usize = (0..trials).step_by(64).map(flips).sum();
        (below, trials, p) = match p >= 0.5 {
            true => (below + lower_half, trials - lower_half, 2.0 * p - 1.0),
            false => (below, lower_half, 2.0 * p),
        };
    }
    below + if p >= 1.0 { trials } else { 0 }
}

pub(super) fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len().max(1);
    values.sum::<f64>() / count as f64
}

#[cfg(test)]
mod tests {
    use super::super::metrics::tests::outcomes;
    use super::*;

    /// 500 threads of each class, of which the first `wrong` are missed.
    fn missing(wrong: usize) -> Vec<Outcome> {
        let class = |right: f64| [vec![1.0 - right; wrong], vec![right; 500 - wrong]].concat();
        outcomes(&class(1.0), &class(0.0))
    }

    #[test]
    fn binomial_draws_have_the_right_mean_and_variance() {
        let mut rng = fastrand::Rng::with_seed(1);
        let draws: Vec<_> = (0..20_000).map(|_| binomial(100, 0.3, &mut rng) as f64).collect();
        assert!((mean(draws.iter().copied()) - 30.0).abs() < 0.1);
        assert!((mean(draws.iter().map(|draw| (draw - 30.0).powi(2))) - 21.0).abs() < 0.7);
        assert_eq!([0.0, 1.0].map(|p| binomial(7, p, &mut rng)), [0, 7]);
    }

    #[test]
    fn the_interval_matches_the_normal_approximation() {
        // With even classes and errors macro-F1 is the accuracy, a binomial share.
        let Interval { value, low, high } = mean_macro_f1(&[missing(100)]);
        let half_width = 1.96 * (0.8_f64 * 0.2 / 1000.0).sqrt();
        assert!((value - 0.8).abs() < 1e-12);
        assert!((low - (0.8 - half_width)).abs() < 0.004 && (high - (0.8 + half_width)).abs() < 0.004);
    }

    #[test]
    fn pairing_finds_a_gain_that_separate_intervals_hide() {
        let (better, worse) = ([missing(90)], [missing(100)]);
        assert!(mean_macro_f1(&better).low < mean_macro_f1(&worse).high);
        let Interval { value, low, high } = paired_difference(&better, &worse);
        assert!((value - 0.02).abs() < 1e-12);
        assert!((high - low - 2.0 * 1.96 * (0.02_f64 * 0.98 / 1000.0).sqrt()).abs() < 0.003);
        assert_eq!(paired_difference(&worse, &worse), Interval { value: 0.0, low: 0.0, high: 0.0 });
    }
}
