//! Percentile bootstrap intervals. The draws are seeded, so the same outcomes give the same interval.

use rayon::prelude::*;
use serde::Serialize;

use super::metrics::{Confusion, Outcome, macro_f1};

const RESAMPLES: usize = 1000;

/// A figure with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Interval {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

/// The mean over `sets` of their macro-F1. Each set is resampled on its own.
pub fn mean_macro_f1<S: AsRef<[Outcome]> + Sync>(sets: &[S]) -> Interval {
    let value = mean(sets.iter().map(|set| macro_f1(set.as_ref())));
    interval(value, |rng| mean(sets.iter().map(|set| resample(set.as_ref(), rng))))
}

/// The mean macro-F1 of `first` less that of `second`, which are two models' outcomes on the same sets of threads.
/// Both get the same resamples, so what the threads alone decide cancels out.
///
/// ```
/// use askroute::contract::Orientation::{Objective, Subjective};
/// use askroute::evaluation::{Outcome, paired_difference};
///
/// let labels = [Objective, Subjective].repeat(50);
/// let right: Vec<_> = labels.iter().map(|&label| Outcome { label, p_subjective: f64::from(label as u8) }).collect();
/// let guess: Vec<_> = labels.iter().map(|&label| Outcome { label, p_subjective: 1.0 }).collect();
/// assert!(paired_difference(&[right], &[guess]).low > 0.5);
/// ```
pub fn paired_difference<S: AsRef<[Outcome]> + Sync>(first: &[S], second: &[S]) -> Interval {
    let pairs = || first.iter().zip(second).map(|(first, second)| (first.as_ref(), second.as_ref()));
    debug_assert!(first.len() == second.len() && pairs().all(|(first, second)| first.len() == second.len()));
    let value = mean(pairs().map(|(first, second)| macro_f1(first) - macro_f1(second)));
    interval(value, |rng| {
        mean(pairs().map(|(first, second)| resample(first, &mut rng.clone()) - resample(second, rng)))
    })
}

fn resample(outcomes: &[Outcome], rng: &mut fastrand::Rng) -> f64 {
    let drawn = outcomes.iter().map(|_| outcomes[rng.usize(..outcomes.len())]);
    drawn.map(|outcome| (outcome.label, outcome.predicted())).collect::<Confusion>().macro_f1()
}

fn interval(value: f64, draw: impl Fn(&mut fastrand::Rng) -> f64 + Sync) -> Interval {
    let mut seeds = fastrand::Rng::with_seed(0);
    let rngs: Vec<_> = (0..RESAMPLES).map(|_| seeds.fork()).collect();
    let mut draws: Vec<_> = rngs.into_par_iter().map(|mut rng| draw(&mut rng)).collect();
    draws.sort_by(f64::total_cmp);
    Interval { value, low: draws[RESAMPLES / 40], high: draws[RESAMPLES - 1 - RESAMPLES / 40] }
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
