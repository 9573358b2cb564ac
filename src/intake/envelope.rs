//! Finds an event's fields inside whatever its producer wrapped them in.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::fields::Fields;
use super::value::{BadJson, Value};
use crate::contract::{Cause, MAX_EVENT_BYTES, Refusal};

/// Enough for a CloudEvent, as a string, in Kafka Connect's wrapper.
const MAX_WRAPPERS: usize = 4;

/// A CloudEvent's own attributes, some of which share a name with our fields.
const CLOUD_EVENT: [&str; 5] = ["specversion", "id", "source", "datacontenttype", "dataschema"];

/// The record's JSON, without any binary prefix.
pub fn text(record: &[u8]) -> Result<&str, Refusal> {
    if record.strip_suffix(b"\n").unwrap_or(record).len() > MAX_EVENT_BYTES {
        return Err(Cause::TooLarge.because(format!("{} bytes, and the limit is {MAX_EVENT_BYTES}", record.len())));
    }
    let is_json = |json: &[u8]| matches!(json.trim_ascii_start(), [b'{', ..] | [b'"', b'{', ..]);
    let json = match record {
        // A magic byte and a schema's id: four bytes in Confluent's registry, and eight in Apicurio's.
        [0, _, _, _, _, json @ ..] if is_json(json) => json,
        [0, _, _, _, _, _, _, _, _, json @ ..] if is_json(json) => json,
        [0, _, _, _, _, ..] | [b'O', b'b', b'j', 1, ..] => {
            return Err(Cause::NotJson.because("this looks like Avro or Protobuf: list the topic in topics.sources"));
        }
        [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            return Err(
                Cause::NotJson.because("the value is compressed; leave that to the producer's compression.type")
            );
        }
        _ => record,
    };
    let json = str::from_utf8(json).map_err(|error| Cause::NotUtf8.because(error))?;
    match json.trim_start_matches('\u{feff}').trim_ascii_end() {
        "" => Err(Cause::Empty.because("the record holds nothing")),
        json => Ok(json),
    }
}

/// Nothing for a tombstone.
pub fn open(json: &str) -> Result<Option<Fields<'_>>, Refusal> {
    if json.trim_ascii_start().starts_with('[') {
        return Err(Cause::NotJson.because("an event is one JSON object; split a list, as `jq -c '.[]'` does"));
    }
    // Kafka Connect's schema is often longer than the event.
    let Some(mut fields) = object(Value::parse(json, Some("schema"))?)? else { return Ok(None) };
    for _ in 0..MAX_WRAPPERS {
        let holder =
            fields.unread().find_map(|(name, _)| ["payload", "data", "data_base64"].into_iter().find(|it| *it == name));
        let Some(holder) = holder else { break };
        let (is_cloud_event, has_type) = (fields.peek("specversion").is_some(), fields.peek("type").is_some());
        if is_cloud_event {
            CLOUD_EVENT.iter().for_each(|name| fields.ignore(name));
            fields.rename("time", "occurred_at");
        }
        let inner = match fields.peek(holder) {
            Some(Value::Null) if !has_type && fields.unread().all(|(name, _)| name == holder || name == "schema") => {
                return Ok(None);
            }
            Some(Value::Object(_)) => {
                fields.remove(holder).map_err(|twice| Cause::InvalidEvent.because(twice))?.map(|it| it.1)
            }
            Some(value) if holder == "data_base64" => from_base64(value),
            // Beside a type, text that is no JSON is just one more field of the platform's own.
            Some(value) if has_type => value.embedded().and_then(Result::ok),
            Some(value) => value.embedded().transpose()?,
            None => None,
        };
        let Some(Value::Object(inner)) = inner else { break };
        [holder, "schema"].iter().for_each(|name| fields.ignore(name));
        let mut inner = Fields::new(inner);
        if is_cloud_event || !has_type {
            std::mem::swap(&mut fields, &mut inner);
        }
        fields.fall_back_on(inner);
    }
    Ok(Some(fields))
}

fn object(value: Value) -> Result<Option<Fields>, Refusal> {
    match value.embedded().transpose()?.unwrap_or(value) {
        Value::Object(members) => Ok(Some(Fields::new(members))),
        Value::Null => Ok(None),
        _ => Err(Cause::NotJson.because("an event is one JSON object")),
    }
}

fn from_base64(value: &Value) -> Option<Value<'static>> {
    let json = String::from_utf8(BASE64_STANDARD.decode(value.text()?).ok()?).ok()?;
    Value::Text(json.into()).embedded()?.ok()
}

/// Whether these are the fields of a row's change as Debezium reports it, and not those of the row.
pub fn is_change_envelope(fields: &Fields) -> bool {
    fields.peek("op").is_some() && (fields.peek("after").is_some() || fields.peek("before").is_some())
}

impl From<BadJson> for Refusal {
    fn from(error: BadJson) -> Self {
        (if matches!(error, BadJson::TooDeep) { Cause::TooDeep } else { Cause::NotJson }).because(error)
    }
}
