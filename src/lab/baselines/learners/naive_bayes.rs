//! Multinomial Naive Bayes with add-one smoothing, as linear weights.

use super::{Example, Linear, Term};
use crate::contract::Orientation;

pub(super) fn fit(examples: &[Example], dimensions: usize) -> Linear {
    let (mut counts, mut documents) = (vec![[0.0; 2]; dimensions], [0; 2]);
    for &(vector, label) in examples {
        documents[label as usize] += 1;
        vector.iter().for_each(|term| counts[term.feature as usize][label as usize] += term.weight);
    }
    Totals::new(counts.iter().copied(), documents, false).linear(counts.into_iter())
}

/// What the weights need beside a feature's own counts, which are by class.
#[derive(Clone, Copy)]
pub struct Totals {
    /// The sum over the vocabulary of each count plus one.
    smoothed: [f64; 2],
    /// What a count in each class is worth.
    shares: [f32; 2],
    prior: f32,
}

impl Totals {
    /// To `balance` is to scale the larger class down to the documents of the smaller.
    pub fn new(counts: impl Iterator<Item = [f32; 2]>, documents: [u64; 2], balance: bool) -> Self {
        let documents = documents.map(|documents| documents.max(1) as f32);
        let counted = if balance { [documents[0].min(documents[1]); 2] } else { documents };
        let shares = [0, 1].map(|class| counted[class] / documents[class]);
        let mut totals = Self { smoothed: [0.0; 2], shares, prior: libm::logf(counted[1] / counted[0]) };
        counts.for_each(|count| totals.add(count, 1.0));
        totals
    }

    pub fn linear(&self, counts: impl Iterator<Item = [f32; 2]>) -> Linear {
        Linear { weights: counts.map(|count| self.weight(count)).collect(), bias: self.prior }
    }

    /// The score of a vector that was counted, as if its terms had not been.
    pub fn score_left_out(mut self, vector: &[Term], label: Orientation, count: impl Fn(usize) -> [f32; 2]) -> f32 {
        let take_off = |term: &Term| {
            let mut count = count(term.feature as usize);
            self.add(count, -1.0);
            count[label as usize] -= term.weight;
            self.add(count, 1.0);
            count
        };
        let counts: Vec<_> = vector.iter().map(take_off).collect();
        self.prior + vector.iter().zip(counts).map(|(term, count)| term.value * self.weight(count)).sum::<f32>()
    }

    fn add(&mut self, count: [f32; 2], sign: f64) {
        let one = f32::from(is_seen(count));
        self.smoothed =
            [0, 1].map(|class| self.smoothed[class] + sign * f64::from(self.shares[class] * count[class] + one));
    }

    fn weight(&self, count: [f32; 2]) -> f32 {
        if !is_seen(count) {
            return 0.0;
        }
        let likelihood = |class: usize| (self.shares[class] * count[class] + 1.0) / self.smoothed[class] as f32;
        libm::logf(likelihood(1) / likelihood(0))
    }
}

/// A feature that neither class has is outside the vocabulary.
fn is_seen([objective, subjective]: [f32; 2]) -> bool {
    objective + subjective > 0.0
}

#[cfg(test)]
mod tests {
    use linfa::prelude::{Dataset, Fit};
    use linfa_bayes::{MultinomialNb, NaiveBayes};
    use ndarray::{Array1, Array2};

    use super::super::Learner;
    use crate::contract::Orientation::{self, Objective, Subjective};
    use crate::lab::baselines::features::Space;

    #[test]
    fn weights_match_hand_arithmetic() {
        let space = Space::of_rows(&[[2.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 3.0, 0.0]]);
        let linear = Learner::NaiveBayes.fit(&space, &[(0, Subjective), (1, Subjective), (2, Objective)], &[]);
        // Two words were seen. Subjective has 3 + 1 of them, and objective 0 + 3.
        let expected = [(4.0 / 6.0) / (1.0 / 5.0), (2.0 / 6.0) / (4.0 / 5.0), 1.0_f32];
        assert!(linear.weights.iter().zip(expected).all(|(weight, odds)| (weight - odds.ln()).abs() < 1e-6));
        assert!((linear.bias - 2_f32.ln()).abs() < 1e-6);
    }

    #[test]
    fn balancing_matches_an_equal_number_of_documents() {
        let linear = |counts: [[f32; 2]; 2], documents, balance| {
            super::Totals::new(counts.into_iter(), documents, balance).linear(counts.into_iter())
        };
        assert_eq!(linear([[8.0, 1.0], [4.0, 5.0]], [12, 3], true), linear([[2.0, 1.0], [1.0, 5.0]], [3, 3], false));
    }

    #[test]
    fn leaving_one_out_matches_counting_without_it() {
        let space = Space::of_rows(&[[2.0, 1.0, 4.0], [1.0, 0.0, 0.0], [0.0, 3.0, 0.0]]);
        let counts = [[0.0, 3.0], [3.0, 1.0], [0.0, 4.0]];
        let totals = super::Totals::new(counts.into_iter(), [1, 1], false);
        let without = Learner::NaiveBayes.fit(&space, &[(1, Subjective), (2, Objective)], &[]);
        let left_out = totals.score_left_out(&space.vectors[0], Subjective, |feature| counts[feature]);
        assert!((left_out - without.score(&space.vectors[0])).abs() < 1e-6);
    }

    #[test]
    fn log_odds_match_linfa() {
        let mut rng = fastrand::Rng::with_seed(1);
        let rows: Vec<[f32; 12]> = (0..60).map(|_| std::array::from_fn(|_| rng.u8(..4).into())).collect();
        let classes: Vec<_> = (0..60).map(|row| usize::from(row % 3 == 0)).collect();
        let dense = Array2::from(rows.clone()).mapv(f64::from);
        let dataset = Dataset::new(dense.clone(), Array1::from(classes.clone()));
        let reference = MultinomialNb::params().fit(&dataset).unwrap();
        let likelihoods = reference.joint_log_likelihood(dense.view());

        let space = Space::of_rows(&rows);
        let labelled: Vec<_> = classes.iter().map(|&class| Orientation::BOTH[class]).enumerate().collect();
        let linear = Learner::NaiveBayes.fit(&space, &labelled, &[]);
        for (row, vector) in space.vectors.iter().enumerate() {
            let expected = likelihoods[&1][row] - likelihoods[&0][row];
            assert!((f64::from(linear.score(vector)) - expected).abs() < 1e-4, "row {row}");
        }
    }
}
