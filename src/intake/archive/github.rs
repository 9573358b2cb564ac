//! Discussions as GitHub's GraphQL API gives them, and its webhooks saved as files.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::export::parse;
use super::{PastAnswer, PastThread, Timeline};
use crate::contract::{Id, Time};
use crate::intake::platform::github::{Comment, Discussion, Named, Payload, Repository, User};

type Warn<'a> = &'a dyn Fn(&'static str);

const PRIVATE: &str = "private repositories outside webhooks.github.private_repositories are left out";

/// A page of a list, in either of its forms.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Connection<T> {
    nodes: Option<Vec<Option<T>>>,
    edges: Option<Vec<Edge<T>>>,
    total_count: Option<i64>,
}

#[derive(Deserialize)]
struct Edge<T> {
    node: Option<T>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RepositoryNode {
    name_with_owner: Option<Id>,
    is_private: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DiscussionNode {
    database_id: Option<Id>,
    id: Option<Id>,
    title: String,
    body: Option<String>,
    url: Option<String>,
    created_at: Time,
    category: Option<Named>,
    labels: Option<Connection<Named>>,
    repository: Option<RepositoryNode>,
    comments: Option<Connection<CommentNode>>,
    /// It may be a reply, and so not among the comments.
    answer: Option<CommentNode>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CommentNode {
    database_id: Option<Id>,
    id: Option<Id>,
    body: Option<String>,
    author: Option<User>,
    created_at: Option<Time>,
    deleted_at: Option<Time>,
    is_answer: Option<bool>,
    upvote_count: Option<i64>,
    reactions: Option<Connection<Value>>,
}

impl<T> Connection<T> {
    fn items(self) -> Vec<T> {
        let edges = self.edges.into_iter().flatten().map(|edge| edge.node);
        self.nodes.unwrap_or_else(|| edges.collect()).into_iter().flatten().collect()
    }
}

pub fn read_webhook(document: Value, timeline: &Timeline, _: Warn) -> Result<()> {
    timeline.add_events(parse::<Payload>(document)?.events(&timeline.options.platforms.github)?)
}

pub fn read_discussion(document: Value, timeline: &Timeline, warn: Warn) -> Result<()> {
    add(parse(document)?, RepositoryNode::default(), timeline, warn)
}

/// One response to a query for a repository's `discussions`, or for one `discussion`.
pub fn read_page(mut document: Value, timeline: &Timeline, warn: Warn) -> Result<()> {
    let mut repository = document["data"]["repository"].take();
    ensure!(repository.is_object(), "GitHub found no repository");
    let discussions = match (repository["discussions"].take(), repository["discussion"].take()) {
        (Value::Null, Value::Null) => bail!("the repository has no field `discussions`"),
        (Value::Null, only) => vec![only],
        (page, _) => parse::<Connection<Value>>(page)?.items(),
    };
    let (repository, mut faults): (RepositoryNode, _) = (parse(repository)?, Vec::new());
    for (index, discussion) in discussions.into_iter().enumerate() {
        match parse(discussion).and_then(|discussion| add(discussion, repository.clone(), timeline, warn)) {
            Err(error) if error.is::<rusqlite::Error>() => return Err(error),
            outcome => faults.extend(outcome.err().map(|error| format!("discussions[{index}]: {error:#}"))),
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("; "));
    Ok(())
}

fn add(node: DiscussionNode, listed_in: RepositoryNode, timeline: &Timeline, warn: Warn) -> Result<()> {
    let (settings, own) = (&timeline.options.platforms.github, node.repository.unwrap_or_default());
    let community = own.name_with_owner.or(listed_in.name_with_owner).or_else(|| repository_of(node.url.as_ref()?));
    let private = own.is_private.or(listed_in.is_private) == Some(true);
    if !community.clone().map_or(!private, |full_name| Repository { full_name, private }.is_admitted(settings)) {
        warn(PRIVATE);
        return Ok(());
    }
    if node.database_id.is_none() {
        warn("without `databaseId`, webhooks will not find these threads");
    }
    let discussion = Discussion {
        id: node.database_id.or(node.id).context("missing field `databaseId`")?,
        title: node.title,
        body: node.body,
        html_url: node.url,
        category: node.category,
        labels: node.labels.map(Connection::items),
        created_at: node.created_at,
        updated_at: node.created_at,
        answer_chosen_at: None,
    };
    let total = node.comments.as_ref().and_then(|comments| comments.total_count);
    let comments = node.comments.map(Connection::items).unwrap_or_default();
    if total.is_some_and(|total| total > comments.len() as i64) {
        warn("a discussion has more comments than its export holds");
    }
    let mut accepted = node.answer.as_ref().and_then(CommentNode::id);
    let is_reply = !comments.iter().any(|comment| comment.id() == accepted);
    let (mut answers, reply) = (Vec::new(), node.answer.filter(|answer| is_reply && answer.body.is_some()));
    for node in comments.into_iter().chain(reply).filter(|comment| comment.deleted_at.is_none()) {
        let comment = Comment {
            id: node.id().context("a comment has no `databaseId`")?,
            parent_id: None,
            body: node.body.context("a comment has no `body`")?,
            user: node.author,
            reactions: None,
            updated_at: node.created_at.unwrap_or(discussion.created_at),
        };
        accepted = accepted.or_else(|| (node.is_answer == Some(true)).then(|| comment.id.clone()));
        let likes = node.reactions.and_then(|reactions| reactions.total_count);
        answers.push(PastAnswer::new(comment.updated_at, comment.answer(settings), likes, node.upvote_count));
    }
    let (asked_at, question) = (discussion.created_at, discussion.question()?);
    let id = discussion.id;
    timeline.add_thread(PastThread {
        id,
        community,
        asked_at,
        deleted_at: None,
        question,
        answers,
        accepted,
        label: None,
    })
}

impl CommentNode {
    fn id(&self) -> Option<Id> {
        self.database_id.as_ref().or(self.id.as_ref()).cloned()
    }
}

/// From `https://HOST/OWNER/NAME/discussions/NUMBER`. An organisation's discussions name no repository.
fn repository_of(url: &str) -> Option<Id> {
    let name = url.split_once("://")?.1.split_once('/')?.1.rsplit_once("/discussions/")?.0;
    Id::new(name).ok().filter(|_| !name.starts_with("orgs/"))
}
