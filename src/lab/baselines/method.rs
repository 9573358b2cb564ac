//! Trains by the chosen method.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::cotraining::Corpus;
use super::counting::Counter;
use super::features::{Recipe, Space, Unit};
use super::labeller::Labeller;
use super::learners::{Labelled, Learner};
use super::stored::UnitClassifier;
use super::{Baseline, Classifier, Method, MethodOptions};
use crate::contract::Orientation;
use crate::intake::{BadLines, ThreadsFile, read_threads};
use crate::lab::training::{self, Options};
use crate::model::thread::{Question, WholeThread};
use crate::telemetry::progress;

impl MethodOptions {
    /// Naive Bayes streams the files. Every other method reads them into memory.
    pub fn fit_files(&self, files: &[PathBuf], options: &Options, bad_lines: &BadLines) -> Result<Classifier> {
        self.validate()?;
        if self.method != Some(Method::NaiveBayes) {
            return self.fit(&Vec::from_iter(&read_threads(files, bad_lines)?), options);
        }
        let skip_answers = self.unit == Unit::Question && self.signals.is_none();
        self.count(options, |counter| {
            files.iter().try_for_each(|path| {
                let file = ThreadsFile::open(path, bad_lines)?;
                let reporter = file.reporter.clone();
                counter.count(file, |row| match skip_answers {
                    true => row.parse(&reporter).map(unanswered),
                    false => row.parse(&reporter),
                })
            })
        })
    }

    /// GE and co-training also learn from the threads that have no label.
    pub fn fit(&self, threads: &[&WholeThread], options: &Options) -> Result<Classifier> {
        let Some(learner) = self.chosen_learner() else { return Ok(training::fit(threads, options)?.into()) };
        if self.method == Some(Method::NaiveBayes) {
            return self.count(options, |counter| counter.count(threads.iter().copied().map(Ok), Some));
        }
        let labeller = self.labeller(options);
        let labelled = threads.par_iter().map(|&thread| (thread, labeller.label(thread)));
        let useful = labelled.filter(|(_, label)| label.is_some() || self.method != Some(Method::Svm));
        let (threads, labels): (Vec<_>, Vec<_>) = useful.unzip();
        let labelled: Vec<_> = labels.iter().enumerate().filter_map(|(at, &label)| Some((at, label?))).collect();
        let unlabelled: Vec<_> = (0..labels.len()).filter(|&at| labels[at].is_none()).collect();
        let taught = labeller.balanced(labelled.clone());
        let space = |recipe: &Recipe| {
            let space = Space::new(recipe, &threads);
            labeller.require_both(with_text(&space, &labelled))?;
            let usable = self.method == Some(Method::Svm) || unlabelled.iter().any(|&at| !space.vectors[at].is_empty());
            ensure!(
                usable,
                "this method also needs threads with no label and text in `{}`: add an archive",
                recipe.unit
            );
            Ok(space)
        };
        let recipe = self.recipe(learner)?;
        if self.method != Some(Method::CoTraining) {
            let space = space(&recipe)?;
            let linear = learner.fit_calibrated(&space, &taught, &unlabelled);
            return Ok(self.classifier(vec![UnitClassifier::new(recipe, space, linear)]));
        }
        let units = [Unit::Question, self.unit.answer_part().unwrap_or(Unit::BestAns)];
        let [asked, answered] = units.map(|unit| Recipe { unit, ..recipe.clone() });
        let (questions, answers) = (space(&asked)?, space(&answered)?);
        let corpus = Corpus { views: [&questions, &answers], labelled: &taught, unlabelled: &unlabelled };
        let rounds = progress("co-training", Some(u64::from(self.co_training.rounds) + 1));
        let [of_questions, of_answers] = self.co_training.run(learner, &corpus, |_, _| rounds.inc(1));
        let views = [
            self.unit.has_question().then(|| UnitClassifier::new(asked, questions, of_questions)),
            self.unit.answer_part().map(|_| UnitClassifier::new(answered, answers, of_answers)),
        ];
        Ok(self.classifier(views.into_iter().flatten().collect()))
    }

    fn count(&self, options: &Options, feed: impl FnOnce(&mut Counter) -> Result<()>) -> Result<Classifier> {
        let (recipe, labeller) = (self.recipe(Learner::NaiveBayes)?, self.labeller(options));
        let mut counter = Counter::new(&recipe, &labeller);
        feed(&mut counter)?;
        Ok(self.classifier(vec![counter.finish()?]))
    }

    fn labeller<'a>(&'a self, options: &'a Options) -> Labeller<'a> {
        let balance = self.balance.unwrap_or(self.signals.is_some());
        Labeller { signals: self.signals.as_deref().unwrap_or_default(), balance, options }
    }

    fn classifier(&self, views: Vec<UnitClassifier>) -> Classifier {
        Baseline { views, combine: self.co_training.combine }.into()
    }
}

fn unanswered(Question { id, title, body, body_format, label, .. }: Question) -> WholeThread {
    WholeThread { id, title, body, body_format, label, ..WholeThread::default() }
}

/// How many of each class have any terms.
fn with_text(space: &Space, labelled: &[Labelled]) -> [u64; 2] {
    let count = |class| labelled.iter().filter(|&&(at, label)| label == class && !space.vectors[at].is_empty()).count();
    Orientation::BOTH.map(|class| count(class) as u64)
}
