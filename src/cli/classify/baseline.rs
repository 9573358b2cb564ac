//! Classifying with one of the papers' baselines, which the daemon cannot run.

use std::io::Write;

use anyhow::{Result, ensure};

use super::{Args, Line};
use crate::cli::{Context, stdout};
use crate::contract::{Orientation, Reason, Route};
use crate::intake::{Needs, ThreadsFile};
use crate::lab::baselines::Baseline;
use crate::lab::baselines::features::Scratch;
use crate::model::thread::WholeThread;

impl Args {
    pub(super) fn by_baseline(&self, baseline: &Baseline, Context { settings, bad_lines, .. }: &Context) -> Result<()> {
        ensure!(
            !self.tiers.encoder && !self.explain,
            "--encoder and --explain need a model that the daemon can run, and this is a baseline"
        );
        ensure!(self.with_answers || baseline.reads_question(), "this model reads only answers: add --with-answers");
        let (mut scratch, mut out) = (Scratch::default(), stdout());
        let ended =
            ThreadsFile::open(&self.file, bad_lines)?.needing(Needs::default()).threads().try_for_each(|thread| {
                let mut thread: WholeThread = thread?;
                thread.answers.retain(|_| self.with_answers);
                let p_subjective = baseline.p_subjective(&thread, &mut scratch);
                let threshold = settings.routing.threshold_in(thread.community_key());
                let line = Line {
                    id: thread.id,
                    community: thread.community,
                    orientation: Orientation::of(p_subjective),
                    p_subjective,
                    route: Route::at(p_subjective, threshold),
                    reason: Reason::Model,
                    model: "baseline",
                    second_opinion: None,
                    explanation: None,
                };
                Ok(crate::contract::json::write_line(&mut out, &line)?)
            });
        out.flush()?;
        ended
    }
}
