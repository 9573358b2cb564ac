//! CoCQA, from Figure 2 of Li, Liu and Agichtein (2008): a classifier of questions and a classifier of answers
//! label unlabelled threads for each other.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::features::Space;
use super::learners::{Calibration, Labelled, Learner, Linear, sign};
use crate::contract::Orientation::{self, Objective, Subjective};

#[derive(Clone, Copy, Debug, PartialEq, clap::Args)]
#[command(next_help_heading = "Co-training")]
pub struct CoTraining {
    /// Unlabelled threads that each view labels in a round
    #[arg(long, value_name = "K", default_value_t = Self::PAPER.picks, value_parser = clap::value_parser!(u32).range(1..))]
    pub picks: u32,
    /// Stop when neither view's validation accuracy rises by this much; -1 never stops early
    #[arg(long, value_name = "X", default_value_t = Self::PAPER.min_gain, allow_negative_numbers = true)]
    pub min_gain: f64,
    /// The most rounds
    #[arg(long, value_name = "R", default_value_t = Self::PAPER.rounds)]
    pub rounds: u32,
    /// Each round splits the labelled threads into this many folds, and validates on one
    #[arg(long, value_name = "N", default_value_t = Self::PAPER.validation_folds)]
    #[arg(value_parser = clap::value_parser!(u32).range(2..))]
    pub validation_folds: u32,
    /// How the two views give one probability
    #[arg(long, value_enum, default_value_t = Self::PAPER.combine)]
    pub combine: Combine,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
pub enum Combine {
    /// The view that is more confident decides
    Confidence,
    /// The views' probabilities are multiplied
    Product,
}

impl Combine {
    /// From the log-odds of the views that the thread has. Multiplying probabilities adds their log-odds.
    pub fn log_odds(self, views: impl Iterator<Item = f32>) -> f32 {
        match self {
            Self::Confidence => views.max_by(|one, other| one.abs().total_cmp(&other.abs())).unwrap_or(0.0),
            Self::Product => views.sum(),
        }
    }
}

/// One view's classifier after a round.
pub struct Trained {
    /// Its scores are log-odds, by the validation fold.
    pub linear: Linear,
    calibration: Calibration,
    accuracy: f64,
}

/// Two views of the same threads, and which of them have labels.
pub struct Corpus<'a> {
    pub views: [&'a Space; 2],
    pub labelled: &'a [Labelled],
    pub unlabelled: &'a [usize],
}

impl CoTraining {
    /// The paper gives no R; its runs stop after 16 rounds.
    pub const PAPER: Self =
        Self { picks: 100, min_gain: 0.001, rounds: 30, validation_folds: 10, combine: Combine::Product };

    /// The two final classifiers. `observe` sees the first pair and that of each round, with the threads added so far.
    pub fn run(
        &self,
        learner: Learner,
        corpus: &Corpus,
        mut observe: impl FnMut(&[Trained; 2], &[Labelled]),
    ) -> [Linear; 2] {
        let has_both_views = |at: &usize| corpus.views.iter().all(|view| !view.vectors[*at].is_empty());
        let mut unlabelled: Vec<_> = corpus.unlabelled.iter().copied().filter(has_both_views).collect();
        let (mut added, mut rng) = (Vec::new(), fastrand::Rng::with_seed(0));
        let mut train = |added: &[Labelled], unlabelled: &[usize]| {
            let mut original = corpus.labelled.to_vec();
            rng.shuffle(&mut original);
            let (validation, rest) = original.split_at(original.len() / self.validation_folds as usize);
            let training = [rest, added].concat();
            let trained = both(|view| Trained::new(learner, corpus.views[view], &training, unlabelled, validation));
            observe(&trained, added);
            trained
        };
        let mut trained = train(&added, &unlabelled);
        for _ in 0..self.rounds {
            let quotas = self.quotas(corpus.labelled.iter().chain(&added));
            let picks = agree(both(|view| pick(&trained[view].linear, corpus.views[view], &unlabelled, quotas)));
            if picks.is_empty() {
                break;
            }
            unlabelled.retain(|at| !picks.contains_key(at));
            added.extend(picks);
            let before = std::mem::replace(&mut trained, train(&added, &unlabelled));
            if (0..2).all(|view| trained[view].accuracy - before[view].accuracy < self.min_gain) {
                break;
            }
        }
        // The last validation fold has done its job, and now teaches too.
        let all = [corpus.labelled, &added].concat();
        both(|view| trained[view].calibration.apply(learner.fit(corpus.views[view], &all, &unlabelled)))
    }

    /// K, shared between the classes as the labelled threads are.
    fn quotas<'a>(&self, labelled: impl Iterator<Item = &'a Labelled> + Clone) -> [usize; 2] {
        let share = labelled.clone().filter(|one| one.1 == Subjective).count() as f64 / labelled.count() as f64;
        let subjective = (f64::from(self.picks) * share).round() as usize;
        [self.picks as usize - subjective, subjective]
    }
}

