//! Trains a model: a linear base for each text view, then calibration and fusion on out-of-fold scores.

mod labels;
mod linear;
pub(crate) mod regression;

pub use labels::Labels;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use crate::contract::Orientation;
use crate::model::{Base, Evidence, Fusion, Inputs, Model, TextScore};
use crate::settings::{Settings, SignalSettings};
use crate::signals::Tally;
use crate::text::{Features, Zone};
use crate::threads::Thread;
use linear::{Linear, Text};
use regression::Point;

const FOLDS: usize = 5;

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

struct Example {
    question: Features,
    answers: Vec<Features>,
    tally: Tally,
    target: f32,
}

/// The same threads in the same order give the same model. Those without a label are left out.
pub fn fit(threads: &[&Thread], options: &Options) -> Result<Model> {
    let read = |features: &mut Features, thread: &&Thread| {
        let target = options.labels.target(thread)?;
        let mut answers = Vec::new();
        let tally = thread.tally(&options.signals, |body| answers.push(features.read_answer(&body.text).to_kept()));
        answers.retain(|answer| !answer.is_empty());
        let question = features.read_question(&thread.title, &thread.plain_body().text).to_kept();
        Some(Example { question, answers, tally, target })
    };
    let examples: Vec<_> = threads.par_iter().map_init(Features::default, read).flatten().collect();
    require_both_labels(examples.iter().map(|example| example.target))?;
    let (mut questions, mut answers) = rayon::join(
        || fit_view(&examples, |example| std::slice::from_ref(&example.question)),
        || fit_view(&examples, |example| &example.answers),
    );
    let points = examples.iter().zip(questions.1.drain(..).zip(answers.1.drain(..))).map(|(example, scores)| {
        let score = |base| TextScore { base, learned: 0.0 };
        let (question, answers) = (score(scores.0.unwrap_or(0.0)), scores.1.map(score));
        let evidence = Evidence { question, answers, tally: example.tally, assessment: None };
        let inputs = Inputs::new(&evidence, &example.tally.signals(&options.signals));
        Point { offset: inputs.question, inputs: inputs.values, target: example.target.into(), weight: 1.0 }
    });
    let fusion = Fusion { weights: regression::fit(&Vec::from_iter(points), 10.0).map(|weight| weight as f32) };
    Ok(Model { base: compile(&questions.0, &answers.0), fusion, ..Model::default() })
}

pub fn require_both_labels(targets: impl Iterator<Item = f32> + Clone) -> Result<()> {
    for orientation in Orientation::BOTH {
        let found = targets.clone().any(|target| Orientation::of(target.into()) == orientation);
        ensure!(found, "no thread is labelled {orientation}, and training needs both labels");
    }
    Ok(())
}

/// A calibrated model of one view, and each example's score from a model that did not see it.
fn fit_view(examples: &[Example], view: impl Fn(&Example) -> &[Features] + Sync) -> (Linear, Vec<Option<f32>>) {
    let fit_without = |fold| {
        let seen = examples.iter().enumerate().filter(|(index, _)| index % FOLDS != fold);
        let texts = seen.flat_map(|(_, example)| {
            let (target, weight) = (example.target, 2.0 / view(example).len() as f32);
            view(example).iter().map(move |features| Text { features, target, weight })
        });
        Linear::fit(&Vec::from_iter(texts))
    };
    let mut models: Vec<_> = (0..=FOLDS).into_par_iter().map(fit_without).collect();
    let mean_score = |(index, example)| {
        let (model, texts): (&Linear, _) = (&models[index % FOLDS], view(example));
        (!texts.is_empty()).then(|| texts.iter().map(|text| model.score(text)).sum::<f32>() / texts.len() as f32)
    };
    let scores: Vec<_> = examples.par_iter().enumerate().map(mean_score).collect();
    let points = examples.iter().zip(&scores).filter_map(|(example, &score)| {
        let offset = f64::from(score?);
        Some(Point { offset, inputs: [1.0, offset], target: example.target.into(), weight: 1.0 })
    });
    let [shift, stretch] = regression::fit(&Vec::from_iter(points), 10.0).map(|weight| weight as f32);
    let calibrated = |score: f32| shift + (1.0 + stretch) * score;
    let mut model = models.swap_remove(FOLDS);
    model.weights.as_flattened_mut().iter_mut().for_each(|weight| *weight *= 1.0 + stretch);
    model.bias = calibrated(model.bias);
    (model, scores.into_iter().map(|score| score.map(calibrated)).collect())
}

fn compile(question: &Linear, answer: &Linear) -> Base {
    let mut base = Base { question_bias: question.bias, answer_bias: answer.bias, ..Base::default() };
    for zone in Zone::ALL {
        let view = if zone == Zone::Answer { answer } else { question };
        let weights = || view.weights.iter().map(|weights| weights[zone as usize]);
        let scale = weights().fold(f32::MIN_POSITIVE, |most, weight| most.max(weight.abs())) / 127.0;
        base.scales[zone as usize] = scale;
        for (steps, weight) in base.weights.iter_mut().zip(weights()) {
            steps[zone as usize] = (weight / scale).round() as i8;
        }
    }
    base
}
