//! Every figure of an evaluation. This is also the layout of `evaluate --json`.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Serialize;

use super::bootstrap::mean;
use super::metrics::share;
use super::sample::{Case, category};
use super::{Bin, ClassScores, Interval, Outcome, Sample};
use super::{calibration_error, macro_f1, mean_macro_f1, paired_difference, reliability};
use crate::contract::Orientation::{self, Objective, Subjective};
use crate::contract::{Route, Signal};
use crate::engine::routing::Basis;
use crate::review::Prediction;
use crate::settings::{RoutingSettings, Settings, SignalSettings};

/// A model's predictions for the cases of a sample.
#[derive(Clone)]
pub struct Run {
    pub name: String,
    pub stage: Stage,
    pub predictions: Vec<Prediction>,
}

/// What the model may see.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    #[strum(to_string = "from the question alone")]
    Question,
    #[strum(to_string = "with answers")]
    WithAnswers,
}

#[derive(Serialize)]
pub struct Report {
    pub version: u32,
    pub subject: String,
    pub stage: Stage,
    pub files: Vec<Scores>,
    /// Each file counts the same.
    pub mean_macro_f1: Interval,
    /// Each thread counts the same.
    pub pooled: Scores,
    /// With answers less without, if any thread has answers.
    pub answers: Option<Comparison>,
    /// The subject less its rival.
    pub against: Option<Comparison>,
    pub folds: Vec<Scores>,
    pub categories: Vec<Scores>,
    pub calibration: Vec<Bin>,
    pub routes: Vec<Routes>,
    pub signals: Vec<SignalScores>,
    pub learning_curve: Vec<CurvePoint>,
}

#[derive(Serialize)]
pub struct Scores {
    pub name: String,
    pub threads: usize,
    pub macro_f1: Interval,
    pub accuracy: Option<f64>,
    pub calibration_error: f64,
    pub subjective: ClassScores,
    pub objective: ClassScores,
}

#[derive(Serialize)]
pub struct Comparison {
    pub first: String,
    pub second: String,
    pub files: Vec<Difference>,
    pub mean: Difference,
}

/// Two macro-F1s, and the first less the second.
#[derive(Serialize)]
pub struct Difference {
    pub name: String,
    pub first: f64,
    pub second: f64,
    pub difference: Interval,
}

#[derive(Serialize)]
pub struct Routes {
    pub threshold: f64,
    pub users: Picked,
    pub factual_qa: Picked,
}

/// The threads that a route or a signal picks, their share of all, and the share of them that it is right about.
#[derive(Clone, Copy, Serialize)]
pub struct Picked {
    pub threads: usize,
    pub share: Option<f64>,
    pub precision: Option<f64>,
}

#[derive(Serialize)]
pub struct SignalScores {
    pub signal: Signal,
    pub says: Orientation,
    #[serde(flatten)]
    pub picked: Picked,
}

#[derive(Serialize)]
pub struct CurvePoint {
    pub share: f64,
    pub training_threads: usize,
    pub mean_macro_f1: Interval,
}

impl Run {
    /// A line for each case, for looking into errors or for scoring a peer on the same folds.
    pub fn json_lines(&self, sample: &Sample, routing: &RoutingSettings) -> std::io::Result<Vec<u8>> {
        let mut lines = Vec::new();
        for (at, Case { thread, label, file, fold }) in sample.cases.iter().enumerate() {
            let line = serde_json::json!({
                "file": sample.files[*file], "id": thread.id, "fold": sample.folds.map(|_| fold + 1),
                "label": label, "p_subjective": self.p_subjective(at, self.stage),
                "route": self.outcome(sample, at, self.stage).route(routing.threshold_in(thread.community_key())),
                "reason": self.predictions[at].basis.unwrap_or(Basis::Model).reason(),
            });
            crate::contract::json::write_line(&mut lines, &line)?;
        }
        Ok(lines)
    }

    fn p_subjective(&self, case: usize, stage: Stage) -> f64 {
        let Prediction { question, thread, .. } = self.predictions[case];
        if stage == Stage::Question { question } else { thread }
    }

    fn outcome(&self, sample: &Sample, case: usize, stage: Stage) -> Outcome {
        let fixed_route = self.predictions[case].basis.and_then(Basis::route);
        Outcome { fixed_route, ..Outcome::new(sample.cases[case].label, self.p_subjective(case, stage)) }
    }

    fn grouped<'a, K: Ord>(
        &self,
        sample: &'a Sample,
        stage: Stage,
        key: impl Fn(&'a Case) -> Option<K>,
    ) -> BTreeMap<K, Vec<Outcome>> {
        let mut groups = BTreeMap::<K, Vec<_>>::new();
        for (at, case) in sample.cases.iter().enumerate() {
            if let Some(key) = key(case) {
                groups.entry(key).or_default().push(self.outcome(sample, at, stage));
            }
        }
        groups
    }

    fn by_file(&self, sample: &Sample, stage: Stage) -> Vec<Vec<Outcome>> {
        self.grouped(sample, stage, |case| Some(case.file)).into_values().collect()
    }
}

