//! The four tables of the 2012 slides, all with Naive Bayes on the question.

use clap::ValueEnum;

use super::{Study, change, co_train, cross_validate, row};
use crate::contract::Orientation::Subjective;
use crate::contract::Signal::{self, AnswerNumber, Like, Poll, Source, Vote};
use crate::lab::baselines::cotraining::{CoTraining, Corpus};
use crate::lab::baselines::features::{FeatureSet, Heuristic, Lexicon, Recipe, Unit};
use crate::lab::baselines::learners::{Labelled, Learner};
use crate::lab::baselines::{Method, MethodOptions, labeller};
use crate::lab::evaluation::document::{Cell, Plot, Section, Series};
use crate::lab::evaluation::{ClassScores, Outcome, macro_f1};
use crate::lab::training::Options;
use crate::model::logit;
use crate::settings::SignalSettings;

const BAYES: Learner = Learner::NaiveBayes;
const NGRAMS: FeatureSet = FeatureSet::WordNgrams;

/// The slides' co-training uses this many unlabelled threads.
const CO_TRAINED: usize = 3000;

/// The last three are the slides' best.
const MIXES: [&[Signal]; 7] = [
    &[Like, Vote, Poll, AnswerNumber, Source],
    &[Like],
    &[Vote, Poll, AnswerNumber, Source],
    &[Poll, AnswerNumber, Source],
    &[Vote, Poll, AnswerNumber],
    &[Vote, AnswerNumber],
    &[AnswerNumber, Source],
];

const SCORES: [&str; 4] = ["Precision", "Recall", "Macro-F1", "Change in macro-F1"];

struct Slides<'a> {
    study: &'a Study<'a>,
    options: Options,
}

/// A method's name and outcomes.
type Scored = (String, Vec<Outcome>);

pub(super) fn sections(study: &Study, settings: &SignalSettings, lexicon: &Lexicon) -> Vec<Section> {
    // The slides ask for no least number of votes.
    let signals = SignalSettings { min_votes: 1, ..settings.clone() };
    let slides = Slides { study, options: Options { signals, ..Options::default() } };
    let [by_words, by_ngrams] = [FeatureSet::Words, NGRAMS].map(|features| slides.methods(features));
    vec![
        slides.signals(&by_ngrams),
        words_and_ngrams(&by_words, &by_ngrams),
        slides.amounts(),
        heuristics(study, lexicon),
    ]
}

