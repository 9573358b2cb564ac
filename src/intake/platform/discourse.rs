//! Discourse's topics and posts, as its serialisers write them.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Delivery, Subject, lists, metadata, parse};
use crate::contract::{AnswerChange, BodyFormat, Change, Event, Id, QuestionChange, Resolution, Time};
use crate::settings::DiscourseSettings;

/// Values of `post_type`. The others are notes of what a moderator or the system did.
const REGULAR: u8 = 1;
const WHISPER: u8 = 4;

/// The id of likes in `actions_summary`.
const LIKE: u32 = 2;

const PRIVATE_MESSAGE: &str = "private_message";

/// A webhook has one of these, named by the kind of its event.
#[derive(Deserialize)]
struct Payload {
    #[serde(alias = "solved")]
    post: Option<Post>,
    like: Option<Like>,
    topic: Option<Topic>,
}

#[derive(Deserialize)]
struct Like {
    post: Post,
}

#[derive(Deserialize)]
pub struct Topic {
    pub id: Id,
    pub title: String,
    pub slug: Option<String>,
    archetype: String,
    category_id: Option<u64>,
    tags: Option<Vec<Tag>>,
    pub created_at: Time,
    pub deleted_at: Option<Time>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a tag's name, or an object with its name")]
enum Tag {
    Name(String),
    Object { name: String },
}

#[derive(Deserialize)]
pub struct Post {
    pub id: Id,
    topic_id: Id,
    pub post_number: u64,
    post_type: u8,
    reply_to_post_number: Option<u64>,
    cooked: Option<String>,
    pub created_at: Time,
    updated_at: Time,
    deleted_at: Option<Time>,
    user_deleted: Option<bool>,
    hidden: Option<bool>,
    user_id: Option<i64>,
    username: Option<String>,
    polls: Option<Vec<IgnoredAny>>,
    /// Webhooks leave this out.
    actions_summary: Option<Vec<Action>>,
    /// From the Reactions plugin. It counts likes too.
    reaction_users_count: Option<i64>,
    /// From the Solved plugin.
    accepted_answer: Option<bool>,
    topic_slug: Option<String>,
    // The rest are in webhooks only.
    topic_title: Option<String>,
    topic_archetype: Option<String>,
    category_id: Option<u64>,
    category_slug: Option<String>,
}

#[derive(Deserialize)]
struct Action {
    id: u32,
    count: Option<i64>,
}

pub(super) fn events(delivery: &Delivery, settings: &DiscourseSettings) -> Result<Vec<Event>> {
    let site = delivery.site.map(|address| address.trim_end_matches('/'));
    let name = site.map(|address| address.split_once("://").map_or(address, |(_, name)| name));
    let community = name.map(Id::new).transpose().context("X-Discourse-Instance")?;
    let Payload { post, like, topic } = parse(delivery.body)?;
    match delivery.event {
        "post_created"
        | "post_edited"
        | "post_destroyed"
        | "post_recovered"
        | "post_liked"
        | "accepted_solution"
        | "unaccepted_solution" => {
            let post = post.or(like.map(|like| like.post)).context("the payload holds no post")?;
            post.events(&Subject { community, question_id: post.topic_id.clone() }, site, delivery, settings)
        }
        "topic_created" | "topic_edited" | "topic_destroyed" | "topic_recovered" => {
            let topic = topic.context("the payload holds no topic")?;
            topic.event(&Subject { community, question_id: topic.id.clone() }, delivery, settings).map(Vec::from_iter)
        }
        _ => Ok(Vec::new()),
    }
}

/// Whether the settings let a topic in. `is_public` is asked only if they leave that to the forum.
fn admits(
    settings: &DiscourseSettings,
    archetype: &str,
    category_id: Option<u64>,
    is_public: &dyn Fn(u64) -> Result<bool>,
) -> Result<bool> {
    match (archetype, category_id) {
        (PRIVATE_MESSAGE, _) => Ok(settings.private_messages),
        // A post has no archetype once its topic is deleted.
        ("", _) | (_, None) => Ok(false),
        (_, Some(id)) if settings.categories.contains(&id) => Ok(true),
        _ if settings.sites.is_empty() && !settings.categories.is_empty() => Ok(false),
        (_, Some(id)) => is_public(id),
    }
}

/// A deletion gives away only ids, and a deleted topic's posts name no category, so it needs no public one.
fn admits_deletion(settings: &DiscourseSettings, archetype: &str) -> bool {
    archetype != PRIVATE_MESSAGE || settings.private_messages
}

impl Topic {
    pub fn is_admitted(&self, settings: &DiscourseSettings, is_public: &dyn Fn(u64) -> Result<bool>) -> Result<bool> {
        admits(settings, &self.archetype, self.category_id, is_public)
    }