impl Report {
    /// `curve` holds runs on growing shares of the training threads.
    pub fn new(sample: &Sample, run: &Run, rival: Option<&Run>, curve: &[(f64, Run)], settings: &Settings) -> Self {
        let files = run.by_file(sample, run.stage);
        let pooled = files.concat();
        let folds = run.grouped(sample, run.stage, |case| sample.folds.map(|_| case.fold + 1));
        let categories = run.grouped(sample, run.stage, |case| category(&case.thread));
        let mut categories: Vec<_> = categories.iter().map(Scores::new).collect();
        categories.sort_by_key(|scores| std::cmp::Reverse(scores.threads));
        let at = |stage: Stage| (stage.to_string(), run.by_file(sample, stage));
        let whole = |run: &Run| (format!("{}, {}", run.name, run.stage), run.by_file(sample, run.stage));
        let answers_matter = run.predictions.iter().any(|prediction| prediction.question != prediction.thread);
        let point = |(share, run): &(f64, Run)| CurvePoint {
            share: *share,
            training_threads: sample.training(0, *share).len(),
            mean_macro_f1: mean_macro_f1(&run.by_file(sample, run.stage)),
        };
        Self {
            version: 1,
            subject: run.name.clone(),
            stage: run.stage,
            files: sample.files.iter().zip(&files).map(Scores::new).collect(),
            mean_macro_f1: mean_macro_f1(&files),
            pooled: Scores::new(("all threads", &pooled)),
            answers: answers_matter.then(|| Comparison::new(sample, at(Stage::WithAnswers), at(Stage::Question))),
            against: rival.map(|rival| Comparison::new(sample, whole(run), whole(rival))),
            folds: folds.iter().map(Scores::new).collect(),
            categories,
            calibration: reliability(&pooled),
            routes: routes(&pooled, settings.routing.threshold),
            signals: signals(sample, &settings.signals),
            learning_curve: curve.iter().map(point).collect(),
        }
    }
}

impl Scores {
    fn new((name, outcomes): (impl ToString, &Vec<Outcome>)) -> Self {
        Self {
            name: name.to_string(),
            threads: outcomes.len(),
            macro_f1: mean_macro_f1(&[outcomes]),
            accuracy: super::metrics::confusion(outcomes).agreement(),
            calibration_error: calibration_error(outcomes),
            subjective: ClassScores::of(outcomes, Subjective),
            objective: ClassScores::of(outcomes, Objective),
        }
    }
}

impl Comparison {
    fn new(sample: &Sample, first: (String, Vec<Vec<Outcome>>), second: (String, Vec<Vec<Outcome>>)) -> Self {
        let difference = |name: &str, files: std::ops::Range<usize>| {
            let (first, second) = (&first.1[files.clone()], &second.1[files]);
            let score = |sets: &[Vec<Outcome>]| mean(sets.iter().map(|set| macro_f1(set)));
            let difference = paired_difference(first, second);
            Difference { name: name.into(), first: score(first), second: score(second), difference }
        };
        let files = sample.files.iter().enumerate().map(|(file, name)| difference(name, file..file + 1)).collect();
        let mean = difference("mean of files", 0..sample.files.len());
        Self { first: first.0, second: second.0, files, mean }
    }
}

impl Picked {
    /// `verdicts` says of each picked thread whether it was rightly picked.
    fn new(verdicts: impl Iterator<Item = bool>, all: usize) -> Self {
        let (threads, right) = verdicts.fold((0, 0), |(threads, right), one| (threads + 1, right + usize::from(one)));
        Self { threads, share: share(threads, all), precision: share(right, threads) }
    }
}

/// At each tenth, and at the configured threshold.
fn routes(outcomes: &[Outcome], configured: f64) -> Vec<Routes> {
    let mut thresholds: Vec<_> = (1..10).map(|tenths| f64::from(tenths) / 10.0).chain([configured]).collect();
    thresholds.sort_by(f64::total_cmp);
    thresholds.dedup();
    let at = |threshold| {
        let picked = |route, suits| {
            let routed = outcomes.iter().filter(|outcome| outcome.route(threshold) == route);
            Picked::new(routed.map(|outcome| outcome.label == suits), outcomes.len())
        };
        Routes { threshold, users: picked(Route::Users, Subjective), factual_qa: picked(Route::FactualQa, Objective) }
    };
    thresholds.into_iter().map(at).collect()
}

/// What each signal says at least once.
fn signals(sample: &Sample, settings: &SignalSettings) -> Vec<SignalScores> {
    let read = |case: &Case| (case.thread.tally(settings, |_| {}).signals(settings), case.label);
    let threads: Vec<_> = sample.cases.par_iter().map(read).collect();
    let score = |signal, says| {
        let fired = threads.iter().filter(|(signals, _)| signals.get(signal) == Some(says));
        SignalScores { signal, says, picked: Picked::new(fired.map(|&(_, label)| label == says), threads.len()) }
    };
    let scores = Signal::ALL.into_iter().flat_map(|signal| [Subjective, Objective].map(|says| score(signal, says)));
    scores.filter(|scores| scores.picked.threads > 0).collect()
}

#[cfg(test)]
mod tests {
    use super::super::metrics::tests::outcomes;
    use super::*;

    #[test]
    fn routes_match_hand_arithmetic() {
        let routes = routes(&outcomes(&[0.9, 0.75, 0.2], &[0.8, 0.1]), 0.75);
        assert_eq!(routes.len(), 10);
        let Routes { users, factual_qa, .. } = routes.iter().find(|routes| routes.threshold == 0.75).unwrap();
        assert_eq!((users.share, users.precision), (Some(0.6), Some(2.0 / 3.0)));
        assert_eq!((factual_qa.share, factual_qa.precision), (Some(0.4), Some(0.5)));
        assert_eq!(routes[0].factual_qa.precision, None);
    }
}
