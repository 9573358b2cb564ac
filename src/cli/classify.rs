use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::Context;
use crate::baselines::features::Scratch;
use crate::baselines::{Baseline, Classifier};
use crate::contract::{Id, Orientation, Route};
use crate::encoder::Encoder;
use crate::intake::{Answers, Needs, ThreadsFile};
use crate::model::{Evidence, Explanation, Model};
use crate::text::Features;
use crate::threads::{Question, Thread};

/// The encoder works best on many questions at once.
const BATCH: usize = 256;

/// Classify each thread of a file, and print one line of JSON for each
#[derive(clap::Args)]
pub struct Args {
    /// Threads as JSON Lines, CSV or TSV, compressed or not; - is standard input
    file: PathBuf,
    /// A model file, instead of the built-in model
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Use the answers and social signals too
    #[arg(long)]
    with_answers: bool,
    /// Show what moved each decision, as log-odds that add up to it; above zero means subjective
    #[arg(long)]
    explain: bool,
    /// How many words and pairs of words an explanation lists
    #[arg(long, value_name = "N", requires = "explain", default_value_t = Explanation::WORDS)]
    words: usize,
    /// Get the encoder's opinion of every question: more accurate, and much slower
    #[arg(long)]
    encoder: bool,
}

#[derive(Serialize)]
struct Line {
    id: Option<Id>,
    orientation: Orientation,
    p_subjective: f64,
    route: Route,
    #[serde(skip_serializing_if = "Option::is_none")]
    explanation: Option<Explanation>,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        match Classifier::load(self.model.as_deref().or(context.settings.model.path()))? {
            Classifier::Model(model) => self.by_model(&model, context),
            Classifier::Baseline(baseline, _) => self.by_baseline(&baseline, context),
        }
    }

    fn by_model(&self, model: &Model, context: &Context) -> Result<()> {
        let (signals, mut features) = (&context.settings.signals, Features::default());
        if !self.with_answers && !self.explain {
            return self.print(context, |question: &mut Question, assessment| {
                let evidence =
                    Evidence { assessment, ..Evidence::of_question(question, model, signals, &mut features) };
                (model.judge(&evidence, signals).p_subjective, None)
            });
        }
        self.print(context, |thread: &mut Thread, assessment| {
            thread.answers.retain(|_| self.with_answers);
            let evidence = Evidence { assessment, ..Evidence::of_thread(thread, model, signals, &mut features) };
            let explanation = self.explain.then(|| model.explain(thread, &evidence, signals, self.words));
            (model.judge(&evidence, signals).p_subjective, explanation)
        })
    }

    fn by_baseline(&self, baseline: &Baseline, context: &Context) -> Result<()> {
        ensure!(
            !self.encoder && !self.explain,
            "--encoder and --explain need a model that the daemon can run, and this is a baseline"
        );
        ensure!(self.with_answers || baseline.reads_question(), "this model reads only answers: add --with-answers");
        let mut scratch = Scratch::default();
        self.print(context, |thread: &mut Thread, _| {
            thread.answers.retain(|_| self.with_answers);
            (baseline.p_subjective(thread, &mut scratch), None)
        })
    }

    /// `judge` takes a thread and any assessment of it, and gives the probability of subjective.
    fn print<A: Answers + Sync>(
        &self,
        Context { settings, bad_lines, .. }: &Context,
        mut judge: impl FnMut(&mut Thread<A>, Option<f32>) -> (f64, Option<Explanation>),
    ) -> Result<()> {
        let mut threads = ThreadsFile::open(&self.file, bad_lines)?.needing(Needs::default()).threads();
        let encoder = self.encoder.then(|| Encoder::load(&settings.encoder)).transpose()?;
        let (mut batch, mut out) = (Vec::new(), super::stdout());
        let size = if self.encoder { BATCH } else { 1 };
        loop {
            batch.clear();
            let read = threads.by_ref().take(size).try_for_each(|thread| thread.map(|thread| batch.push(thread)));
            let assess = |encoder: &Encoder| encoder.assess(&Vec::from_iter(batch.iter().map(|thread| (thread, true))));
            let assessments = encoder.as_ref().map(assess).transpose()?;
            for (index, thread) in batch.iter_mut().enumerate() {
                let (p_subjective, explanation) =
                    judge(thread, assessments.as_ref().and_then(|all| Some(all[index]?.p_subjective)));
                let route = Route::at(p_subjective, settings.routing.threshold);
                let (id, orientation) = (thread.id.take(), Orientation::of(p_subjective));
                crate::json::write_line(&mut out, &Line { id, orientation, p_subjective, route, explanation })?;
            }
            // A file that breaks off still gives every thread before the break.
            if batch.len() < size {
                out.flush()?;
                return read;
            }
        }
    }
}
