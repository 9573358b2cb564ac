//! Limited-memory BFGS with a backtracking line search.

use std::collections::VecDeque;

const HISTORY: usize = 8;
const MAX_STEPS: usize = 200;
const MIN_RELATIVE_GAIN: f64 = 1e-6;

/// A move of the point, and the change in the gradient that came with it.
struct Move {
    step: Vec<f64>,
    change: Vec<f64>,
    curvature: f64,
}

/// Starts from zero. `objective` gives the value and the gradient at a point.
pub fn minimise(dimensions: usize, objective: impl Fn(&[f64]) -> (f64, Vec<f64>)) -> Vec<f64> {
    let mut point = vec![0.0; dimensions];
    let (mut value, mut gradient) = objective(&point);
    let mut history = VecDeque::new();
    for _ in 0..MAX_STEPS {
        let direction = uphill(&gradient, &history);
        let slope = dot(&direction, &gradient);
        let accepted = (0..30).map(|halvings| 0.5_f64.powi(halvings)).find_map(|length| {
            let next = plus(point.clone(), -length, &direction);
            let (lower, gradient) = objective(&next);
            (lower < value - 1e-4 * length * slope).then_some((next, lower, gradient))
        });
        let Some((next, lower, next_gradient)) = accepted else { break };
        let (step, change) = (plus(next.clone(), -1.0, &point), plus(next_gradient.clone(), -1.0, &gradient));
        let curvature = dot(&step, &change);
        // The objective need not be convex, and a move that bends the wrong way would spoil the direction.
        if curvature > 0.0 {
            history.push_front(Move { step, change, curvature });
            history.truncate(HISTORY);
        }
        let converged = value - lower < MIN_RELATIVE_GAIN * value.abs();
        (point, value, gradient) = (next, lower, next_gradient);
        if converged {
            break;
        }
    }
    point
}

/// The gradient times the inverse Hessian that the history, newest first, suggests.
fn uphill(gradient: &[f64], history: &VecDeque<Move>) -> Vec<f64> {
    let (mut direction, mut shares) = (gradient.to_vec(), Vec::new());
    for Move { step, change, curvature } in history {
        let share = dot(step, &direction) / curvature;
        direction = plus(direction, -share, change);
        shares.push(share);
    }
    let scale = match history.front() {
        Some(Move { change, curvature, .. }) => curvature / dot(change, change),
        None => 1.0 / dot(gradient, gradient).sqrt().max(1.0),
    };
    direction.iter_mut().for_each(|part| *part *= scale);
    for (Move { step, change, curvature }, share) in history.iter().zip(shares).rev() {
        let factor = share - dot(change, &direction) / curvature;
        direction = plus(direction, factor, step);
    }
    direction
}

fn dot(first: &[f64], second: &[f64]) -> f64 {
    first.iter().zip(second).map(|(first, second)| first * second).sum()
}

fn plus(mut sum: Vec<f64>, factor: f64, terms: &[f64]) -> Vec<f64> {
    sum.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
    sum
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_finds_the_bottom_of_rosenbrocks_valley() {
        let found = super::minimise(2, |point| {
            let (x, rise) = (point[0], point[1] - point[0] * point[0]);
            ((1.0 - x).powi(2) + 100.0 * rise * rise, vec![2.0 * (x - 1.0) - 400.0 * x * rise, 200.0 * rise])
        });
        assert!(found.iter().all(|part| (part - 1.0).abs() < 1e-4), "{found:?}");
    }
}
