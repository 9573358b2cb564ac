//! A topic as Discourse serves it at `/t/ID.json`.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::export::parse;
use super::{PastAnswer, PastThread, Timeline};
use crate::intake::platform::discourse::{Post, Topic};

const LEFT_OUT: &str = "private messages are left out, and so is a topic that may be restricted: fetch it without \
                        signing in, or list its category in webhooks.discourse.categories";

#[derive(Deserialize)]
struct PostStream {
    posts: Vec<Post>,
    /// The ids of all its posts, those on later pages too.
    #[serde(default)]
    stream: Vec<IgnoredAny>,
}

pub fn read(mut document: Value, timeline: &Timeline, warn: &dyn Fn(&'static str)) -> Result<()> {
    let (options, settings) = (timeline.options, &timeline.options.platforms.discourse);
    let PostStream { posts, stream } = parse(document["post_stream"].take()).context("post_stream")?;
    // Discourse numbers the drafts of whoever is signed in, and shows a visitor nothing that is restricted.
    let is_visitors = document.get("draft_sequence").is_some_and(Value::is_null);
    let topic: Topic = parse(document)?;
    if !topic.is_admitted(settings, &|_| Ok(is_visitors))? {
        warn(LEFT_OUT);
        return Ok(());
    }
    let first = posts.iter().find(|post| post.post_number == 1).context("the topic's first post is missing")?;
    if topic.deleted_at.is_some() || first.is_gone() || !first.is_admitted(settings) {
        warn("deleted and hidden topics are left out");
        return Ok(());
    }
    if stream.len() > posts.len() {
        warn("a topic has more posts than its file holds: fetch it with ?print=true");
    }
    let answers = Vec::from_iter(posts.iter().filter(|it| it.is_answer() && it.is_admitted(settings) && !it.is_gone()));
    // A topic does not say which site it is from, but the webhooks name a community after its site.
    let site =
        options.community.as_ref().filter(|name| name.as_str().contains('.')).map(|name| format!("https://{name}"));
    timeline.add_thread(PastThread {
        community: None,
        asked_at: first.created_at,
        deleted_at: None,
        question: topic.question(first, site.as_deref())?,
        accepted: answers.iter().find(|post| post.is_accepted()).map(|post| post.id.clone()),
        answers: answers
            .iter()
            .map(|it| PastAnswer::new(it.created_at, it.answer(settings), it.likes(), None))
            .collect(),
        label: None,
        id: topic.id,
    })
}
