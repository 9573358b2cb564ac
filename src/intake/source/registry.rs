//! Reads Avro by the schemas of a registry that speaks Confluent's API. A schema never changes under its id.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value as Avro;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hashlink::LruCache;
use parking_lot::{Mutex, RwLock};
use serde::Deserialize;
use serde::de::DeserializeSeed;
use ureq::tls::{RootCerts, TlsConfig, TlsProvider};

use super::Unread;
use crate::contract::{Cause, MAX_EVENT_BYTES, Refusal};
use crate::intake::value::{Seed, Value};
use crate::settings::RegistrySettings;

const TIMEOUT: Duration = Duration::from_secs(5);

/// A flood of records with one wrong id costs one request in this time, and a replay later asks again.
const MISSING_FOR: Duration = Duration::from_secs(10);
const MAX_MISSING: usize = 1000;
const MAX_REFERENCES: usize = 100;

/// The API's codes for a subject, a version and a schema that do not exist. A wrong address gives a bare 404.
const NOT_FOUND: [u32; 3] = [40401, 40402, 40403];

/// A few bytes can claim a list of any length. A real record takes a few times its size in memory.
const MAX_DECODED_BYTES: usize = 64 * MAX_EVENT_BYTES;

pub struct Registry {
    url: String,
    authorization: Option<String>,
    client: ureq::Agent,
    /// Kept as long as the process, which lets a reader borrow its schema.
    known: RwLock<HashMap<u32, &'static Format>>,
    missing: Mutex<LruCache<u32, Instant>>,
}

