//! The four tables of the 2012 slides, all with Naive Bayes on the question.

use clap::ValueEnum;
use rayon::prelude::*;

use super::{Study, change, co_train, cross_validate, row, score};
use crate::baselines::cotraining::{CoTraining, Corpus};
use crate::baselines::features::{FeatureSet, Heuristic, Lexicon, Recipe, Space, Unit};
use crate::baselines::labeller::{self, unanimous};
use crate::baselines::learners::{Labelled, Learner};
use crate::contract::Orientation::Subjective;
use crate::contract::Signal::{self, AnswerNumber, Like, Poll, Source, Vote};
use crate::contract::Signals;
use crate::evaluation::document::{Cell, Plot, Section, Series};
use crate::evaluation::{Confusion, Outcome, macro_f1};
use crate::settings::SignalSettings;

const BAYES: Learner = Learner::NaiveBayes;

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
    /// What the signals say of each thread of the archive, with its place.
    archive: Vec<(usize, Signals)>,
}

/// A method's name and outcomes.
type Method = (String, Vec<Outcome>);

pub(super) fn sections(study: &Study, settings: &SignalSettings, lexicon: &Lexicon) -> Vec<Section> {
    // The slides ask for no least number of votes.
    let settings = SignalSettings { min_votes: 1, ..settings.clone() };
    let read = |at: usize| (at, study.threads[at].tally(&settings, |_| {}).signals(&settings));
    let slides = Slides { study, archive: study.archive(usize::MAX).into_par_iter().map(read).collect() };
    let space = |features| study.space(&BAYES.recipe(Unit::Question, features), usize::MAX);
    let by_words = slides.methods(FeatureSet::Words, &space(FeatureSet::Words));
    let ngrams = space(FeatureSet::WordNgrams);
    let by_ngrams = slides.methods(FeatureSet::WordNgrams, &ngrams);
    vec![
        slides.signals(&by_ngrams, &settings),
        words_and_ngrams(&by_words, &by_ngrams),
        slides.amounts(&ngrams),
        heuristics(study, lexicon),
    ]
}

impl Slides<'_> {
    /// The labels that a mix gives in the first `percent` of the archive.
    fn labels(&self, mix: &[Signal], percent: usize) -> Vec<Labelled> {
        let part = &self.archive[..self.archive.len() * percent / 100];
        part.iter().filter_map(|(at, signals)| Some((*at, unanimous(mix, signals)?))).collect()
    }

    /// It learns from no labelled thread. The folds only put its outcomes in the same order as the others'.
    fn taught(&self, space: &Space, mix: &[Signal], percent: usize) -> Vec<Outcome> {
        let linear = BAYES.fit(space, &self.labels(mix, percent), &[]);
        cross_validate(&self.study.labelled, |_, held_out| vec![score(&linear, space, held_out)]).remove(0)
    }

    /// Supervised, CoCQA, and then each mix.
    fn methods(&self, features: FeatureSet, questions: &Space) -> Vec<Method> {
        let answers = self.study.space(&BAYES.recipe(Unit::BestAns, features), CO_TRAINED);
        let unlabelled = &self.study.archive(CO_TRAINED);
        let mut co_trained = cross_validate(&self.study.labelled, |labelled, held_out| {
            co_train(
                &CoTraining::PAPER,
                BAYES,
                &Corpus { views: [questions, &answers], labelled, unlabelled },
                held_out,
            )
            .into()
        });
        let first = [
            ("Supervised".into(), self.study.supervised(BAYES, questions, &[])),
            ("CoCQA".into(), co_trained.remove(0)),
        ];
        first.into_iter().chain(MIXES.map(|mix| (labeller::name(mix), self.taught(questions, mix, 100)))).collect()
    }

    fn signals(&self, methods: &[Method], settings: &SignalSettings) -> Section {
        let mut section = compare("2012 Table 1: signals", "Method", methods);
        section.columns.extend(["Threads labelled".into(), "Share subjective".into()]);
        let taught = MIXES.map(|mix| {
            let labels = self.labels(mix, 100);
            let subjective = labels.iter().filter(|labelled| labelled.1 == Subjective).count();
            [Cell::from(labels.len()), crate::evaluation::metrics::share(subjective, labels.len()).into()]
        });
        let cells = std::iter::repeat_n(["".into(), "".into()], 2).chain(taught);
        section.rows.iter_mut().zip(cells).for_each(|(row, cells)| row.extend(cells));
        let SignalSettings { alpha, beta, gamma, theta, .. } = settings;
        section.note(format!(
            "Word n-grams, with α = {alpha}, β = {beta}, γ = {gamma} and θ = {theta}. \
             Precision and recall are those of the subjective class."
        ))
    }

    fn amounts(&self, space: &Space) -> Section {
        const PERCENTS: [usize; 4] = [20, 40, 90, 100];
        let runs =
            MIXES[4..].iter().map(|mix| (labeller::name(mix), PERCENTS.map(|part| self.taught(space, mix, part))));
        let runs: Vec<_> = runs.collect();
        let rows = runs.iter().flat_map(|(name, runs)| {
            let precisions = row(format!("{name}, precision"), runs.iter().map(|run| precision(run)));
            [precisions, row(format!("{name}, macro-F1"), runs.iter().map(|run| macro_f1(run)))]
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

fn words_and_ngrams(words: &[Method], ngrams: &[Method]) -> Section {
    let rows = words.iter().zip(ngrams).map(|((name, words), (_, ngrams))| {
        let figures = [precision(words), precision(ngrams), Some(macro_f1(words)), Some(macro_f1(ngrams))];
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
    let (all, ngrams) = (Heuristic::value_variants(), FeatureSet::WordNgrams);
    let mut methods = vec![run("n-grams", ngrams, &[])];
    methods.extend(all.iter().map(|&one| run(&format!("+ {one}"), ngrams, &[one])));
    methods.extend([run("heuristics alone", FeatureSet::None, all), run("+ all heuristics", ngrams, all)]);
    compare("2012 Table 4: heuristic features", "Features", &methods).note("Supervised.")
}

/// Each method beside the first.
fn compare(title: &str, first_column: &str, methods: &[Method]) -> Section {
    let rows = methods.iter().map(|(name, outcomes)| {
        let class = Confusion::of(outcomes).class(Subjective);
        let figures = [class.precision, class.recall, Some(macro_f1(outcomes))].map(Cell::from);
        row(name.as_str(), figures.into_iter().chain([change(outcomes, &methods[0].1)]))
    });
    Section::new(title, [first_column].into_iter().chain(SCORES), rows)
}

fn precision(outcomes: &[Outcome]) -> Option<f64> {
    Confusion::of(outcomes).class(Subjective).precision
}
