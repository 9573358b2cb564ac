//! Fetches schemas through Confluent's API, which other registries offer too.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;

use crate::intake::web;
use crate::settings::RegistrySettings;

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REFERENCES: usize = 100;

/// The API's codes for a subject, a version and a schema that do not exist. A wrong address gives a bare 404.
const NOT_FOUND: [u32; 3] = [40401, 40402, 40403];

pub struct Api {
    url: String,
    authorization: Option<String>,
    client: ureq::Agent,
}

pub struct Definition {
    /// Absent for Avro.
    pub kind: Option<String>,
    pub schema: String,
    /// Each after those that it needs itself, or why the registry will never give them all.
    pub imports: Result<Vec<Import>>,
}

pub struct Import {
    pub name: String,
    pub schema: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Registered {
    schema: String,
    schema_type: Option<String>,
    references: Option<Vec<Reference>>,
}

#[derive(Deserialize)]
struct Reference {
    name: String,
    subject: String,
    version: i64,
}

#[derive(Deserialize)]
struct Failure {
    error_code: u32,
}

impl Api {
    pub fn new(settings: &RegistrySettings) -> Self {
        let credentials = [settings.username.as_bytes(), settings.password.expose()].join(&b':');
        let basic = (credentials != b":").then(|| format!("Basic {}", BASE64_STANDARD.encode(credentials)));
        let bearer = settings.token.given().map(|token| format!("Bearer {}", String::from_utf8_lossy(token.expose())));
        let url = settings.url.trim_end_matches('/').into();
        Self { url, authorization: bearer.or(basic), client: web::client(TIMEOUT) }
    }

    /// Nothing if there is no such schema. An error means that the registry must be asked again.
    pub fn definition(&self, id: u32) -> Result<Option<Definition>> {
        let Some(Registered { schema, schema_type, references }) = self.get(&format!("schemas/ids/{id}"))? else {
            return Ok(None);
        };
        let (mut imports, mut seen) = (Vec::new(), Vec::new());
        let found = self.follow(references, &mut seen, &mut imports)?;
        Ok(Some(Definition { kind: schema_type, schema, imports: found.map(|()| imports) }))
    }

    /// Goes depth first, and fetches each name once.
    fn follow(
        &self,
        references: Option<Vec<Reference>>,
        seen: &mut Vec<String>,
        imports: &mut Vec<Import>,
    ) -> Result<Result<()>> {
        for Reference { name, subject, version } in references.into_iter().flatten() {
            if seen.contains(&name) {
                continue;
            } else if seen.len() == MAX_REFERENCES {
                return Ok(Err(anyhow!("it has over {MAX_REFERENCES} references")));
            }
            seen.push(name.clone());
            let subject = String::from_iter(form_urlencoded::byte_serialize(subject.as_bytes())).replace('+', "%20");
            // A deleted version still serves the schemas that refer to it.
            let Some(part) = self.get(&format!("subjects/{subject}/versions/{version}?deleted=true"))? else {
                return Ok(Err(anyhow!("the registry lacks its reference {name}")));
            };
            if let Err(lasting) = self.follow(part.references, seen, imports)? {
                return Ok(Err(lasting));
            }
            imports.push(Import { name, schema: part.schema });
        }
        Ok(Ok(()))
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
