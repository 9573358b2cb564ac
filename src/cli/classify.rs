#[cfg(feature = "lab")]
mod baseline;

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::Context;
use crate::contract::{Id, Orientation, Reason, Route};
use crate::engine::routing::{Grounds, Post};
use crate::intake::{Answers, Needs, ThreadsFile};
use crate::kafka::{Cluster, LessonLog};
#[cfg(feature = "lab")]
use crate::lab::baselines::Classifier;
use crate::model::text::Features;
use crate::model::thread::{Question, WholeThread};
use crate::model::{Explanation, Model};
use crate::review::{Consulted, Reviewer, Scope};
use crate::runtime::ModelReplica;

/// The encoder works best on many questions at once.
const BATCH: usize = 256;

/// Route each thread of a file as the daemon would, and print one line of JSON for each
///
/// With --brokers it uses that cluster's live model.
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
    #[command(flatten)]
    tiers: super::Tiers,
}

#[derive(Serialize)]
struct Line<'a> {
    id: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    community: Option<Id>,
    orientation: Orientation,
    p_subjective: f64,
    route: Route,
    reason: Reason,
    model: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    second_opinion: Option<Consulted>,
    #[serde(skip_serializing_if = "Option::is_none")]
    explanation: Option<Explanation>,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        if context.brokers_given && self.model.is_none() {
            let cluster = Cluster::connect(&context.settings)?;
            let replica = LessonLog::new(&cluster)?.load_existing()?.into_inner();
            return self.by_model(replica.scorer().model, replica.scorer().name, context);
        }
        let path = self.model.as_deref().or(context.settings.model.path());
        #[cfg(not(feature = "lab"))]
        let model = Model::load(path)?;
        #[cfg(feature = "lab")]
        let model = match Classifier::load(path)? {
            Classifier::Model(model) => *model,
            Classifier::Baseline(baseline, _) => return self.by_baseline(&baseline, context),
        };
        self.by_model(&model, &ModelReplica::first_name(&model)?, context)
    }

    fn by_model(&self, model: &Model, name: &str, context: &Context) -> Result<()> {
        let (settings, mut features) = (&context.settings, Features::default());
        if !self.with_answers && !self.explain {
            let read = |question: &mut Question| {
                Grounds::of_question(Post::from(&*question).read(model, settings, &mut features))
            };
            return self.route((model, name), context, read, |_, _| None);
        }
        let read = |thread: &mut WholeThread| {
            thread.answers.retain(|_| self.with_answers);
            Grounds::of_thread(thread, model, settings, &mut features)
        };
        let explain = |thread: &WholeThread, grounds: &Grounds| {
            self.explain.then(|| grounds.explain(thread, model, settings, self.words))
        };
        self.route((model, name), context, read, explain)
    }

    fn route<A: Answers + Sync>(
        &self,
        (model, name): (&Model, &str),
        Context { settings, bad_lines, .. }: &Context,
        mut read: impl FnMut(&mut WholeThread<A>) -> Grounds,
        explain: impl Fn(&WholeThread<A>, &Grounds) -> Option<Explanation>,
    ) -> Result<()> {
        let (mut threads, mut out) =
            (ThreadsFile::open(&self.file, bad_lines)?.needing(Needs::default()).threads(), super::stdout());
        let mut print = |thread: WholeThread<A>, grounds: &Grounds, second_opinion| {
            let (ruling, explanation) = (grounds.judge(model, settings), explain(&thread, grounds));
            let line = Line {
                id: thread.id,
                community: thread.community,
                orientation: Orientation::of(ruling.p_subjective),
                p_subjective: ruling.p_subjective,
                route: ruling.route(),
                reason: ruling.basis.reason(),
                model: name,
                second_opinion,
                explanation,
            };
            crate::contract::json::write_line(&mut out, &line)
        };
        let (scope, reviewer) = (self.tiers.scope(settings), Reviewer::new(&settings.encoder));
        let ended = match scope {
            Scope::Nothing => threads.try_for_each(|thread| {
                let mut thread = thread?;
                let grounds = read(&mut thread);
                Ok(print(thread, &grounds, None)?)
            }),
            _ => loop {
                let mut batch = Vec::new();
                let ended = threads.by_ref().take(BATCH).try_for_each(|thread| thread.map(|thread| batch.push(thread)));
                let (mut grounds, is_last) = (Vec::from_iter(batch.iter_mut().map(&mut read)), batch.len() < BATCH);
                let consulted = reviewer.consult(scope, &Vec::from_iter(&batch), &mut grounds, (model, settings))?;
                for ((thread, grounds), consulted) in batch.into_iter().zip(&grounds).zip(consulted) {
                    print(thread, grounds, consulted)?;
                }
                if is_last {
                    break ended;
                }
            },
        };
        // A file that breaks off still gives every thread before the break.
        out.flush()?;
        ended
    }
}
