//! The papers' experiments, on any labelled threads and an archive.

mod cocqa;
mod social;

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use rayon::prelude::*;

use super::document::{Cell, Document};
use super::sample::{deal, shuffled_strata};
use super::{Outcome, paired_difference};
use crate::contract::Orientation;
use crate::lab::baselines::cotraining::{CoTraining, Corpus};
use crate::lab::baselines::features::{Lexicon, Recipe, Space};
use crate::lab::baselines::learners::{Labelled, Learner, Linear, split};
use crate::model::sigmoid;
use crate::model::thread::WholeThread;
use crate::settings::SignalSettings;
use crate::telemetry::progress;

const FOLDS: usize = 5;

/// Fewer of either class, or of unlabelled threads, would give only noise.
const MIN_THREADS: usize = 25;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Paper {
    /// Li, Liu and Agichtein: CoCQA
    #[value(name = "2008")]
    Cocqa,
    /// Zhou, Si, Chang, King and Lyu: social signals
    #[value(name = "2012")]
    Social,
}

/// Threads with answers, as in the papers.
pub struct Study<'a> {
    /// The labelled ones, and then the archive in a random order. Every space keeps this order.
    threads: Vec<&'a WholeThread>,
    labelled: Vec<Labelled>,
    bar: ProgressBar,
}

/// The scores that a classifier gives to the held-out threads, in their order.
type Scores = Vec<f32>;

impl<'a> Study<'a> {
    pub fn new(threads: &'a [WholeThread]) -> Result<Self> {
        let answered = threads.iter().filter(|thread| !thread.answers.is_empty());
        let (mut threads, mut archive): (Vec<_>, Vec<_>) = answered.partition(|thread| thread.label.is_some());
        let labelled: Vec<_> = threads.iter().filter_map(|thread| thread.label).enumerate().collect();
        let count = |class| labelled.iter().filter(|&&(_, label)| label == class).count();
        let ([objective, subjective], unlabelled) = (Orientation::BOTH.map(count), archive.len());
        ensure!(
            objective.min(subjective).min(unlabelled) >= MIN_THREADS,
            "the experiments need at least {MIN_THREADS} answered threads of each kind, and these files have \
             {subjective} subjective, {objective} objective and {unlabelled} with no label"
        );
        fastrand::Rng::with_seed(0).shuffle(&mut archive);
        threads.append(&mut archive);
        Ok(Self { threads, labelled, bar: progress("running the experiments", None) })
    }

    pub fn run(&self, papers: &[Paper], signals: &SignalSettings, lexicon: &Lexicon) -> Document {
        self.bar.enable_steady_tick(std::time::Duration::from_millis(200));
        let sections = papers.iter().flat_map(|paper| match paper {
            Paper::Cocqa => cocqa::sections(self),
            Paper::Social => social::sections(self, signals, lexicon),
        });
        let summary = format!(
            "{FOLDS}-fold cross-validation on {} labelled threads with answers, {} of them subjective, beside {} with no \
             label. Brackets hold 95% paired bootstrap intervals.",
            self.labelled.len(),
            self.labelled.iter().filter(|labelled| labelled.1 == Orientation::Subjective).count(),
            self.threads.len() - self.labelled.len(),
        );
        Document::new("The papers' experiments", summary, sections.collect())
    }

    /// The places of up to `count` threads of the archive.
    fn archive(&self, count: usize) -> Vec<usize> {
        (self.labelled.len()..self.threads.len()).take(count).collect()
    }

    /// The vectors of the labelled threads, and of this many of the archive.
    fn space(&self, recipe: &Recipe, archive: usize) -> Space {
        Space::new(recipe, &self.threads[..self.labelled.len() + self.archive(archive).len()])
    }

    fn supervised(&self, learner: Learner, space: &Space, unlabelled: &[usize]) -> Vec<Outcome> {
        let run =
            |training: &[_], held_out: &[_]| vec![score(&learner.fit(space, training, unlabelled), space, held_out)];
        cross_validate(&self.labelled, run).remove(0)
    }
}

/// For each variant that `run` scores in every fold, the outcomes of all folds. `run` gets training and held-out threads.
fn cross_validate(
    labelled: &[Labelled],
    run: impl Fn(&[Labelled], &[Labelled]) -> Vec<Scores> + Sync,
) -> Vec<Vec<Outcome>> {
    let folds = deal(labelled.iter().map(|labelled| labelled.1), FOLDS);
    let run_fold = |fold| {
        let [held_out, training] = split(labelled, |at| folds[at] == fold);
        let outcome = |(&(_, label), score): (&Labelled, f32)| Outcome::new(label, sigmoid(score.into()));
        let outcomes = |scores: Scores| held_out.iter().zip(scores).map(outcome).collect();
        run(&training, &held_out).into_iter().map(outcomes).collect()
    };
    let join = |all: Vec<Vec<_>>, more: Vec<Vec<_>>| {
        all.into_iter().zip(more).map(|(all, more)| [all, more].concat()).collect()
    };
    (0..FOLDS).into_par_iter().map(run_fold).reduce_with(join).unwrap_or_default()
}

fn score(linear: &Linear, space: &Space, held_out: &[Labelled]) -> Scores {
    held_out.iter().map(|&(at, _)| linear.score(&space.vectors[at])).collect()
}

/// The scores of the question view alone, and of both views.
fn score_views(settings: &CoTraining, linears: [&Linear; 2], corpus: &Corpus, held_out: &[Labelled]) -> [Scores; 2] {
    let [questions, answers] = [0, 1].map(|view| score(linears[view], corpus.views[view], held_out));
    let both = questions.iter().zip(answers).map(|(&one, other)| settings.combine.log_odds([one, other].into_iter()));
    [questions.clone(), both.collect()]
}

fn co_train(settings: &CoTraining, learner: Learner, corpus: &Corpus, held_out: &[Labelled]) -> [Scores; 2] {
    score_views(settings, settings.run(learner, corpus, |_, _| {}).each_ref(), corpus, held_out)
}

/// About `count` of these at random, with the classes in proportion.
fn some(labelled: &[Labelled], count: usize) -> Vec<Labelled> {
    let part = |class: Vec<usize>| class[..(class.len() * count).div_ceil(labelled.len()).min(class.len())].to_vec();
    shuffled_strata(labelled.iter().map(|labelled| labelled.1)).flat_map(part).map(|at| labelled[at]).collect()
}

/// A method that was left out has no outcomes, and so no change.
fn change(first: &[Outcome], second: &[Outcome]) -> Cell {
    if first.is_empty() || second.is_empty() {
        None.into()
    } else {
        Cell::Change(paired_difference(&[first], &[second]))
    }
}

fn row(name: impl Into<Cell>, figures: impl IntoIterator<Item = impl Into<Cell>>) -> Vec<Cell> {
    [name.into()].into_iter().chain(figures.into_iter().map(Into::into)).collect()
}
