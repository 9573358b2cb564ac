//! A thread's parts as version 1 of the changelog laid them out, and their migration.
//!
//! That version believed any time, so a wrong clock or an epoch in microseconds could date a field centuries ahead,
//! after which nothing could change or erase it. Such times are mended here.

use serde::Deserialize;

use super::field::Field;
use super::labels::Labels;
use super::state::{self, Assessed, Life, Markup, Sent, Taught};
use super::times::MAX_CLOCK_SKEW;
use crate::contract::{BodyFormat, CommunityKey, Id, Orientation, Reason, Route, Stage, Time};
use crate::engine::routing::{Basis, Reading};
use crate::model::TextScore;

#[derive(Deserialize)]
pub struct Summary {
    seen_at: Time,
    life: Life,
    resolved: Field<bool>,
    accepted: Field<Option<Id>>,
    label: Field<Option<Orientation>>,
    assessment: Field<f32>,
    asked: Option<Asked>,
    era: u64,
    published: Option<Published>,
    paged: Option<Route>,
    taught: Option<Vec<Id>>,
}

#[derive(Deserialize)]
struct Asked {
    score: TextScore,
    has_text: bool,
    poll: bool,
    fresh: bool,
}

#[derive(Clone, Copy, Deserialize)]
struct Published {
    revision: u32,
    stage: Stage,
    route: Route,
    p_subjective: f64,
    model_p: f64,
    first_p: f32,
}

#[derive(Deserialize)]
pub struct Question {
    title: Field<String>,
    body: Field<String>,
    body_format: Field<BodyFormat>,
    category: Field<String>,
    tags: Field<Vec<String>>,
    poll: Field<bool>,
    created_at: Field<Option<Time>>,
    first_event_at: Option<Time>,
}

#[derive(Deserialize)]
pub struct Answer {
    seen_at: Time,
    posted_at: Option<Time>,
    deleted_at: Option<Time>,
    likes: Field<u32>,
    votes: Field<u32>,
    automated: Field<bool>,
    written: Option<Written>,
}

#[derive(Deserialize)]
struct Written {
    score: Option<TextScore>,
    sourced: bool,
}

#[derive(Deserialize)]
pub struct AnswerText {
    body: Field<String>,
    body_format: Field<BodyFormat>,
    sources: Field<Vec<String>>,
}

/// Version 1 kept no arrival beside a field, so an impossible time becomes the oldest, and any event can replace it.
fn mended<T: PartialOrd>(field: Field<T>) -> Field<T> {
    field.retimed(|at| if is_impossible(at) { Time::default() } else { at })
}

fn is_impossible(time: Time) -> bool {
    time > Time::now() + MAX_CLOCK_SKEW
}

impl From<Summary> for state::Summary {
    fn from(old: Summary) -> Self {
        let assessed = |p_subjective| Assessed { p_subjective, p_no_question: None, revision: None };
        // The thread keeps its route until it is edited, so that an upgrade by itself pages nobody.
        let asked = |Asked { score, has_text, poll, fresh }| state::Asked {
            reading: Reading {
                community: CommunityKey::UNNAMED,
                score,
                poll,
                is_english: true,
                is_readable: true,
                no_question: None,
                rule: None,
            },
            section: Default::default(),
            has_text,
            fresh,
            reworded_at: None,
            first_revision: 0,
            reviewed_at: Some(old.seen_at),
        };
        let published = |Published { revision, stage, route, p_subjective, model_p, first_p }| {
            let reason = if stage == Stage::Labelled { Reason::Label } else { Reason::Model };
            state::Published {
                revision,
                stage,
                route,
                reason,
                p_subjective,
                model_p,
                basis: Basis::Model,
                first_p,
                first_route: None,
            }
        };
        Self {
            seen_at: old.seen_at,
            life: old.life,
            // A deletion's own time was not kept, so any `restored` undoes it.
            deletions: None,
            resolved: mended(old.resolved),
            accepted: mended(old.accepted),
            labels: Labels::of_moderator(mended(old.label)),
            assessment: mended(old.assessment).map(assessed),
            correction: None,
            asked: old.asked.map(asked),
            era: old.era,
            published: old.published.map(published),
            sent: old.paged.zip(old.published).map(|(route, last)| Sent { route, revision: last.revision }),
            held: None,
            taught: old.taught.map(|answers| Taught { answers, markup: Markup::Version1 }),
        }
    }
}

impl From<Question> for state::Question {
    fn from(old: Question) -> Self {
        let is_real = |time: &Time| *time > Time::default() && !is_impossible(*time);
        Self {
            title: mended(old.title),
            body: mended(old.body),
            body_format: mended(old.body_format),
            category: mended(old.category),
            tags: mended(old.tags),
            poll: mended(old.poll),
            created_at: mended(old.created_at).map(|time| time.filter(is_real)),
            metadata: Field::default(),
            first_event_at: old.first_event_at.filter(is_real),
        }
    }
}

impl From<Answer> for state::Answer {
    fn from(old: Answer) -> Self {
        let by_arrival = |time| if is_impossible(time) { old.seen_at } else { time };
        let deleted_at = old.deleted_at.map(by_arrival);
        Self {
            seen_at: old.seen_at,
            posted_at: old.posted_at.map(by_arrival),
            // Text that outlived its deletion goes when that is sent again, so the deletion must not pass for a repeat.
            deletion: deleted_at.map(|through| state::Erasure {
                at: if old.written.is_some() { Time::default() } else { through },
                through,
            }),
            likes: mended(old.likes),
            votes: mended(old.votes),
            automated: mended(old.automated),
            written: old.written.map(|Written { score, sourced }| state::Written { score, sourced, is_chatter: false }),
        }
    }
}

impl From<AnswerText> for state::AnswerText {
    fn from(old: AnswerText) -> Self {
        Self { body: mended(old.body), body_format: mended(old.body_format), sources: mended(old.sources) }
    }
}
