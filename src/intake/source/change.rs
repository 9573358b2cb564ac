//! What happened to a row, from Debezium's envelope or from the fields that it adds to a flattened row.

use std::mem::take;
use std::time::Duration;

use crate::contract::{Cause, Change, Event, Refusal, Time};
use crate::intake::names::same;
use crate::intake::spelling::Read;
use crate::intake::value::{Members, Value};

/// The fields that say which post an event is about, and when.
const ADDRESS: [&str; 4] = ["question_id", "answer_id", "community", "occurred_at"];

pub struct RowChange<'a> {
    /// As it is now, or as it was before its deletion. Null for a change of no row, such as a truncation.
    pub row: Value<'a>,
    operation: Operation,
    /// When the database committed it.
    at: Option<Time>,
}

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    /// Also any record that is not Debezium's.
    Insert,
    Snapshot,
    Update,
    Delete,
}

fn member<'v, 'a>(object: &'v mut Value<'a>, name: &str) -> Option<&'v mut Value<'a>> {
    let Value::Object(members) = object else { return None };
    members.iter_mut().find(|(written, _)| written == name).map(|(_, value)| value)
}

impl<'a> RowChange<'a> {
    pub fn tombstone(key: Value<'a>) -> Self {
        Self { row: key, operation: Operation::Delete, at: None }
    }

    pub fn of(mut record: Value<'a>) -> Result<Self, Refusal> {
        let is_envelope = member(&mut record, "op").is_some()
            && member(&mut record, "source").is_some_and(|source| matches!(source, Value::Object(_)));
        let is_flagged =
            member(&mut record, "__deleted").is_some_and(|flag| matches!(bool::read(flag), Ok(Some(true))));
        let operation = match member(&mut record, if is_envelope { "op" } else { "__op" }).and_then(|op| op.text()) {
            _ if is_flagged => Operation::Delete,
            Some("d") => Operation::Delete,
            Some("r") => Operation::Snapshot,
            Some("u") => Operation::Update,
            _ => Operation::Insert,
        };
        let committed = match is_envelope {
            true => member(&mut record, "source").and_then(|source| member(source, "ts_ms")),
            false => member(&mut record, "__source_ts_ms"),
        };
        let at = committed.filter(|time| !time.is_null()).map(Time::read).transpose();
        let at = at.map_err(|problem| Cause::InvalidEvent.because(format!("source.ts_ms: {problem}")))?.flatten();
        if !is_envelope {
            return Ok(Self { row: record, operation, at });
        }
        let row = member(&mut record, if operation == Operation::Delete { "before" } else { "after" });
        match row.map(take).unwrap_or_default() {
            Value::Null if operation == Operation::Delete => Err(incomplete_deletion()),
            row => Ok(Self { row, operation, at }),
        }
    }

    pub fn is_deleted(&self) -> bool {
        self.operation == Operation::Delete
    }

    /// When a row that holds a post's text is deleted, so is the post. A row of tags or likes takes no post with it.
    pub fn interpret<'e>(&self, mut event: Members<'e>) -> Result<Members<'e>, Refusal> {
        let field = |name| event.iter().find(|(written, _)| same(written, name)).map(|(_, value)| value);
        if !self.is_deleted() || field("title").or(field("body")).is_none() {
            return Ok(event);
        }
        let is_answer = field("type").and_then(Value::text).is_some_and(|kind| kind.eq_ignore_ascii_case("answer"));
        // PostgreSQL reports only the key of a deleted row by default, and Debezium fills the rest with nulls and zeros.
        let is_known = |name| field(name).is_some_and(|id| !id.is_null() && *id != Value::Number(0.into()));
        if !is_known("question_id") || (is_answer && !is_known("answer_id")) {
            return Err(incomplete_deletion());
        }
        event.retain(|(written, _)| ADDRESS.iter().any(|name| same(written, name)));
        event.push(("type".into(), Value::Text("deleted".into())));
        Ok(event)
    }

    /// Supplies the times that the mapping left out.
    pub fn date(&self, mut event: Event) -> Event {
        // An update must outrank an insert of the same transaction.
        let tie_break = Duration::from_millis((self.operation == Operation::Update).into());
        event.occurred_at = event.occurred_at.or(self.at.map(|at| at + tie_break));
        if let (Operation::Snapshot, Change::Question(question)) = (self.operation, &mut event.change)
            && (question.title.is_some() || question.body.is_some())
        {
            // Nobody is paged for a question that may be years old.
            let created_at = question.created_at.flatten().unwrap_or(Time::LONG_AGO);
            question.created_at = Some(Some(created_at));
        }
        event
    }
}

fn incomplete_deletion() -> Refusal {
    Cause::InvalidEvent
        .because("the deleted row lacks the post's ids: in PostgreSQL, give its table REPLICA IDENTITY FULL")
}
