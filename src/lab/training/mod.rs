//! Trains a model: a linear base for each text view, then calibration and fusion on held-out scores.

mod case;
mod linear;
mod screen;
mod view;

pub use screen::fit_screen;

use std::array;

use anyhow::Result;
use rayon::prelude::*;

use crate::intake::{Labels, require_both_labels};
use crate::model::text::Zone;
use crate::model::thread::WholeThread;
use crate::model::{Base, Evidence, Fusion, Inputs, Literacy, Model, Screen, TextScore, regression};
use crate::settings::{Settings, SignalSettings};
use case::Case;
use linear::SparseWeights;
use view::TrainedView;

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

/// A model that knows only these threads. Those without a label are left out.
///
/// The same threads in the same order give the same model, on any number of cores.
pub fn fit(threads: &[&WholeThread], options: &Options) -> Result<Model> {
    refine(None, threads, options)
}

/// Like [`fit`], but keeps what the base and fusion of `start` know, wherever that helps on these threads.
pub fn refine(start: Option<&Model>, threads: &[&WholeThread], options: &Options) -> Result<Model> {
    let read = |features: &mut _, thread: &&WholeThread| Case::read(thread, options, features);
    let cases: Vec<_> = threads.par_iter().map_init(Default::default, read).flatten().collect();
    require_both_labels(cases.iter().map(|case| case.target))?;
    let old = |bias: fn(&Base) -> f32| start.map(|start| SparseWeights::from_base(&start.base, bias(&start.base)));
    let (question, answers) = rayon::join(
        || TrainedView::fit(&cases, Case::question, old(|base| base.question_bias)),
        || TrainedView::fit(&cases, Case::answers, old(|base| base.answer_bias)),
    );
    let view = |zone| if zone == Zone::Answer { &answers } else { &question };
    let weight = |zone, bucket: usize| view(zone).linear.weights[bucket][zone as usize];
    let old_fusion = start.map(|start| start.fusion.clone()).unwrap_or_default();
    let foreign = cases.iter().flat_map(Case::question).filter(|question| !Screen::built_in().is_english(question));
    let literacy =
        start.filter(|start| !start.base.is_blank()).map_or(Literacy::ENGLISH, |start| start.literacy.clone());
    Ok(Model {
        literacy: literacy.with(&Vec::from_iter(foreign), cases.len()),
        base: Base::quantise(weight, question.linear.bias, answers.linear.bias),
        fusion: fit_fusion(&old_fusion, &cases, [&question, &answers], &options.signals),
        ..Model::default()
    })
}

fn fit_fusion(
    start: &Fusion,
    cases: &[Case],
    [question, answers]: [&TrainedView; 2],
    signals: &SignalSettings,
) -> Fusion {
    let point = |(index, case): (usize, &Case)| {
        let score = |view: &TrainedView| view.held_out[index].map(|base| TextScore { base, learned: 0.0 });
        let evidence =
            Evidence { question: score(question)?, answers: score(answers), tally: case.tally, ..Evidence::default() };
        let inputs = Inputs::new(&evidence, &case.tally.signals(signals));
        Some(case.point(start.log_odds(&inputs), inputs.values))
    };
    let changes = regression::fit(&Vec::from_iter(cases.iter().enumerate().filter_map(point)), FUSION_RIDGE);
    Fusion { weights: array::from_fn(|place| start.weights[place] + changes[place] as f32), ..Fusion::default() }
}
