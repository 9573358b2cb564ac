//! Which questions a person is shown.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use fastrand::Rng;

use super::Ticket;
use crate::cli::Context;
use crate::contract::{Id, Judge, LabelOrigin};
use crate::engine::routing::Basis;
use crate::intake::read_threads;
use crate::kafka::{Cluster, LessonLog};
use crate::model::Model;
use crate::model::text::Features;
use crate::model::thread::WholeThread;
use crate::review::{Candidate, Excerpt, Scope, Wording, pick, predict_routes};

/// Unless told otherwise, one question in five is for the audit.
const PICKED_PER_AUDIT: usize = 4;

#[derive(clap::Args)]
pub struct Choice {
    /// How many questions are picked as the most worth labelling
    #[arg(long, short = 'n', value_name = "N", default_value_t = 40)]
    count: u16,
    /// How many more are drawn at random, to measure accuracy [default: a quarter of --count]
    #[arg(long, value_name = "N")]
    audit: Option<u16>,
    /// Take only this community's questions. Otherwise all communities take turns
    #[arg(long, value_name = "NAME", value_parser = |name: &str| Id::new(name))]
    community: Option<Id>,
    /// Choose from a threads file, and not from the cluster
    #[arg(long, value_name = "FILE")]
    pub from: Option<PathBuf>,
    /// With --from: the model whose doubts count, instead of the built-in one
    #[arg(long, value_name = "FILE", requires = "from")]
    model: Option<PathBuf>,
    /// Pick by the fast model alone, which is far quicker
    #[arg(long)]
    fast: bool,
    /// How many threads, drawn at random, are scored to pick from
    #[arg(long, value_name = "N", default_value_t = 5000)]
    pool: usize,
    /// Makes the random draws repeatable
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

/// A thread that may be chosen.
struct Pooled {
    key: Id,
    thread: WholeThread,
    revision: Option<u32>,
    can_be_audited: bool,
}

impl Choice {
    /// In random order, so that nothing tells an audited question from a picked one.
    pub(super) fn choose(&self, context: &Context) -> Result<Vec<(Ticket, Excerpt)>> {
        let mut random = self.seed.map_or_else(Rng::new, Rng::with_seed);
        let (mut pool, model) = match &self.from {
            Some(path) => self.pool_of_file(path, &mut random, context)?,
            None => self.pool_of_cluster(&mut random, context)?,
        };
        ensure!(
            !pool.is_empty(),
            "there are no questions{}",
            if self.community.is_some() { " in that community" } else { "" }
        );
        random.shuffle(&mut pool);
        // The audit is drawn first, and from labelled threads too. Picked and corrected ones are wrong more often than
        // the rest, so a sample without them would flatter the routes.
        let audits = self.audit.map_or(usize::from(self.count).div_ceil(PICKED_PER_AUDIT), usize::from);
        let audited = Vec::from_iter(pool.extract_if(.., |pooled| pooled.can_be_audited).take(audits));
        let picked = self.pick(&pool, &model, context)?.into_iter().map(|pooled| (pooled, LabelOrigin::Picked));
        let chosen = picked.chain(audited.iter().map(|pooled| (pooled, LabelOrigin::Audit)));
        let mut questions = Vec::from_iter(chosen.map(|(pooled, origin)| {
            (Ticket { thread: pooled.key.clone(), revision: pooled.revision, origin }, Excerpt::of(&pooled.thread))
        }));
        ensure!(!questions.is_empty(), "no question is left to label");
        random.shuffle(&mut questions);
        Ok(questions)
    }

    fn pick<'a>(
        &self,
        pool: &'a [Pooled],
        model: &Model,
        Context { settings, .. }: &Context,
    ) -> Result<Vec<&'a Pooled>> {
        if self.count == 0 {
            return Ok(Vec::new());
        }
        let (labelled, open): (Vec<&Pooled>, Vec<&Pooled>) =
            pool.iter().partition(|pooled| pooled.thread.label.is_some());
        let threads = Vec::from_iter(open.iter().map(|pooled| &pooled.thread));
        let (predictions, _) = predict_routes(model, &threads, Scope::of(self.fast, false, settings), settings)?;
        let mut features = Features::default();
        let mut wording = |pooled: &Pooled| Wording::new(&Excerpt::of(&pooled.thread), &mut features);
        let labelled = Vec::from_iter(labelled.into_iter().map(&mut wording));
        // Where a rule or a safe answer decides, a better model would change no route.
        let open = open.into_iter().zip(predictions).filter(|(_, prediction)| prediction.basis == Some(Basis::Model));
        let open = Vec::from_iter(open.map(|(pooled, prediction)| (pooled, prediction.question, wording(pooled))));
        let candidates = Vec::from_iter(open.iter().map(|(pooled, p_subjective, wording)| Candidate {
            community: pooled.thread.community.as_ref(),
            p_subjective: *p_subjective,
            threshold: settings.routing.threshold_in(pooled.key.community()),
            wording,
        }));
        let picked = pick(&candidates, &Vec::from_iter(&labelled), self.count.into());
        if picked.len() < usize::from(self.count) {
            let (found, labelled) = (picked.len(), labelled.len());
            eprintln!(
                "only {found} could be picked: {labelled} have a label, and the rest are audited or not up to the model"
            );
        }
        Ok(picked.into_iter().map(|place| open[place].0).collect())
    }

    fn pool_of_file(&self, path: &Path, random: &mut Rng, context: &Context) -> Result<(Vec<Pooled>, Model)> {
        let model = Model::load(self.model.as_deref().or(context.settings.model.path()))?;
        let threads = read_threads(&[path.into()], &context.bad_lines)?.into_iter();
        let drawn = self.draw(threads.filter_map(|thread| Some((thread.key()?, thread))).collect(), random).into_iter();
        Ok((drawn.map(|(key, thread)| Pooled { key, thread, revision: None, can_be_audited: true }).collect(), model))
    }

    fn pool_of_cluster(&self, random: &mut Rng, context: &Context) -> Result<(Vec<Pooled>, Model)> {
        let cluster = Cluster::connect(&context.settings)?;
        let model = LessonLog::new(&cluster)?.load_existing()?.read().learner().model().clone();
        let drawn = self.draw(cluster.thread_statuses()?, random);
        let pool = cluster.inspect(|thread| drawn.contains_key(thread))?.into_iter().filter_map(|(key, inspected)| {
            let status = drawn.get(&key)?;
            let (revision, can_be_audited) = (Some(status.revision), status.can_be_audited_by(Judge::Person));
            Some(Pooled { key, thread: inspected.thread, revision, can_be_audited })
        });
        Ok((pool.collect(), model))
    }

    /// Every thread has the same chance. Taking the latest would favour those that a moderator has just corrected.
    fn draw<T>(&self, mut threads: BTreeMap<Id, T>, random: &mut Rng) -> BTreeMap<Id, T> {
        threads.retain(|key, _| self.community.is_none() || key.split().0 == self.community);
        let mut threads = Vec::from_iter(threads);
        random.shuffle(&mut threads);
        threads.into_iter().take(self.pool).collect()
    }
}
