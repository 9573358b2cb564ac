//! What Discourse and GitHub say of their posts, as our events. Webhooks and exports share these mappings.

pub(super) mod discourse;
mod forums;
pub(super) mod github;

use anyhow::{Result, anyhow};
use hmac::{Hmac, KeyInit, Mac};
use serde::de::DeserializeOwned;
use sha2::Sha256;

use crate::contract::{Change, Deletion, Event, Id, Metadata, Time};
use crate::settings::{Secret, WebhookSettings};
pub use forums::Forums;

#[derive(Clone, Copy, Debug, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Platform {
    Discourse,
    Github,
}

/// The names of the headers that a platform sends.
pub struct HeaderNames {
    pub signature: &'static str,
    pub event: &'static str,
    pub delivery: &'static str,
    pub site: Option<&'static str>,
}

/// One webhook, whose signature has been checked.
pub struct Delivery<'a> {
    pub event: &'a str,
    /// The address of the site that sent it.
    pub site: Option<&'a str>,
    pub body: &'a [u8],
    /// When it first arrived. Only a change that its payload does not date asks.
    pub arrival: &'a dyn Fn() -> Result<Time>,
    /// Whether anybody can read the category with this id. Only Discourse's payloads do not say.
    pub is_public: &'a dyn Fn(u64) -> Result<bool>,
}

impl Platform {
    pub const BOTH: [Self; 2] = [Self::Discourse, Self::Github];

    pub fn headers(self) -> HeaderNames {
        match self {
            Self::Discourse => HeaderNames {
                signature: "X-Discourse-Event-Signature",
                event: "X-Discourse-Event",
                delivery: "X-Discourse-Event-Id",
                site: Some("X-Discourse-Instance"),
            },
            Self::Github => HeaderNames {
                signature: "X-Hub-Signature-256",
                event: "X-GitHub-Event",
                delivery: "X-GitHub-Delivery",
                site: None,
            },
        }
    }

    pub fn secret(self, settings: &WebhookSettings) -> Option<&Secret> {
        match self {
            Self::Discourse => settings.discourse.secret.given(),
            Self::Github => settings.github.secret.given(),
        }
    }

    /// Empty for what is private, or is no question or answer. An error may quote the payload.
    pub fn events(self, delivery: &Delivery, settings: &WebhookSettings) -> Result<Vec<Event>> {
        match self {
            Self::Discourse => discourse::events(delivery, &settings.discourse),
            Self::Github => github::events(delivery, &settings.github),
        }
    }
}

/// Both platforms send `sha256=` and the body's HMAC in hexadecimal. The comparison takes constant time.
pub fn is_signed(body: &[u8], signature: &str, secret: &Secret) -> bool {
    let Some(Ok(claimed)) = signature.strip_prefix("sha256=").map(hex::decode) else { return false };
    Hmac::<Sha256>::new_from_slice(secret.expose())
        .is_ok_and(|mac| mac.chain_update(body).verify_slice(&claimed).is_ok())
}

/// The thread that a payload speaks of.
struct Subject {
    community: Option<Id>,
    question_id: Id,
}

impl Subject {
    fn event(&self, at: Time, change: Change) -> Event {
        let Self { community, question_id } = self;
        Event { change, question_id: question_id.clone(), community: community.clone(), occurred_at: Some(at) }
    }

    /// Of one answer, or else of the thread.
    fn deletion(&self, at: Time, answer_id: Option<Id>) -> Event {
        self.event(at, Change::Deleted(Deletion { answer_id }))
    }
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(|error| {
        // Tracking the path is slow, so only a failure pays for it.
        let again = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(json));
        again.err().map_or_else(|| anyhow!(error), |located| anyhow!("{located}"))
    })
}

/// Leaves out the fields that are null.
fn metadata<const N: usize>(fields: [(&str, serde_json::Value); N]) -> Result<Metadata> {
    let given = fields.into_iter().filter(|(_, value)| !value.is_null());
    Ok(Metadata::new(given.map(|(name, value)| (name.into(), value)).collect())?)
}

fn lists(names: &[String], name: &str) -> bool {
    names.iter().any(|listed| listed.eq_ignore_ascii_case(name))
}
