//! Trains a model: a linear base for each text view, then calibration and fusion on held-out scores.

mod labels;
mod linear;
mod view;

pub(crate) use crate::model::regression;
pub use labels::Labels;

use std::{array, slice};

use anyhow::{Result, ensure};
use rayon::prelude::*;

use crate::contract::Orientation;
use crate::model::{Base, Evidence, Fusion, Inputs, Model, TextScore};
use crate::settings::{Settings, SignalSettings};
use crate::signals::Tally;
use crate::text::{Bucket, Features, Zone};
use crate::threads::Thread;
use linear::Example;
use regression::Point;
use view::View;

/// Keeps the fusion close to where it starts until some dozens of threads say otherwise.
const FUSION_RIDGE: f64 = 10.0;

#[derive(Clone, Debug)]
pub struct Options {
    pub signals: SignalSettings,
    /// For threads that have no label of their own.
    pub labels: Labels,
}

impl Default for Options {
    fn default() -> Self {
        Self { signals: Settings::default().signals, labels: Labels::default() }
    }
}

/// A labelled thread, read once.
struct Case {
    question: Features,
    answers: Vec<Features>,
    tally: Tally,
    target: f32,
}

/// A model that knows only these threads. Those without a label are left out.
///
/// The same threads in the same order give the same model, on any number of cores.
pub fn fit(threads: &[&Thread], options: &Options) -> Result<Model> {
    refine(&Model::default(), threads, options)
}

/// Like [`fit`], but keeps what the base and fusion of `start` know, wherever that helps on these threads.
pub fn refine(start: &Model, threads: &[&Thread], options: &Options) -> Result<Model> {
    let read = |features: &mut Features, thread: &&Thread| Case::read(thread, options, features);
    let cases: Vec<_> = threads.par_iter().map_init(Features::default, read).flatten().collect();
    require_both_labels(cases.iter().map(|case| case.target))?;
    let digests = Vec::from_iter(cases.iter().map(|case| case.question.digest()));
    let old = &start.base;
    let fit_view = |texts: fn(&Case) -> &[Features], bias: f32| {
        let examples = cases.par_iter().map(|case| {
            let texts = texts(case);
            let offset = bias + texts.iter().map(|text| old.score(text)).sum::<f32>() / texts.len().max(1) as f32;
            Example { texts, offset, target: case.target }
        });
        View::best(&examples.collect::<Vec<_>>(), &digests)
    };
    let (question, answers) = rayon::join(
        || fit_view(|case| slice::from_ref(&case.question), old.question_bias),
        || fit_view(|case| &case.answers, old.answer_bias),
    );
    let weight = |zone, bucket: usize| {
        let view = if zone == Zone::Answer { &answers } else { &question };
        view.weight(zone, bucket as Bucket, old.weight(zone, bucket as Bucket))
    };
    Ok(Model {
        base: Base::quantise(weight, question.bias(old.question_bias), answers.bias(old.answer_bias)),
        fusion: fit_fusion(&start.fusion, &cases, [&question, &answers], &options.signals),
        ..Model::default()
    })
}

pub fn require_both_labels(targets: impl Iterator<Item = f32> + Clone) -> Result<()> {
    ensure!(
        targets.clone().next().is_some(),
        "no thread has a label: give some a `label` of subjective or objective, or pass --labels. To learn from \
         answers and likes alone, run `askroute import FILE | askroute process - --save-model MODEL`"
    );
    for orientation in Orientation::BOTH {
        let found = targets.clone().any(|target| Orientation::of(target.into()) == orientation);
        ensure!(found, "no thread is labelled {orientation}, and training needs both labels");
    }
    Ok(())
}

impl Case {
    fn read(thread: &Thread, options: &Options, features: &mut Features) -> Option<Self> {
        let target = options.labels.target(thread)?;
        let mut answers = Vec::new();
        let tally = thread.tally(&options.signals, |body| answers.push(features.read_answer(&body.text).to_kept()));
        answers.retain(|answer| !answer.is_empty());
        let question = features.read_question(&thread.title, &thread.plain_body().text).to_kept();
        Some(Self { question, answers, tally, target })
    }
}

fn fit_fusion(start: &Fusion, cases: &[Case], [question, answers]: [&View; 2], signals: &SignalSettings) -> Fusion {
    let point = |(index, case): (usize, &Case)| {
        let score = |view: &View| view.held_out[index].map(|base| TextScore { base, learned: 0.0 });
        let evidence =
            Evidence { question: score(question)?, answers: score(answers), tally: case.tally, assessment: None };
        let inputs = Inputs::new(&evidence, &case.tally.signals(signals));
        Some(Point { offset: start.log_odds(&inputs), inputs: inputs.values, target: case.target.into(), weight: 1.0 })
    };
    let changes = regression::fit(&Vec::from_iter(cases.iter().enumerate().filter_map(point)), FUSION_RIDGE);
    Fusion { weights: array::from_fn(|place| start.weights[place] + changes[place] as f32), ..Fusion::default() }
}
