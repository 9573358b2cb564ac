//! A sparse linear SVM with hinge loss, by dual coordinate descent. The bias is the weight of a constant feature.

use super::{Example, Linear, sign};

const MAX_EPOCHS: usize = 300;

/// Training stops when no example's margin is further than this from where the optimum needs it.
const TOLERANCE: f32 = 0.02;

pub(super) fn fit(examples: &[Example], dimensions: usize, cost: f32) -> Linear {
    let mut linear = Linear { weights: vec![0.0; dimensions], bias: 0.0 };
    let square = |(vector, _): &Example| 1.0 + vector.iter().map(|term| term.value * term.value).sum::<f32>();
    let squares: Vec<_> = examples.iter().map(square).collect();
    let mut duals = vec![0.0; examples.len()];
    let (mut order, mut rng) = (Vec::from_iter(0..examples.len()), fastrand::Rng::with_seed(0));
    for _ in 0..MAX_EPOCHS {
        rng.shuffle(&mut order);
        let mut worst = 0.0_f32;
        for &at in &order {
            let (vector, label) = examples[at];
            let shortfall = 1.0 - sign(label) * linear.score(vector);
            let dual = (duals[at] + shortfall / squares[at]).clamp(0.0, cost);
            if dual != duals[at] {
                let step = sign(label) * (dual - std::mem::replace(&mut duals[at], dual));
                vector.iter().for_each(|term| linear.weights[term.feature as usize] += step * term.value);
                linear.bias += step;
                worst = worst.max(shortfall.abs());
            }
        }
        if worst < TOLERANCE {
            break;
        }
    }
    linear
}

#[cfg(test)]
pub(super) mod tests {
    use super::super::{Labelled, Learner, Linear};
    use crate::contract::Orientation::{self, Objective, Subjective};
    use crate::lab::baselines::features::Space;

    /// Classes that overlap.
    pub fn overlapping() -> (Space, Vec<Labelled>) {
        let rows = [[2, 0, 1], [1, 1, 0], [3, 1, 1], [0, 2, 1], [0, 1, 2], [1, 2, 0], [2, 1, 1], [0, 0, 1]];
        let labels = [1, 1, 1, 1, 0, 0, 0, 0].map(|class| Orientation::BOTH[class]);
        (Space::of_rows(&rows.map(|row| row.map(|count: u8| count.into()))), labels.into_iter().enumerate().collect())
    }

    /// The bias comes last.
    pub fn assert_close(linear: &Linear, expected: &[f32], tolerance: f32) {
        let found = linear.weights.iter().chain([&linear.bias]);
        assert!(found.zip(expected).all(|(found, expected)| (found - expected).abs() < tolerance), "{linear:?}");
    }

    #[test]
    fn two_points_get_the_widest_margin() {
        // 3w + b = 1 and w + b = -1.
        let space = Space::of_rows(&[[3.0], [1.0]]);
        let linear = Learner::Svm { cost: 100.0 }.fit(&space, &[(0, Subjective), (1, Objective)], &[]);
        assert_close(&linear, &[1.0, -2.0], 0.06);
    }

    #[test]
    fn soft_margins_match_liblinear() {
        // From scikit-learn's LinearSVC(loss="hinge", C=0.5, tol=1e-9).
        let (space, labelled) = overlapping();
        assert_close(
            &Learner::Svm { cost: 0.5 }.fit(&space, &labelled, &[]),
            &[0.5357, -0.1071, -0.3929, -0.1071],
            0.03,
        );
    }
}