enum Format {
    Avro(Box<GenericDatumReader<'static>>),
    Json,
    Unusable(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Registered {
    schema: String,
    /// Absent for Avro.
    schema_type: Option<String>,
    references: Option<Vec<Reference>>,
}

#[derive(Deserialize)]
struct Reference {
    subject: String,
    version: i64,
}

#[derive(Deserialize)]
struct Failure {
    error_code: u32,
}

impl Registry {
    pub fn new(settings: &RegistrySettings) -> Self {
        apache_avro::util::max_allocation_bytes(MAX_DECODED_BYTES);
        let tls = TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(RootCerts::PlatformVerifier).build();
        let client = ureq::Agent::config_builder().tls_config(tls).timeout_global(Some(TIMEOUT));
        let credentials = [settings.username.as_bytes(), settings.password.expose()].join(&b':');
        Self {
            url: settings.url.trim_end_matches('/').into(),
            authorization: (credentials != b":").then(|| format!("Basic {}", BASE64_STANDARD.encode(credentials))),
            client: client.http_status_as_error(false).build().new_agent(),
            known: RwLock::default(),
            missing: Mutex::new(LruCache::new(MAX_MISSING)),
        }
    }

    /// Nothing if the schema is a JSON Schema, whose records can be read without it.
    pub fn decode(&self, id: u32, mut datum: &[u8]) -> Result<Option<Value<'static>>, Unread> {
        if datum.len() > MAX_EVENT_BYTES {
            Err(Cause::TooLarge.because(format!("{} bytes, and the limit is {MAX_EVENT_BYTES}", datum.len())))?;
        }
        let reader =
            match self.format(id).map_err(|error| Unread::RegistryDown(error.context("the schema registry")))? {
                Some(Format::Avro(reader)) => reader,
                Some(Format::Json) => return Ok(None),
                Some(Format::Unusable(why)) => Err(Cause::UnknownSchema.because(format!("schema {id}: {why}")))?,
                None => Err(Cause::UnknownSchema.because(format!("the registry has no schema {id}")))?,
            };
        let record = reader.read_value(&mut datum).map_err(|error| Cause::NotAvro.because(error))?;
        if !datum.is_empty() {
            Err(Cause::NotAvro.because(format!("{} bytes are left over by schema {id}", datum.len())))?;
        }
        Ok(Some(from_avro(record)?))
    }

    fn format(&self, id: u32) -> Result<Option<&'static Format>> {
        if let Some(&format) = self.known.read().get(&id) {
            return Ok(Some(format));
        }
        // The API's ids are signed, and it answers a larger one with a bare 404.
        let was_missing = self.missing.lock().get(&id).is_some_and(|since| since.elapsed() < MISSING_FOR);
        if was_missing || i32::try_from(id).is_err() {
            return Ok(None);
        }
        let Some(format) = self.fetch(id)? else {
            self.missing.lock().insert(id, Instant::now());
            return Ok(None);
        };
        Ok(Some(*self.known.write().entry(id).or_insert_with(|| Box::leak(Box::new(format)))))
    }

    fn fetch(&self, id: u32) -> Result<Option<Format>> {
        let Some(Registered { schema, schema_type, references }) = self.get(&format!("schemas/ids/{id}"))? else {
            return Ok(None);
        };
        match schema_type.as_deref() {
            None | Some("AVRO") => {}
            Some("JSON") => return Ok(Some(Format::Json)),
            Some(other) => return Ok(Some(Format::Unusable(format!("{other} is not read, only Avro and JSON")))),
        }
        let (mut pending, mut named, mut followed) = (references.unwrap_or_default(), Vec::new(), 0);
        while let Some(Reference { subject, version }) = pending.pop() {
            followed += 1;
            if followed > MAX_REFERENCES {
                return Ok(Some(Format::Unusable(format!("it has over {MAX_REFERENCES} references"))));
            }
            let subject = String::from_iter(form_urlencoded::byte_serialize(subject.as_bytes())).replace('+', "%20");
            let Some(part) = self.get(&format!("subjects/{subject}/versions/{version}"))? else { return Ok(None) };
            pending.extend(part.references.into_iter().flatten());
            // The library wants each schema after those that it names, and this list is read backwards.
            named.retain(|known| *known != part.schema);
            named.push(part.schema);
        }
        Ok(Some(reader(&schema, &named).map_or_else(|error| Format::Unusable(error.to_string()), Format::Avro)))
    }

    /// Nothing only if the registry itself says that there is no such thing.
    fn get(&self, path: &str) -> Result<Option<Registered>> {
        let mut request = self.client.get(format!("{}/{path}", self.url));
        if let Some(authorization) = &self.authorization {
            request = request.header("Authorization", authorization);
        }
        let mut response = request.call()?;
        let (status, body) = (response.status(), response.body_mut().read_to_vec()?);
        match serde_json::from_slice(&body) {
            Ok(Failure { error_code }) if NOT_FOUND.contains(&error_code) => Ok(None),
            _ if status.is_success() => serde_json::from_slice(&body).context("the reply holds no schema"),
            _ => bail!("status {status} for /{path}: check registry.url and the credentials"),
        }
    }
}

fn reader(schema: &str, named: &[String]) -> Result<Box<GenericDatumReader<'static>>> {
    let (schema, mut all) = Schema::parse_str_with_list(schema, named.iter().rev())?;
    all.push(schema);
    let all = &*all.leak();
    let schema = all.last().ok_or_else(|| anyhow!("no schema"))?;
    Ok(Box::new(GenericDatumReader::builder(schema).writer_schemata(all.iter().collect())?.build()?))
}

fn from_avro(value: Avro) -> Result<Value<'static>, Refusal> {
    let member = |(name, value): (String, Avro)| Ok((name.into(), from_avro(value)?));
    Ok(match value {
        Avro::Union(_, value) => from_avro(*value)?,
        Avro::Record(fields) => Value::Object(fields.into_iter().map(member).collect::<Result<_, Refusal>>()?),
        Avro::String(text) => Value::Text(text.into()),
        // One column that nobody maps must not cost the row.
        Avro::Double(number) if !number.is_finite() => Value::Null,
        Avro::Float(number) if !number.is_finite() => Value::Null,
        other => {
            let json = serde_json::Value::try_from(other).map_err(|error| Cause::NotAvro.because(error))?;
            Seed::default().deserialize(json).map_err(|error| Cause::NotAvro.because(error))?
        }
    })
}
