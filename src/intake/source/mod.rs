//! Input topics that hold a platform's own records, or records behind a Schema Registry.

mod change;
mod mapping;
mod registry;
mod shortcut;

use std::sync::Arc;

use anyhow::{Context, Result};

use super::decode::{Decoded, read_event};
use super::fields::Fields;
use super::value::Value;
use super::{Warning, envelope};
use crate::contract::{Cause, Event, MAX_EVENT_BYTES, Refusal};
use crate::settings::{Settings, SourceSettings};
use change::RowChange;
use mapping::Mapping;
use registry::{Registry, unframe};

#[derive(Default)]
pub struct Sources(Vec<Source>);

pub struct Source {
    topic: String,
    /// Where its events say that they came from. It is no topic's name, so nothing maps them a second time.
    pub origin: Arc<str>,
    mapping: Option<Mapping>,
    registry: Option<Arc<Registry>>,
    tombstones_delete: bool,
}

/// Why a record gave no events.
#[derive(Debug)]
pub enum Unread {
    Refused(Refusal),
    /// The record may be sound, and must be read again.
    RegistryDown(anyhow::Error),
}

impl<T: Into<Refusal>> From<T> for Unread {
    fn from(refusal: T) -> Self {
        Self::Refused(refusal.into())
    }
}

impl Sources {
    /// Compiles the mappings, and connects to nothing yet.
    pub fn load(settings: &Settings) -> Result<Self> {
        let registry = Arc::new(Registry::new(&settings.registry));
        let load = |source: &SourceSettings| {
            let topic = settings.topics.full_name(&source.topic);
            let mapping = source.mapping.as_deref().map(Mapping::load).transpose();
            Ok(Source {
                mapping: mapping.with_context(|| format!("the mapping of {topic}"))?,
                registry: source.registry.then(|| registry.clone()),
                tombstones_delete: source.tombstones_delete,
                origin: format!("{topic} (as an event)").into(),
                topic,
            })
        };
        settings.topics.sources.iter().map(load).collect::<Result<_>>().map(Self)
    }

    pub fn of(&self, topic: &str) -> Option<&Source> {
        self.0.iter().find(|source| source.topic == topic)
    }
}

impl Source {
    /// For trying a mapping on samples, which are JSON.
    pub fn trial(mapping: &std::path::Path) -> Result<Self> {
        let mapping = Some(Mapping::load(mapping)?);
        Ok(Self { topic: String::new(), origin: "".into(), mapping, registry: None, tombstones_delete: false })
    }

    /// Whether `read` need not wait for the registry. If it would, the schema is fetched meanwhile.
    pub fn is_ready(&self, key: Option<&[u8]>, value: Option<&[u8]>) -> bool {
        let framed = value.or(key.filter(|_| self.tombstones_delete)).and_then(unframe);
        self.registry.as_ref().zip(framed).is_none_or(|(registry, (id, _))| registry.is_ready(id))
    }

    /// Each of a record's events, with its JSON. If one is refused, all are.
    pub fn read(
        &self,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
        warn: &mut dyn FnMut(Warning),
    ) -> Result<Vec<(Event, Vec<u8>)>, Unread> {
        let record = value.map(|value| self.parse(value)).transpose()?.unwrap_or_default();
        let mut change = match (record, key) {
            (Value::Null, Some(key)) if self.tombstones_delete => RowChange::tombstone(self.parse(key)?),
            (Value::Null, _) => return Ok(Vec::new()),
            (record, _) => RowChange::of(record)?,
        };
        let (row, mut events) = (std::mem::take(&mut change.row), Vec::new());
        let mut take = |output: Value| {
            let Value::Object(members) = output else {
                return Err(Cause::InvalidEvent.because(format!("{output} is no event: expected an object")));
            };
            let mut members = change.interpret(members)?;
            // Null is as good as absent, and a schema gives every record many.
            members.retain(|(_, value)| !value.is_null());
            let mut fields = Fields::new(members);
            let invalid = |cause| Cause::InvalidEvent.because(cause);
            match read_event(&mut fields, "", warn)? {
                Decoded::Event(event) => events.push(encode(change.date(event))?),
                // Events on a topic may be of a later release, but a mapping's unknown type is a mistake.
                _ if self.mapping.is_some() => return Err(invalid("the mapping gave an unknown `type`")),
                _ => {}
            }
            Ok(())
        };
        match &self.mapping {
            _ if row.is_null() => {}
            Some(mapping) => mapping.run(row, change.is_deleted(), &mut take)?,
            None => take(row)?,
        }
        Ok(events)
    }

    fn parse<'a>(&self, bytes: &'a [u8]) -> Result<Value<'a>, Unread> {
        if let Some((registry, (id, datum))) = self.registry.as_ref().zip(unframe(bytes))
            && let Some(value) = registry.decode(id, datum)?
        {
            return Ok(value);
        }
        // Kafka Connect's schema is often longer than the record.
        Ok(match Value::parse(envelope::text(bytes)?, Some("schema"))? {
            Value::Object(mut members) if members.len() == 2 && members.iter().any(|(name, _)| name == "schema") => {
                match members.iter().position(|(name, _)| name == "payload") {
                    Some(payload) => members.swap_remove(payload).1,
                    None => Value::Object(members),
                }
            }
            value => value,
        })
    }
}

/// A mapping can make more of a record than any topic would take.
fn encode(event: Event) -> Result<(Event, Vec<u8>), Refusal> {
    match serde_json::to_vec(&event).map_err(|error| Cause::InvalidEvent.because(error))? {
        json if json.len() <= MAX_EVENT_BYTES => Ok((event, json)),
        json => Err(Cause::TooLarge.because(format!("{} bytes, and the limit is {MAX_EVENT_BYTES}", json.len()))),
    }
}