impl Slides<'_> {
    /// What `train --signals` makes of the first `percent` of the archive. Nothing, if the mix finds only one class.
    fn taught(&self, features: FeatureSet, mix: &[Signal], percent: usize, balance: bool) -> Option<Vec<Outcome>> {
        let (labelled, archive) = self.study.threads.split_at(self.study.labelled.len());
        let (method, signals, balance) = (Some(Method::NaiveBayes), Some(mix.to_vec()), Some(balance));
        let method = MethodOptions { method, features, signals, balance, ..MethodOptions::default() };
        let classifier = method.fit(&archive[..archive.len() * percent / 100], &self.options);
        let classifier = classifier.map_err(|error| eprintln!("{} is left out: {error}", labeller::name(mix))).ok()?;
        let predictions = classifier.predict(labelled, &self.options.signals);
        // The folds only put the outcomes in the same order as the other methods'.
        let scores =
            |held_out: &[Labelled]| held_out.iter().map(|one| logit(predictions[one.0].question) as f32).collect();
        cross_validate(&self.study.labelled, |_, held_out| vec![scores(held_out)]).pop()
    }

    /// Supervised, CoCQA, and then each mix.
    fn methods(&self, features: FeatureSet) -> Vec<Scored> {
        let space = |unit| self.study.space(&BAYES.recipe(unit, features), CO_TRAINED);
        let (questions, answers, unlabelled) =
            (space(Unit::Question), space(Unit::BestAns), self.study.archive(CO_TRAINED));
        let mut co_trained = cross_validate(&self.study.labelled, |labelled, held_out| {
            let corpus = Corpus { views: [&questions, &answers], labelled, unlabelled: &unlabelled };
            co_train(&CoTraining::PAPER, BAYES, &corpus, held_out).into()
        });
        let supervised = self.study.supervised(BAYES, &questions, &[]);
        let mixes = MIXES.map(|mix| (labeller::name(mix), self.taught(features, mix, 100, true).unwrap_or_default()));
        [("Supervised".into(), supervised), ("CoCQA".into(), co_trained.remove(0))].into_iter().chain(mixes).collect()
    }

    fn signals(&self, methods: &[Scored]) -> Section {
        let mut section = compare("2012 Table 1: signals", "Method", methods);
        section.columns.extend(["Unbalanced precision".into(), "Unbalanced macro-F1".into()]);
        let unbalanced = MIXES.map(|mix| self.taught(NGRAMS, mix, 100, false).unwrap_or_default());
        let unbalanced = unbalanced.map(|outcomes| [precision(&outcomes), f1(&outcomes)].map(Cell::from));
        let cells = std::iter::repeat_n(["".into(), "".into()], 2).chain(unbalanced);
        section.rows.iter_mut().zip(cells).for_each(|(row, cells)| row.extend(cells));
        let SignalSettings { alpha, beta, gamma, theta, .. } = self.options.signals;
        section.note(format!(
            "Word n-grams, with α = {alpha}, β = {beta}, γ = {gamma} and θ = {theta}. Precision and recall are those \
             of the subjective class. The classes that signals label count equally, except in the last two columns."
        ))
    }

    fn amounts(&self) -> Section {
        const PERCENTS: [usize; 4] = [20, 40, 90, 100];
        let runs = |mix| PERCENTS.map(|percent| self.taught(NGRAMS, mix, percent, true).unwrap_or_default());
        let runs: Vec<_> = MIXES[4..].iter().map(|mix| (labeller::name(mix), runs(mix))).collect();
        let rows = runs.iter().flat_map(|(name, runs)| {
            let precisions = row(format!("{name}, precision"), runs.iter().map(|run| precision(run)));
            [precisions, row(format!("{name}, macro-F1"), runs.iter().map(|run| f1(run)))]
        });
        let lines = runs.iter().map(|(name, runs)| {
            Series::new(name, PERCENTS.iter().zip(runs).filter_map(|(&part, run)| Some((part as f64, precision(run)?))))
        });
        let columns = ["Mix".into()].into_iter().chain(PERCENTS.map(|percent| format!("{percent}%")));
        Section::new("2012 Table 3: amount of training data", columns, rows)
            .note("Word n-grams, by the share of the archive that the signals label.")
            .plot(Plot::lines("percent of the archive", "precision on subjective", lines))
    }
}

fn words_and_ngrams(words: &[Scored], ngrams: &[Scored]) -> Section {
    let rows = words.iter().zip(ngrams).map(|((name, words), (_, ngrams))| {
        let figures = [precision(words), precision(ngrams), f1(words), f1(ngrams)];
        row(name.as_str(), figures.map(Cell::from).into_iter().chain([change(ngrams, words)]))
    });
    let columns = ["Method", "Word precision", "N-gram precision", "Word macro-F1", "N-gram macro-F1", SCORES[3]];
    Section::new("2012 Table 2: words and n-grams", columns, rows)
}

fn heuristics(study: &Study, lexicon: &Lexicon) -> Section {
    let run = |name: &str, features, heuristics: &[Heuristic]| {
        let (heuristics, lexicon) = (heuristics.to_vec(), lexicon.clone());
        let recipe = Recipe { heuristics, lexicon, ..BAYES.recipe(Unit::Question, features) };
        (name.to_owned(), study.supervised(BAYES, &study.space(&recipe, 0), &[]))
    };
    let all = Heuristic::value_variants();
    let mut methods = vec![run("n-grams", NGRAMS, &[])];
    methods.extend(all.iter().map(|&one| run(&format!("+ {one}"), NGRAMS, &[one])));
    methods.extend([run("heuristics alone", FeatureSet::None, all), run("+ all heuristics", NGRAMS, all)]);
    compare("2012 Table 4: heuristic features", "Features", &methods).note("Supervised.")
}

/// Each method beside the first.
fn compare(title: &str, first_column: &str, methods: &[Scored]) -> Section {
    let rows = methods.iter().map(|(name, outcomes)| {
        let class = ClassScores::of(outcomes, Subjective);
        let figures = [class.precision, class.recall, f1(outcomes)].map(Cell::from);
        row(name.as_str(), figures.into_iter().chain([change(outcomes, &methods[0].1)]))
    });
    Section::new(title, [first_column].into_iter().chain(SCORES), rows)
}

fn precision(outcomes: &[Outcome]) -> Option<f64> {
    ClassScores::of(outcomes, Subjective).precision
}

/// Nothing, for a mix that was left out.
fn f1(outcomes: &[Outcome]) -> Option<f64> {
    (!outcomes.is_empty()).then(|| macro_f1(outcomes))
}