    /// The question, from its first post. `site` is the forum's address.
    pub fn question(&self, first: &Post, site: Option<&str>) -> Result<QuestionChange> {
        let question = first.question(site, self.slug.as_deref(), self.category_id)?;
        Ok(QuestionChange { title: Some(self.title.clone()), tags: self.tags(), ..question })
    }

    fn tags(&self) -> Option<Vec<String>> {
        let name = |(Tag::Name(name) | Tag::Object { name }): &Tag| name.clone();
        self.tags.as_ref().map(|tags| tags.iter().map(name).collect())
    }

    /// Only the tags are taken. The title would be routed alone, and withdrawn when the first post brings the body.
    fn event(&self, subject: &Subject, delivery: &Delivery, settings: &DiscourseSettings) -> Result<Option<Event>> {
        let &Delivery { event, arrival, is_public, .. } = delivery;
        let tag =
            |at| subject.event(at, Change::Question(QuestionChange { tags: self.tags(), ..QuestionChange::default() }));
        Ok(match (event, &self.tags) {
            ("topic_destroyed", _) if !admits_deletion(settings, &self.archetype) => None,
            ("topic_destroyed", _) => Some(subject.deletion(self.deleted_at.map_or_else(arrival, Ok)?, None)),
            _ if !self.is_admitted(settings, is_public)? => None,
            ("topic_recovered", _) => Some(subject.event(arrival()?, Change::Restored)),
            (_, None) => None,
            ("topic_created", Some(tags)) => (!tags.is_empty()).then(|| tag(self.created_at)),
            _ => Some(tag(arrival()?)),
        })
    }
}

impl Post {
    pub fn is_gone(&self) -> bool {
        self.deleted_at.is_some() || self.user_deleted == Some(true) || self.hidden == Some(true)
    }

    pub fn is_accepted(&self) -> bool {
        self.accepted_answer == Some(true)
    }

    pub fn is_admitted(&self, settings: &DiscourseSettings) -> bool {
        self.post_type == REGULAR || (self.post_type == WHISPER && settings.whispers)
    }

    /// A reply to another reply is no answer, unless it was accepted as one.
    pub fn is_answer(&self) -> bool {
        self.post_number > 1 && (self.reply_to_post_number.is_none_or(|number| number == 1) || self.is_accepted())
    }

    /// The summary has no entry for likes while there are none.
    pub fn likes(&self) -> Option<i64> {
        let likes = |actions: &Vec<Action>| actions.iter().filter(|it| it.id == LIKE).filter_map(|it| it.count).max();
        self.reaction_users_count.or(self.actions_summary.as_ref().map(|actions| likes(actions).unwrap_or(0)))
    }

    /// Without its likes, which change at other times than its text.
    pub fn answer(&self, settings: &DiscourseSettings) -> AnswerChange {
        // The system's user and the bots of plugins have ids below zero.
        let is_bot = self.user_id.is_some_and(|id| id < 0)
            || self.username.as_ref().is_some_and(|name| lists(&settings.bots, name));
        AnswerChange {
            body: self.cooked.clone(),
            body_format: Some(BodyFormat::Html),
            automated: is_bot.then_some(true),
            ..AnswerChange::new(self.id.clone())
        }
    }

