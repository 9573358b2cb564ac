use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::Context;
use crate::baselines::features::Scratch;
use crate::baselines::{Baseline, Classifier};
use crate::contract::{Id, Orientation, Route};
use crate::encoder::Encoder;
use crate::model::{Evidence, Model};
use crate::settings::SignalSettings;
use crate::text::Features;
use crate::threads::{Thread, ThreadsFile};

const BATCH: usize = 256;

/// Classify each thread of a file, and print one line of JSON for each
#[derive(clap::Args)]
pub struct Args {
    /// Threads as JSON Lines, CSV or TSV, gzipped or not; - is standard input
    file: PathBuf,
    /// A model file, instead of the built-in model
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Use the answers and social signals too
    #[arg(long)]
    with_answers: bool,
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
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        match self.with_answers {
            true => self.classify(context, Evidence::of_thread),
            false => self.classify::<IgnoredAny>(context, Evidence::of_question),
        }
    }

    fn classify<A: DeserializeOwned + Default + Sync>(
        &self,
        context @ Context { settings, bad_lines, .. }: &Context,
        evidence: impl Fn(&Thread<A>, &Model, &SignalSettings, &mut Features) -> Evidence,
    ) -> Result<()> {
        let model = match Classifier::load(self.model.as_deref().or(settings.model.path()))? {
            Classifier::Model(model) => model,
            Classifier::Baseline(baseline, _) => return self.classify_by_baseline(&baseline, context),
        };
        let (mut features, mut out) = (Features::default(), super::stdout());
        let mut threads = ThreadsFile::open(&self.file, bad_lines)?.threads();
        let encoder = self.encoder.then(|| Encoder::load(&settings.encoder)).transpose()?;
        loop {
            let batch = threads.by_ref().take(BATCH).collect::<Result<Vec<_>>>()?;
            if batch.is_empty() {
                return Ok(out.flush()?);
            }
            let mut assessments =
                encoder.as_ref().map(|encoder| encoder.assess(&Vec::from_iter(&batch))).into_iter().flatten();
            for thread in batch {
                let mut evidence = evidence(&thread, &model, &settings.signals, &mut features);
                evidence.assessment = assessments.next().map(|p_subjective| p_subjective as f32);
                let p_subjective = model.judge(&evidence, &settings.signals).p_subjective;
                let route = Route::at(p_subjective, settings.routing.threshold);
                let line = Line { id: thread.id, orientation: Orientation::of(p_subjective), p_subjective, route };
                crate::json::write_line(&mut out, &line)?;
            }
        }
    }

    fn classify_by_baseline(&self, baseline: &Baseline, Context { settings, bad_lines, .. }: &Context) -> Result<()> {
        ensure!(!self.encoder, "--encoder needs a model that the daemon can run, and this is a baseline");
        ensure!(self.with_answers || baseline.reads_question(), "this model reads only answers: add --with-answers");
        let (mut scratch, mut out) = (Scratch::default(), super::stdout());
        for thread in ThreadsFile::open(&self.file, bad_lines)?.threads() {
            let mut thread: Thread = thread?;
            thread.answers.retain(|_| self.with_answers);
            let p_subjective = baseline.p_subjective(&thread, &mut scratch);
            let route = Route::at(p_subjective, settings.routing.threshold);
            let line = Line { id: thread.id, orientation: Orientation::of(p_subjective), p_subjective, route };
            crate::json::write_line(&mut out, &line)?;
        }
        Ok(out.flush()?)
    }
}
