//! Reads records by the schemas of a registry. A schema never changes under its id, so each is fetched once.

mod api;
mod avro;
mod protobuf;

use std::collections::HashSet;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use foldhash::HashMap;
use hashlink::LruCache;
use parking_lot::{Mutex, RwLock};
use tracing::warn;

use super::Unread;
use crate::contract::{Cause, MAX_EVENT_BYTES};
use crate::intake::value::Value;
use crate::settings::RegistrySettings;
use api::{Api, Definition};

/// A flood of records with one wrong id costs one request in this time, and a replay later asks again.
const MISSING_FOR: Duration = Duration::from_secs(10);
const MAX_MISSING: usize = 1000;

/// A healthy registry answers within this, which saves setting a partition aside.
const PROMPT_ANSWER: Duration = Duration::from_millis(100);
const RETRY_AFTER: Duration = Duration::from_secs(1);

pub struct Registry {
    api: Api,
    /// Kept as long as the process, which lets a record borrow the names of its fields.
    known: RwLock<HashMap<u32, &'static Format>>,
    missing: Mutex<LruCache<u32, Instant>>,
    /// The ids that a thread is asking for.
    awaited: Mutex<HashSet<u32>>,
}

enum Format {
    Avro(Box<avro::Reader>),
    Protobuf(protobuf::Reader),
    Json,
    Unusable(String),
}

/// A record in Confluent's wire format is a zero, its schema's id, and the datum.
pub fn unframe(record: &[u8]) -> Option<(u32, &[u8])> {
    let (id, datum) = record.strip_prefix(&[0])?.split_first_chunk()?;
    Some((u32::from_be_bytes(*id), datum))
}

impl Registry {
    pub fn new(settings: &RegistrySettings) -> Self {
        let (api, missing) = (Api::new(settings), Mutex::new(LruCache::new(MAX_MISSING)));
        Self { api, known: RwLock::default(), missing, awaited: Mutex::default() }
    }

    /// Whether `decode` need not ask the registry. If it would, another thread asks until it gets an answer.
    pub fn is_ready(self: &Arc<Self>, id: u32) -> bool {
        if self.remembered(id).is_some() {
            return true;
        }
        if !self.awaited.lock().insert(id) {
            return false;
        }
        let (registry, (answered, answer)) = (self.clone(), mpsc::channel());
        std::thread::spawn(move || {
            while let Err(error) = registry.format(id) {
                warn!("the partitions that need schema {id} wait: {error:#}");
                std::thread::sleep(RETRY_AFTER);
            }
            registry.awaited.lock().remove(&id);
            answered.send(()).ok();
        });
        answer.recv_timeout(PROMPT_ANSWER).is_ok()
    }

    /// Nothing if the schema is a JSON Schema, whose records can be read without it.
    pub fn decode(&self, id: u32, datum: &[u8]) -> Result<Option<Value<'static>>, Unread> {
        if datum.len() > MAX_EVENT_BYTES {
            Err(Cause::TooLarge.because(format!("{} bytes, and the limit is {MAX_EVENT_BYTES}", datum.len())))?;
        }
        let (record, cause) = match self.format(id).map_err(Unread::RegistryDown)? {
            Some(Format::Avro(reader)) => (avro::read(reader, datum), Cause::NotAvro),
            Some(Format::Protobuf(reader)) => (reader.read(datum), Cause::NotProtobuf),
            Some(Format::Json) => return Ok(None),
            Some(Format::Unusable(why)) => Err(Cause::UnknownSchema.because(format!("schema {id}: {why}")))?,
            None => Err(Cause::UnknownSchema.because(format!("the registry has no schema {id}")))?,
        };
        Ok(Some(record.map_err(|error| cause.because(format!("by schema {id}: {error}")))?))
    }

    /// What `format` would say, if that is known.
    fn remembered(&self, id: u32) -> Option<Option<&'static Format>> {
        if let Some(&format) = self.known.read().get(&id) {
            return Some(Some(format));
        }
        // The API's ids are signed, and it answers a larger one with a bare 404.
        let was_missing = self.missing.lock().get(&id).is_some_and(|since| since.elapsed() < MISSING_FOR);
        (was_missing || i32::try_from(id).is_err()).then_some(None)
    }

    /// Nothing if there is no such schema.
    fn format(&self, id: u32) -> Result<Option<&'static Format>> {
        if let Some(answer) = self.remembered(id) {
            return Ok(answer);
        }
        let Some(definition) = self.api.definition(id).context("the schema registry")? else {
            self.missing.lock().insert(id, Instant::now());
            return Ok(None);
        };
        let format = compile(definition).unwrap_or_else(|error| Format::Unusable(error.to_string()));
        Ok(Some(*self.known.write().entry(id).or_insert_with(|| Box::leak(Box::new(format)))))
    }
}

fn compile(Definition { kind, schema, imports }: Definition) -> Result<Format> {
    Ok(match kind.as_deref() {
        None | Some("AVRO") => Format::Avro(avro::reader(&schema, &imports?)?),
        Some("PROTOBUF") => Format::Protobuf(protobuf::Reader::new(schema, imports?)?),
        Some("JSON") => Format::Json,
        Some(other) => Format::Unusable(format!("{other} is not read")),
    })
}