    fn question(&self, site: Option<&str>, slug: Option<&str>, category_id: Option<u64>) -> Result<QuestionChange> {
        let path = slug.map_or_else(|| self.topic_id.to_string(), |slug| format!("{slug}/{}", self.topic_id));
        Ok(QuestionChange {
            title: self.topic_title.clone(),
            body: self.cooked.clone(),
            body_format: Some(BodyFormat::Html),
            category: self.category_slug.clone(),
            tags: None,
            poll: Some(self.polls.as_ref().is_some_and(|polls| !polls.is_empty())),
            created_at: Some(Some(self.created_at)),
            metadata: Some(metadata([
                ("url", format!("{}/t/{path}", site.unwrap_or_default()).into()),
                ("category", self.category_slug.clone().into()),
                ("category_id", category_id.into()),
            ])?),
        })
    }

    fn events(
        &self,
        subject: &Subject,
        site: Option<&str>,
        &Delivery { event, arrival, is_public, .. }: &Delivery,
        settings: &DiscourseSettings,
    ) -> Result<Vec<Event>> {
        let archetype = self.topic_archetype.as_deref().context("missing field `topic_archetype`")?;
        let is_first = self.post_number == 1;
        let deletion = |at| Ok(vec![subject.deletion(at, (!is_first).then(|| self.id.clone()))]);
        if !self.is_admitted(settings) {
            return Ok(Vec::new());
        }
        if event == "post_destroyed" && admits_deletion(settings, archetype) {
            // Deleting one's own post edits it. Older releases send the post as it was before its deletion.
            let edited_at = (self.user_deleted == Some(true)).then_some(self.updated_at);
            return deletion(self.deleted_at.or(edited_at).map_or_else(arrival, Ok)?);
        }
        let is_admitted = admits(settings, archetype, self.category_id, is_public)?;
        match event {
            // Moving a topic to another category, or making it a message, edits its first post.
            "post_edited" if is_first && !is_admitted => return deletion(self.updated_at),
            _ if !is_admitted => return Ok(Vec::new()),
            "post_edited" if self.is_gone() => return deletion(self.deleted_at.unwrap_or(self.updated_at)),
            "unaccepted_solution" => return Ok(vec![subject.event(arrival()?, Change::Reopened)]),
            _ if self.is_gone() => return Ok(Vec::new()),
            _ => {}
        }
        // A recovered post keeps its old time, and only text that is dated after a deletion comes back.
        let at = if event == "post_recovered" { arrival()?.max(self.updated_at) } else { self.updated_at };
        let question = || self.question(site, self.topic_slug.as_deref(), self.category_id).map(Change::Question);
        let answer =
            || subject.event(at, Change::Answer(AnswerChange { likes: self.likes(), ..self.answer(settings) }));
        Ok(match event {
            "post_created" if is_first => vec![subject.event(at, question()?)],
            // An edit may have moved the topic back into sight.
            "post_edited" | "post_recovered" if is_first => {
                vec![subject.event(at, Change::Restored), subject.event(at, question()?)]
            }
            "accepted_solution" if !is_first => {
                let resolution = Resolution { best_answer_id: Some(Some(self.id.clone())) };
                vec![answer(), subject.event(arrival()?, Change::Resolved(resolution))]
            }
            _ if !self.is_answer() => Vec::new(),
            "post_liked" if self.likes().is_none() => Vec::new(),
            "post_liked" => {
                let likes = AnswerChange { likes: self.likes(), ..AnswerChange::new(self.id.clone()) };
                vec![subject.event(arrival()?, Change::Answer(likes))]
            }
            _ => vec![answer()],
        })
    }
}
