//! Generalized Expectation, the 2008 paper's semi-supervised baseline: logistic regression that is also asked to
//! predict, over the unlabelled threads, the same share of subjective as the labels have.

use super::{Example, Linear, Term, lbfgs, sign};
use crate::contract::Orientation::Subjective;
use crate::model::sigmoid;

const STRENGTH: f64 = 10.0;

/// Log loss + |weights|² / (2 × variance) + strength × examples × KL(labelled share ‖ mean prediction).
pub(super) struct Objective<'a> {
    pub examples: Vec<Example<'a>>,
    pub unlabelled: Vec<&'a [Term]>,
    pub variance: f64,
}

impl Objective<'_> {
    pub fn fit(&self, dimensions: usize) -> Linear {
        let best = lbfgs::minimise(dimensions + 1, |point| self.at(point));
        Linear { weights: best[1..].iter().map(|&weight| weight as f32).collect(), bias: best[0] as f32 }
    }

    /// The value and the gradient at a point, which is the bias and then the weights.
    fn at(&self, point: &[f64]) -> (f64, Vec<f64>) {
        let place = |term: &Term| term.feature as usize + 1;
        let score = |vector: &[Term]| {
            point[0] + vector.iter().map(|term| point[place(term)] * f64::from(term.value)).sum::<f64>()
        };
        let mut value = point[1..].iter().map(|weight| weight * weight).sum::<f64>() / (2.0 * self.variance);
        let mut gradient: Vec<_> = point.iter().map(|weight| weight / self.variance).collect();
        gradient[0] = 0.0;
        let mut push = |vector: &[Term], by_score: f64| {
            gradient[0] += by_score;
            vector.iter().for_each(|term| gradient[place(term)] += by_score * f64::from(term.value));
        };
        for &(vector, label) in &self.examples {
            let sign = f64::from(sign(label));
            let margin = sign * score(vector);
            value += (-margin).max(0.0) + libm::log1p(libm::exp(-margin.abs()));
            push(vector, -sign * sigmoid(-margin));
        }
        if !self.unlabelled.is_empty() && !self.examples.is_empty() {
            let (labelled, unlabelled) = (self.examples.len() as f64, self.unlabelled.len() as f64);
            let predictions: Vec<_> = self.unlabelled.iter().map(|vector| sigmoid(score(vector))).collect();
            let inside = |share: f64| share.clamp(1e-9, 1.0 - 1e-9);
            let wanted =
                inside(self.examples.iter().filter(|example| example.1 == Subjective).count() as f64 / labelled);
            let mean = inside(predictions.iter().sum::<f64>() / unlabelled);
            let ratios = [wanted / mean, (1.0 - wanted) / (1.0 - mean)];
            value += STRENGTH * labelled * (wanted * libm::log(ratios[0]) + (1.0 - wanted) * libm::log(ratios[1]));
            let by_prediction = STRENGTH * labelled * (ratios[1] - ratios[0]) / unlabelled;
            self.unlabelled.iter().zip(predictions).for_each(|(vector, p)| push(vector, by_prediction * p * (1.0 - p)));
        }
        (value, gradient)
    }
}

#[cfg(test)]
mod tests {
    use super::super::Learner;
    use super::super::svm::tests::{assert_close, overlapping};

    const LEARNER: Learner = Learner::Expectation { variance: 2.0 };

    #[test]
    fn with_no_unlabelled_threads_it_is_logistic_regression() {
        // From scikit-learn's LogisticRegression(C=2, tol=1e-9).
        let (space, labelled) = overlapping();
        assert_close(&LEARNER.fit(&space, &labelled, &[]), &[0.5564, 0.0404, -0.32, -0.3918], 0.01);
    }

    #[test]
    fn with_them_it_matches_a_search_that_needs_no_gradient() {
        // From SciPy's Nelder-Mead on the objective as it is written above.
        let (space, labelled) = overlapping();
        assert_close(&LEARNER.fit(&space, &labelled, &[0, 2, 6]), &[0.32, 0.1024, -0.4081, -0.3767], 0.01);
    }
}
