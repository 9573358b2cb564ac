//! GitHub's discussions and their comments, as its webhooks write them.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Delivery, Subject, lists, metadata, parse};
use crate::contract::{AnswerChange, BodyFormat, Change, Event, Id, QuestionChange, Resolution, Time};
use crate::settings::GithubSettings;

#[derive(Deserialize)]
pub struct Payload {
    action: String,
    discussion: Discussion,
    repository: Repository,
    comment: Option<Comment>,
    answer: Option<Comment>,
    changes: Option<Changes>,
}

#[derive(Deserialize)]
struct Changes {
    new_discussion: Option<Discussion>,
    new_repository: Option<Repository>,
}

#[derive(Deserialize)]
pub struct Repository {
    pub full_name: Id,
    /// True of an enterprise's internal repositories too.
    pub private: bool,
}

#[derive(Deserialize)]
pub struct Discussion {
    pub id: Id,
    pub title: String,
    pub body: Option<String>,
    pub html_url: Option<String>,
    pub category: Option<Named>,
    pub labels: Option<Vec<Named>>,
    pub created_at: Time,
    pub updated_at: Time,
    pub answer_chosen_at: Option<Time>,
}

#[derive(Deserialize)]
pub struct Named {
    name: String,
}

#[derive(Deserialize)]
pub struct Comment {
    pub id: Id,
    pub parent_id: Option<IgnoredAny>,
    pub body: String,
    /// Nothing once the account is deleted.
    pub user: Option<User>,
    pub reactions: Option<Reactions>,
    pub updated_at: Time,
}

#[derive(Deserialize)]
pub struct User {
    login: Option<String>,
    #[serde(rename = "type", alias = "__typename")]
    kind: Option<String>,
}

#[derive(Deserialize)]
pub struct Reactions {
    #[serde(rename = "+1")]
    thumbs_up: Option<i64>,
}

pub(super) fn events(delivery: &Delivery, settings: &GithubSettings) -> Result<Vec<Event>> {
    if !matches!(delivery.event, "discussion" | "discussion_comment") {
        return Ok(Vec::new());
    }
    // A new webhook sends a form unless it is told to send JSON.
    let payload: Payload = match delivery.body.starts_with(b"payload=") {
        true => parse(form_urlencoded::parse(delivery.body).next().unwrap_or_default().1.as_bytes())?,
        false => parse(delivery.body)?,
    };
    payload.events(settings)
}

impl Payload {
    /// Every time comes from the payload, so a redelivery gives the same events.
    pub fn events(&self, settings: &GithubSettings) -> Result<Vec<Event>> {
        let Self { action, discussion, repository, .. } = self;
        let mut events = match repository.is_admitted(settings) {
            true => self.events_here(&repository.subject(discussion), settings)?,
            false => Vec::new(),
        };
        if action == "transferred" {
            let moved = self.changes.as_ref().and_then(|it| it.new_discussion.as_ref().zip(it.new_repository.as_ref()));
            let (discussion, repository) = moved.context("`changes` does not say where the discussion went")?;
            if repository.is_admitted(settings) {
                events.push(discussion.event(&repository.subject(discussion))?);
            }
        }
        Ok(events)
    }

    fn events_here(&self, subject: &Subject, settings: &GithubSettings) -> Result<Vec<Event>> {
        let (discussion, at) = (&self.discussion, self.discussion.updated_at);
        let answer = |comment: &Comment| subject.event(comment.updated_at, Change::Answer(comment.answer(settings)));
        Ok(match (self.action.as_str(), &self.comment) {
            ("created" | "edited", Some(comment)) if comment.parent_id.is_none() => vec![answer(comment)],
            // A reply too, since it may have been accepted as the answer.
            ("deleted", Some(comment)) => vec![subject.deletion(comment.updated_at, Some(comment.id.clone()))],
            (_, Some(_)) => Vec::new(),
            ("created" | "edited" | "category_changed" | "labeled" | "unlabeled", _) => {
                vec![discussion.event(subject)?]
            }
            ("answered", _) => {
                let best = self.answer.as_ref().context("missing field `answer`")?;
                let resolved = Change::Resolved(Resolution { best_answer_id: Some(Some(best.id.clone())) });
                vec![answer(best), subject.event(discussion.answer_chosen_at.unwrap_or(at), resolved)]
            }
            ("closed", _) => vec![subject.event(at, Change::Resolved(Resolution::default()))],
            ("reopened", _) if discussion.answer_chosen_at.is_some() => Vec::new(),
            ("unanswered" | "reopened", _) => vec![subject.event(at, Change::Reopened)],
            ("deleted" | "transferred", _) => vec![subject.deletion(at, None)],
            _ => Vec::new(),
        })
    }
}

impl Repository {
    pub fn is_admitted(&self, settings: &GithubSettings) -> bool {
        !self.private || lists(&settings.private_repositories, self.full_name.as_str())
    }

    fn subject(&self, discussion: &Discussion) -> Subject {
        Subject { community: Some(self.full_name.clone()), question_id: discussion.id.clone() }
    }
}

impl Discussion {
    pub fn question(&self) -> Result<QuestionChange> {
        let category = self.category.as_ref().map(|category| category.name.clone());
        Ok(QuestionChange {
            title: Some(self.title.clone()),
            // An emptied body is null here, which to us would mean that it stays.
            body: Some(self.body.clone().unwrap_or_default()),
            body_format: Some(BodyFormat::Markdown),
            tags: self.labels.as_ref().map(|labels| labels.iter().map(|label| label.name.clone()).collect()),
            poll: None,
            created_at: Some(Some(self.created_at)),
            metadata: Some(metadata([("url", self.html_url.clone().into()), ("category", category.clone().into())])?),
            category,
        })
    }

    fn event(&self, subject: &Subject) -> Result<Event> {
        Ok(subject.event(self.updated_at, Change::Question(self.question()?)))
    }
}

impl Comment {
    pub fn answer(&self, settings: &GithubSettings) -> AnswerChange {
        let is_bot = |User { login, kind }: &User| {
            kind.as_deref() == Some("Bot") || login.as_ref().is_some_and(|login| lists(&settings.bots, login))
        };
        AnswerChange {
            body: Some(self.body.clone()),
            body_format: Some(BodyFormat::Markdown),
            likes: self.reactions.as_ref().and_then(|reactions| reactions.thumbs_up),
            automated: self.user.as_ref().is_some_and(is_bot).then_some(true),
            ..AnswerChange::new(self.id.clone())
        }
    }
}
