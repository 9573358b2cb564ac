use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::Value;

use super::Context;
use crate::contract::Id;
use crate::engine::Inspected;
use crate::kafka::{Cluster, LessonLog};
use crate::model::Explanation;

/// Print a thread's present decision, its revisions, and what moved it
#[derive(clap::Args)]
pub struct Args {
    #[arg(value_parser = |id: &str| Id::new(id))]
    question_id: Id,
    /// The community that the thread belongs to, if its events name one
    #[arg(long, value_name = "NAME", value_parser = |name: &str| Id::new(name))]
    community: Option<Id>,
    /// How many words and pairs of words the explanation lists
    #[arg(long, value_name = "N", default_value_t = Explanation::WORDS)]
    words: usize,
}

#[derive(Serialize)]
struct Shown<'a> {
    /// The last of the revisions.
    decision: Option<&'a Value>,
    /// Its own words, as the models read them. This and the explanation go when the text does.
    title: Option<&'a str>,
    body: Option<&'a str>,
    explanation: Option<Explanation>,
    /// Those that the decisions topic still keeps.
    revisions: &'a [Value],
}

impl Args {
    pub(super) fn run(self, Context { settings, .. }: &Context) -> Result<()> {
        let cluster = Cluster::connect(settings)?;
        let replica = LessonLog::new(&cluster)?.load_existing()?.into_inner();
        let key = Id::of_thread(self.community.as_ref(), &self.question_id);
        let (revisions, inspected) =
            (self.revisions(&cluster)?, cluster.inspect(|thread| *thread == key)?.remove(&key));
        ensure!(
            inspected.is_some() || !revisions.is_empty(),
            "there is no decision on {}, and no text of it: is it the right id, and does it need --community?",
            self.question_id
        );
        let explain = |Inspected { thread, grounds }: &Inspected| {
            grounds.explain(thread, replica.scorer().model, settings, self.words)
        };
        let shown = Shown {
            decision: revisions.last(),
            title: inspected.as_ref().map(|it| it.thread.title.as_str()),
            body: inspected.as_ref().map(|it| it.thread.body.as_str()),
            explanation: inspected.as_ref().map(explain),
            revisions: &revisions,
        };
        super::terminal::print_json(&shown)
    }

    fn revisions(&self, cluster: &Cluster) -> Result<Vec<Value>> {
        let mut revisions = Vec::<Value>::new();
        cluster.scan(&cluster.topics.decisions, |key, value| {
            if let Some(value) = value.filter(|_| key == self.question_id.as_str().as_bytes()) {
                revisions.push(serde_json::from_slice(value)?);
            }
            Ok(())
        })?;
        revisions.retain(|decision| decision["community"].as_str() == self.community.as_ref().map(Id::as_str));
        revisions.sort_by_key(|decision| decision["revision"].as_u64());
        Ok(revisions)
    }
}
