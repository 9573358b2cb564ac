//! From a record's bytes to an event, or to the reason why it is none.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::contract::{Assessment, Cause, Change, Event, Id, MAX_EVENT_BYTES, Refusal, Time};

/// serde_json's own limit, which it does not apply to fields that it skips.
const MAX_DEPTH: usize = 128;

#[derive(Debug, PartialEq)]
pub enum Decoded {
    Event(Event),
    UnknownType,
}

/// What every event has, or else Kafka Connect's wrapper.
#[derive(Deserialize)]
struct Head<'a> {
    #[serde(rename = "type", borrow)]
    kind: Option<Cow<'a, str>>,
    question_id: Option<&'a RawValue>,
    occurred_at: Option<&'a RawValue>,
    payload: Option<&'a RawValue>,
}

pub fn decode(record: &[u8]) -> Result<Decoded, Refusal> {
    let mut json = text(record)?;
    let mut head = head(json)?;
    if let (None, Some(payload)) = (&head.kind, head.payload) {
        json = payload.get();
        head = self::head(json)?;
    }
    let change = match head.kind.ok_or_else(|| missing("type"))?.as_ref() {
        "question" => Change::Question(parse(json)?),
        "answer" => Change::Answer(parse(json)?),
        "resolved" => Change::Resolved(parse(json)?),
        "reopened" => Change::Reopened,
        "deleted" => Change::Deleted(parse(json)?),
        "restored" => Change::Restored,
        "label" => Change::Label(parse(json)?),
        "assessment" => Change::Assessment(probable(parse(json)?)?),
        _ => return Ok(Decoded::UnknownType),
    };
    Ok(Decoded::Event(Event {
        change,
        question_id: field::<Id>("question_id", head.question_id)?.ok_or_else(|| missing("question_id"))?,
        occurred_at: field::<Time>("occurred_at", head.occurred_at)?,
    }))
}

fn text(record: &[u8]) -> Result<&str, Refusal> {
    if record.len() > MAX_EVENT_BYTES {
        return Err(Cause::TooLarge.because(format!("{} bytes, and the limit is {MAX_EVENT_BYTES}", record.len())));
    }
    let json = match record {
        // Schema Registry's magic byte and schema id.
        [0, _, _, _, _, json @ ..] if json.trim_ascii_start().starts_with(b"{") => json,
        [0, _, _, _, _, ..] | [b'O', b'b', b'j', 1, ..] => {
            return Err(Cause::NotJson.because("this looks like Avro or Protobuf; events are JSON"));
        }
        _ => record,
    };
    let json = str::from_utf8(json).map_err(|error| Cause::NotUtf8.because(error))?;
    match json.trim_start_matches('\u{feff}').trim_ascii() {
        "" => Err(Cause::Empty.because("the record holds nothing")),
        json => Ok(json),
    }
}

fn head(json: &str) -> Result<Head<'_>, Refusal> {
    let could_be_deep = memchr::memchr2_iter(b'[', b'{', json.as_bytes()).nth(MAX_DEPTH - 1).is_some();
    if could_be_deep
        && let Err(error) = serde_json::from_str::<serde_json::Value>(json)
        && error.to_string().starts_with("recursion limit")
    {
        return Err(Cause::TooDeep.because(format!("nested {MAX_DEPTH} levels or more")));
    }
    if !json.starts_with('{') {
        return Err(Cause::NotJson.because("an event is one JSON object"));
    }
    parse(json)
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, Refusal> {
    crate::json::parse(json).map_err(|error| match error.inner().is_data() {
        true => Cause::InvalidEvent.because(error),
        false => Cause::NotJson.because(error.inner()),
    })
}

fn field<'a, T: Deserialize<'a>>(name: &str, raw: Option<&'a RawValue>) -> Result<Option<T>, Refusal> {
    raw.map(T::deserialize).transpose().map_err(|error| Cause::InvalidEvent.because(format!("{name}: {error}")))
}

fn missing(name: &str) -> Refusal {
    Cause::InvalidEvent.because(format!("missing field `{name}`"))
}

fn probable(assessment: Assessment) -> Result<Assessment, Refusal> {
    for (name, value) in [("p_subjective", Some(assessment.p_subjective)), ("p_no_question", assessment.p_no_question)]
    {
        if value.is_some_and(|value| !(0.0..=1.0).contains(&value)) {
            return Err(Cause::InvalidEvent.because(format!("{name}: a probability is between 0 and 1")));
        }
    }
    Ok(assessment)
}
