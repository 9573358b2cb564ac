//! Logistic regression on a few dense inputs, by Newton's method. It calibrates the views and fits their fusion.

use super::sigmoid;

const MAX_STEPS: usize = 50;

/// How far one step may move a weight.
const MAX_CHANGE: f64 = 4.0;

pub struct Point<const N: usize> {
    /// Log-odds that the fitted terms add to.
    pub offset: f64,
    pub inputs: [f64; N],
    /// The probability of subjective.
    pub target: f64,
    pub weight: f64,
}

impl<const N: usize> Point<N> {
    fn log_odds(&self, weights: &[f64; N]) -> f64 {
        self.offset + self.inputs.iter().zip(weights).map(|(input, weight)| input * weight).sum::<f64>()
    }
}

/// The weights that minimise the points' cross-entropy plus `ridge / 2` times their own squared length.
pub fn fit<const N: usize>(points: &[Point<N>], ridge: f64) -> [f64; N] {
    let mut weights = [0.0; N];
    let mut least = loss(points, ridge, &weights);
    for _ in 0..MAX_STEPS {
        let step = newton_step(points, ridge, &weights);
        // Where the offsets are confidently wrong the loss is nearly flat, and a full step overshoots by far.
        let share = MAX_CHANGE / step.iter().fold(MAX_CHANGE, |most, change| most.max(change.abs()));
        let shortened =
            (0..20).map(|halvings| std::array::from_fn(|i| weights[i] - share * step[i] / f64::from(1 << halvings)));
        let mut tried = shortened.map(|next| (next, loss(points, ridge, &next)));
        let Some((next, lower)) = tried.find(|&(_, loss)| loss <= least) else { break };
        let converged = least - lower <= 1e-9 * least;
        (weights, least) = (next, lower);
        if converged {
            break;
        }
    }
    weights
}

pub fn loss<const N: usize>(points: &[Point<N>], ridge: f64, weights: &[f64; N]) -> f64 {
    let cross_entropy = |point: &Point<N>| {
        let z = point.log_odds(weights);
        point.weight * (z.max(0.0) + libm::log1p(libm::exp(-z.abs())) - point.target * z)
    };
    points.iter().map(cross_entropy).sum::<f64>() + ridge / 2.0 * weights.iter().map(|w| w * w).sum::<f64>()
}

fn newton_step<const N: usize>(points: &[Point<N>], ridge: f64, weights: &[f64; N]) -> [f64; N] {
    let mut gradient = weights.map(|weight| ridge * weight);
    let mut hessian = std::array::from_fn(|row| std::array::from_fn(|column| if row == column { ridge } else { 0.0 }));
    for point in points {
        let p = sigmoid(point.log_odds(weights));
        for (row, input) in point.inputs.into_iter().enumerate() {
            gradient[row] += point.weight * (p - point.target) * input;
            add_scaled(&mut hessian[row], point.weight * p * (1.0 - p) * input, point.inputs);
        }
    }
    solve(hessian, gradient)
}

/// Gauss-Jordan elimination. The matrix is positive definite, so no row needs swapping.
fn solve<const N: usize>(mut matrix: [[f64; N]; N], mut vector: [f64; N]) -> [f64; N] {
    for pivot in 0..N {
        let pivot_row = matrix[pivot];
        for row in (0..N).filter(|&row| row != pivot) {
            let factor = matrix[row][pivot] / pivot_row[pivot];
            add_scaled(&mut matrix[row], -factor, pivot_row);
            vector[row] -= factor * vector[pivot];
        }
    }
    std::array::from_fn(|row| vector[row] / matrix[row][row])
}

fn add_scaled<const N: usize>(sum: &mut [f64; N], factor: f64, terms: [f64; N]) {
    sum.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_groups_get_their_own_log_odds() {
        // One of four is subjective at x = 0, and nine of ten at x = 1: the odds go from 1/3 to 9.
        let groups = [(0.0, 1.0, 1.0), (0.0, 0.0, 3.0), (1.0, 0.9, 10.0)];
        let points = groups.map(|(x, target, weight)| Point { offset: 12.0, inputs: [1.0, x], target, weight });
        let [constant, slope] = fit(&points, 1e-9);
        assert!((constant + 12.0 + 3_f64.ln()).abs() < 1e-4, "{constant}");
        assert!((slope - 27_f64.ln()).abs() < 1e-4, "{slope}");
    }

    #[test]
    fn the_ridge_balances_the_pull_of_the_data() {
        let [weight] = fit(&[Point { offset: 0.0, inputs: [1.0], target: 1.0, weight: 1.0 }], 2.0);
        assert!((2.0 * weight - (1.0 - sigmoid(weight))).abs() < 1e-6, "{weight}");
        assert_eq!(fit::<2>(&[], 1.0), [0.0; 2]);
    }
}
