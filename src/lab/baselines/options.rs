//! The options that choose a method, shared by `train` and `evaluate`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};

use super::cotraining::CoTraining;
use super::features::{FeatureSet, Heuristic, Lexicon, Recipe, Unit, Weighting};
use super::labeller::parse_signals;
use super::learners::Learner;
use crate::contract::Signal;

/// Named, so that clap reads the list as one value.
type SignalList = Vec<Signal>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Method {
    /// The trainer of the built-in model
    Default,
    /// Multinomial Naive Bayes with add-one smoothing, counted as the input streams by
    NaiveBayes,
    /// A linear support vector machine
    Svm,
    /// Generalized Expectation: logistic regression, steered by the threads that have no label
    Ge,
    /// CoCQA: a question view and an answer view label the other threads for each other
    CoTraining,
}

#[derive(Clone, Debug, PartialEq, Parser)]
#[command(next_help_heading = "Methods", about = None, long_about = None)]
pub struct MethodOptions {
    /// How to train. The options below are for the papers' methods
    #[arg(long, value_enum)]
    pub method: Option<Method>,
    /// The text to classify. Co-training always learns from answers too: the best one, unless the unit has all
    #[arg(long, value_enum, default_value_t = Unit::Question)]
    pub unit: Unit,
    /// What to count
    #[arg(long, value_enum, default_value_t = FeatureSet::Engine)]
    pub features: FeatureSet,
    /// Tell upper case from lower
    #[arg(long)]
    pub keep_case: bool,
    /// How to weigh a feature
    #[arg(long, value_enum, default_value_t = Weighting::Tf)]
    pub weights: Weighting,
    /// Measures of the question to add, separated by commas
    #[arg(long, value_enum, value_delimiter = ',', value_name = "LIST")]
    pub heuristics: Vec<Heuristic>,
    /// Subjectivity clues in the MPQA format, or one word a line, instead of the built-in list
    #[arg(long, value_name = "FILE")]
    pub lexicon: Option<PathBuf>,
    /// Ignore all labels, and learn from these social signals: any of L, V, S, PS and AN, as in V+PS+AN
    #[arg(long, value_name = "LIST", value_parser = parse_signals)]
    pub signals: Option<SignalList>,
    /// Let both classes count equally, however many threads each has [default: true with --signals]
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    pub balance: Option<bool>,
    /// The SVM's C, or the prior variance of GE's weights [default: 1 and 10]
    #[arg(long, value_name = "C")]
    pub cost: Option<f32>,
    /// The learner of each view in co-training [default: svm]
    #[arg(long, value_parser = Self::learners())]
    pub learner: Option<Method>,
    #[command(flatten)]
    pub co_training: CoTraining,
}

impl Default for MethodOptions {
    fn default() -> Self {
        Self::parse_from([""])
    }
}

impl MethodOptions {
    fn learners() -> impl clap::builder::TypedValueParser<Value = Method> {
        use clap::builder::{PossibleValuesParser, TypedValueParser};
        let names = [Method::NaiveBayes, Method::Svm, Method::Ge].map(|method| method.to_possible_value());
        PossibleValuesParser::new(names.into_iter().flatten()).try_map(|name| Method::from_str(&name, false))
    }

    /// Refuses options that would otherwise do nothing.
    pub fn validate(&self) -> Result<()> {
        let Some(learner) = self.chosen_learner() else {
            let untouched = *self == Self { method: self.method, ..Self::default() };
            ensure!(untouched, "these options need --method naive-bayes, svm, ge or co-training");
            return Ok(());
        };
        let co_trains = self.method == Some(Method::CoTraining);
        let tunes_co_training = self.learner.is_some() || self.co_training != CoTraining::PAPER;
        let (engine, none) = (self.features == FeatureSet::Engine, self.features == FeatureSet::None);
        let wants_clues = self.heuristics.contains(&Heuristic::Clues);
        for (wrong, message) in [
            (tunes_co_training && !co_trains, "the co-training options need --method co-training"),
            (self.co_training.min_gain.is_nan(), "--min-gain must be a number"),
            (self.keep_case && engine, "--keep-case needs one of the papers' --features, such as words"),
            (none && self.heuristics.is_empty(), "--features none needs --heuristics"),
            (none && co_trains, "co-training needs --features for its answer view"),
            (!self.heuristics.is_empty() && !self.unit.has_question(), "--heuristics need a --unit with the question"),
            (self.lexicon.is_some() && !wants_clues, "--lexicon needs --heuristics clues"),
            (self.cost.is_some() && learner == Learner::NaiveBayes, "Naive Bayes has no --cost"),
            (
                self.cost.is_some_and(|cost| !(1e-6..=1e6).contains(&cost)),
                "--cost must be between 0.000001 and 1000000",
            ),
        ] {
            ensure!(!wrong, message);
        }
        Ok(())
    }

    /// Nothing stands for the default trainer.
    pub fn chosen_learner(&self) -> Option<Learner> {
        let method = match self.method? {
            Method::CoTraining => self.learner.unwrap_or(Method::Svm),
            method => method,
        };
        match method {
            Method::Default | Method::CoTraining => None,
            Method::NaiveBayes => Some(Learner::NaiveBayes),
            Method::Svm => Some(self.cost.map_or(Learner::SVM, |cost| Learner::Svm { cost })),
            Method::Ge => Some(self.cost.map_or(Learner::GE, |cost| Learner::Expectation { variance: cost.into() })),
        }
    }

    pub(super) fn recipe(&self, learner: Learner) -> Result<Recipe> {
        let lexicon = Lexicon::open(self.lexicon.as_deref())?;
        let heuristics = Heuristic::value_variants().iter().copied().filter(|one| self.heuristics.contains(one));
        Ok(Recipe {
            keep_case: self.keep_case,
            heuristics: heuristics.collect(),
            lexicon,
            weighting: self.weights,
            ..learner.recipe(self.unit, self.features)
        })
    }

    /// The method in a few words.
    pub fn summary(&self) -> String {
        fn name(value: &impl ValueEnum) -> String {
            value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
        }
        let Some(method) = self.method.filter(|&method| method != Method::Default) else {
            return "the default trainer".into();
        };
        let signals = self.signals.as_ref().map(|signals| format!(", taught by {}", super::labeller::name(signals)));
        format!("{} on {} ({}){}", name(&method), self.unit, name(&self.features), signals.unwrap_or_default())
    }
}
