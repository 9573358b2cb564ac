//! Predictions made as the daemon makes its decisions.

use anyhow::Result;
use rayon::prelude::*;

use super::{Reviewer, Scope};
use crate::engine::routing::{Basis, Grounds};
use crate::model::Model;
use crate::model::text::Features;
use crate::model::thread::WholeThread;
use crate::settings::Settings;
use crate::telemetry::progress;

const BATCH: usize = 256;

/// A thread's probability of subjective when it is asked, and once its answers and signals are in.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Prediction {
    pub question: f64,
    pub thread: f64,
    /// What decided its route, where it was routed as the daemon would.
    pub basis: Option<Basis>,
}

/// Also says how many threads got a second opinion.
pub fn predict_routes(
    model: &Model,
    threads: &[&WholeThread],
    scope: Scope,
    settings: &Settings,
) -> Result<(Vec<Prediction>, usize)> {
    let read = |features: &mut Features, thread: &&WholeThread| Grounds::of_thread(thread, model, settings, features);
    let mut grounds: Vec<_> = threads.par_iter().map_init(Features::default, read).collect();
    let (reviewer, bar) = (Reviewer::new(&settings.encoder), progress("Scoring", Some(threads.len() as u64)));
    for (threads, grounds) in threads.chunks(BATCH).zip(grounds.chunks_mut(BATCH)) {
        reviewer.consult(scope, threads, grounds, (model, settings))?;
        bar.inc(threads.len() as u64);
    }
    let predict = |grounds: &Grounds| {
        let asked = Grounds { opinion: grounds.opinion, ..Grounds::of_question(grounds.reading) };
        let [question, thread] = [&asked, grounds].map(|grounds| grounds.judge(model, settings).p_subjective);
        Prediction { question, thread, basis: Some(grounds.basis()) }
    };
    Ok((grounds.iter().map(predict).collect(), grounds.iter().filter(|grounds| grounds.opinion.is_some()).count()))
}
