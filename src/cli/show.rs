use anyhow::{Result, bail};
use serde::Serialize;
use serde_json::{Value, json};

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
    label: Option<Value>,
    /// Of the model's probability, even where a label or a rule set the route.
    explanation: Option<Explanation>,
    /// Those that the decisions topic still keeps.
    revisions: &'a [Value],
}

impl Args {
    pub(super) fn run(self, Context { settings, .. }: &Context) -> Result<()> {
        let cluster = Cluster::connect(settings)?;
        let replica = LessonLog::new(&cluster)?.load_existing()?.into_inner();
        let key = Id::of_thread(self.community.as_ref(), &self.question_id);
        let is_wanted = |decision: &Value| decision["community"].as_str() == self.community.as_ref().map(Id::as_str);
        let (revisions, namesakes): (Vec<_>, Vec<_>) = self.decisions(&cluster)?.into_iter().partition(is_wanted);
        let inspected = cluster.inspect(|thread| *thread == key)?.remove(&key);
        if inspected.is_none() && revisions.is_empty() {
            let advice = match namesakes.first().map(|decision| decision["community"].as_str()) {
                Some(Some(community)) => format!("the community {community:?} has one, which --community shows"),
                Some(None) => "one with no community has that id, so leave --community out".into(),
                None => "is it the right id?".into(),
            };
            bail!("there is no decision on {}, and no text of it: {advice}", self.question_id);
        }
        let explain = |Inspected { thread, grounds, .. }: &Inspected| {
            grounds.explain(thread, replica.scorer().model, settings, self.words)
        };
        let shown = Shown {
            decision: revisions.last(),
            title: inspected.as_ref().map(|it| it.thread.title.as_str()),
            body: inspected.as_ref().map(|it| it.thread.body.as_str()),
            label: inspected
                .as_ref()
                .and_then(|it| it.label)
                .map(|(orientation, origin)| json!({"orientation": orientation, "origin": origin})),
            explanation: inspected.as_ref().map(explain),
            revisions: &revisions,
        };
        super::terminal::print_json(&shown)
    }

    /// Those on this id, in any community.
    fn decisions(&self, cluster: &Cluster) -> Result<Vec<Value>> {
        let mut revisions = Vec::<Value>::new();
        cluster.scan(&cluster.topics.decisions, |key, value| {
            if let Some(value) = value.filter(|_| key == self.question_id.as_str().as_bytes()) {
                revisions.push(serde_json::from_slice(value)?);
            }
            Ok(())
        })?;
        revisions.sort_by_key(|decision| decision["revision"].as_u64());
        Ok(revisions)
    }
}
