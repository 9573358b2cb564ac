//! From a record's bytes to an event, or to the reason why it is none.

use strum::VariantNames;

use super::fields::{Fields, Misread};
use super::spelling::{Name, Probability, Sources, Tags};
use super::time::Posted;
use super::warning::Warning;
use super::{deletion, envelope};
use crate::contract::{
    AnswerChange, Assessment, Cause, Change, Event, Id, Labelling, QuestionChange, Refusal, Resolution,
};

#[derive(Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "nearly every record is an event, and a box would cost each one")]
pub enum Decoded {
    Event(Event),
    UnknownType,
    /// A null in place of the event, as Kafka Connect sends after a row is deleted.
    Tombstone,
}

/// Says nothing of what it passes over.
pub fn decode(record: &[u8]) -> Result<Decoded, Refusal> {
    decode_warning(record, &mut |_| {})
}

/// Shows `warn` what it passes over.
pub fn decode_warning(record: &[u8], warn: &mut dyn FnMut(Warning)) -> Result<Decoded, Refusal> {
    let json = envelope::text(record)?;
    let Some(mut fields) = envelope::open(json)? else { return Ok(Decoded::Tombstone) };
    read_event(&mut fields, json, warn)
}

/// `json` is what the fields were parsed from, if anything, so that a refusal can name the column.
pub(super) fn read_event(fields: &mut Fields, json: &str, warn: &mut dyn FnMut(Warning)) -> Result<Decoded, Refusal> {
    event(fields, warn).map_err(|misread| {
        (if misread.is_too_large() { Cause::TooLarge } else { Cause::InvalidEvent }).because(misread.locate(json))
    })
}

type ReadChange = fn(&mut Fields, &Id) -> Result<Change, Misread>;

fn event(fields: &mut Fields, warn: &mut dyn FnMut(Warning)) -> Result<Decoded, Misread> {
    let written: String = fields.require("type").map_err(|missing| match envelope::is_change_envelope(fields) {
        true => Misread::new("this is a Debezium change envelope: give its topic a mapping in topics.sources"),
        false => missing,
    })?;
    let kind = Change::VARIANTS.iter().find(|kind| kind.eq_ignore_ascii_case(written.trim_ascii()));
    let (within, read): (_, ReadChange) = match kind.copied() {
        Some("question") => ("question events", |fields, _| question(fields).map(Change::Question)),
        Some("answer") => ("answer events", |fields, _| answer(fields).map(Change::Answer)),
        Some("resolved") => ("resolved events", |fields, _| resolution(fields).map(Change::Resolved)),
        Some("reopened") => ("reopened events", |_, _| Ok(Change::Reopened)),
        Some("deleted") => ("deleted events", |fields, id| deletion::read(fields, id).map(Change::Deleted)),
        Some("restored") => ("restored events", |_, _| Ok(Change::Restored)),
        Some("label") => ("label events", |fields, _| labelling(fields).map(Change::Label)),
        Some("assessment") => ("assessment events", |fields, _| assessment(fields).map(Change::Assessment)),
        _ => {
            warn(Warning::UnknownType(&written));
            return Ok(Decoded::UnknownType);
        }
    };
    let (question_id, occurred_at) = (fields.require("question_id")?, fields.take("occurred_at")?);
    let community = fields.take::<Option<Id>>("community")?.flatten();
    let change = read(fields, &question_id)?;
    fields.warn_of_unread(within, warn);
    if change.is_empty_question() {
        warn(Warning::Other("a question is empty, and gets no decision until an event gives it a title or a body"));
    }
    Ok(Decoded::Event(Event { change, question_id, community, occurred_at }))
}

/// The fields that a question has in an event and in a threads file alike, but for its time.
pub(super) fn undated_question(fields: &mut Fields) -> Result<QuestionChange, Misread> {
    Ok(QuestionChange {
        title: fields.take("title")?,
        body: fields.take("body")?,
        body_format: fields.take("body_format")?,
        category: fields.take("category")?.map(|Name(name)| name),
        tags: fields.take("tags")?.map(|Tags(tags)| tags),
        poll: fields.take("poll")?,
        metadata: fields.take("metadata")?,
        created_at: None,
    })
}

fn question(fields: &mut Fields) -> Result<QuestionChange, Misread> {
    let created_at = fields.take::<Option<_>>("created_at")?.map(|time| time.map(|Posted(time)| time));
    Ok(QuestionChange { created_at, ..undated_question(fields)? })
}

fn answer(fields: &mut Fields) -> Result<AnswerChange, Misread> {
    Ok(AnswerChange {
        answer_id: fields.require("answer_id")?,
        body: fields.take("body")?,
        body_format: fields.take("body_format")?,
        sources: fields.take("sources")?.map(|Sources(sources)| sources),
        likes: fields.take("likes")?,
        votes: fields.take("votes")?,
        automated: fields.take("automated")?,
    })
}

fn resolution(fields: &mut Fields) -> Result<Resolution, Misread> {
    Ok(Resolution { best_answer_id: fields.take("best_answer_id")? })
}

fn labelling(fields: &mut Fields) -> Result<Labelling, Misread> {
    Ok(Labelling {
        orientation: fields.require("orientation")?,
        origin: fields.take("origin")?.unwrap_or_default(),
        revision: fields.take("revision")?,
    })
}

fn assessment(fields: &mut Fields) -> Result<Assessment, Misread> {
    Ok(Assessment {
        p_subjective: fields.require::<Probability>("p_subjective")?.0,
        source: fields.require::<Name>("source")?.0,
        p_no_question: fields.take("p_no_question")?.map(|Probability(p)| p),
        revision: fields.take("revision")?,
        embedding: fields.take("embedding")?,
    })
}