impl Trained {
    fn new(
        learner: Learner,
        view: &Space,
        training: &[Labelled],
        unlabelled: &[usize],
        validation: &[Labelled],
    ) -> Self {
        let linear = learner.fit(view, training, unlabelled);
        let scores = linear.scores(view, validation);
        let right = scores.iter().filter(|&&(score, label)| orientation(score) == label).count();
        let accuracy = right as f64 / scores.len().max(1) as f64;
        let calibration = Calibration::new(scores);
        Self { linear: calibration.apply(linear), calibration, accuracy }
    }
}

fn both<T: Send>(of_view: impl Fn(usize) -> T + Sync) -> [T; 2] {
    rayon::join(|| of_view(0), || of_view(1)).into()
}

fn orientation(score: f32) -> Orientation {
    if score >= 0.0 { Subjective } else { Objective }
}

/// The threads that a view is surest of in each class, with their scores.
fn pick(linear: &Linear, view: &Space, unlabelled: &[usize], quotas: [usize; 2]) -> Vec<(usize, f32)> {
    let scores: Vec<_> = unlabelled.par_iter().map(|&at| (at, linear.score(&view.vectors[at]))).collect();
    let surest = |class: Orientation| {
        let mut scores: Vec<_> = scores.iter().copied().filter(|&(_, score)| orientation(score) == class).collect();
        scores.sort_by(|one, other| (sign(class) * other.1).total_cmp(&(sign(class) * one.1)));
        scores.into_iter().take(quotas[class as usize])
    };
    Orientation::BOTH.into_iter().flat_map(surest).collect()
}

/// The union of the views' picks. Where they disagree, the surer view gives the label.
fn agree(picks: [Vec<(usize, f32)>; 2]) -> BTreeMap<usize, Orientation> {
    let mut sums = BTreeMap::new();
    picks.into_iter().flatten().for_each(|(at, score)| *sums.entry(at).or_default() += score);
    sums.into_iter().map(|(at, sum)| (at, orientation(sum))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Words 0 and 1 are known to be subjective and objective. Word 2 occurs only in unlabelled questions.
    fn run(settings: CoTraining) -> ([Linear; 2], Vec<Vec<Labelled>>) {
        let known = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]];
        let questions = [[3.0, 0.0, 0.0], [0.0, 3.0, 0.0], [0.0, 0.0, 5.0], [0.0, 1.0, 0.0], [9.0, 0.0, 0.0]];
        let answers = [[1.0, 0.0, 0.0], [0.0, 2.0, 0.0], [4.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0; 3]];
        let [questions, answers] = [questions, answers].map(|rows| Space::of_rows(&[&known[..], &rows].concat()));
        let (labelled, unlabelled) = (&[(0, Subjective), (1, Objective)], &[2, 3, 4, 5, 6]);
        let mut rounds = Vec::new();
        let corpus = Corpus { views: [&questions, &answers], labelled, unlabelled };
        (settings.run(Learner::NaiveBayes, &corpus, |_, added| rounds.push(added.to_vec())), rounds)
    }

    #[test]
    fn a_round_matches_hand_arithmetic() {
        let ([question, _], rounds) = run(CoTraining { picks: 2, rounds: 1, min_gain: -1.0, ..CoTraining::PAPER });
        // Questions pick 2 and 3, and answers pick 4 and 3. Thread 6 has no answer, and so takes no part.
        assert_eq!(rounds, [vec![], vec![(2, Subjective), (3, Objective), (4, Subjective)]]);
        // The answers taught word 2: it is 5 of the 9 subjective words, and none of the 4 objective ones.
        assert!((question.weights[2] - ((6.0 / 12.0) / (1.0 / 7.0_f32)).ln()).abs() < 1e-6);
    }

    #[test]
    fn it_stops_when_accuracy_stalls_or_threads_run_out() {
        let rounds = |min_gain| run(CoTraining { picks: 2, min_gain, ..CoTraining::PAPER }).1.len() - 1;
        assert_eq!((rounds(0.001), rounds(-1.0)), (1, 2));
    }

    #[test]
    fn picks_are_in_proportion_to_the_classes() {
        let labelled = [[(0, Subjective)].repeat(646), [(0, Objective)].repeat(332)].concat();
        assert_eq!(CoTraining::PAPER.quotas(labelled.iter()), [34, 66]);
    }

    #[test]
    fn both_ways_to_combine_match_hand_arithmetic() {
        let p =
            |combine: Combine| crate::model::sigmoid(combine.log_odds([9_f32.ln(), 0.25_f32.ln()].into_iter()).into());
        assert!((p(Combine::Confidence) - 0.9).abs() < 1e-6);
        assert!((p(Combine::Product) - 0.9 * 0.2 / (0.9 * 0.2 + 0.1 * 0.8)).abs() < 1e-6);
    }
}
