//! Which webhooks are taken, and what of a platform is let in.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use serde::{Deserialize, Deserializer, de};

use super::load::{is_url, list};

#[derive(Clone, Deserialize)]
pub struct WebhookSettings {
    pub listen: SocketAddr,
    pub max_body: ByteSize,
    pub max_requests: u16,
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
    pub discourse: DiscourseSettings,
    pub github: GithubSettings,
}

#[derive(Clone, Deserialize)]
pub struct DiscourseSettings {
    pub secret: Secret,
    #[serde(deserialize_with = "list")]
    pub sites: Vec<String>,
    #[serde(deserialize_with = "ids")]
    pub categories: Vec<u64>,
    pub private_messages: bool,
    pub whispers: bool,
    #[serde(deserialize_with = "list")]
    pub bots: Vec<String>,
}

#[derive(Clone, Deserialize)]
pub struct GithubSettings {
    pub secret: Secret,
    #[serde(deserialize_with = "list")]
    pub private_repositories: Vec<String>,
    #[serde(deserialize_with = "list")]
    pub bots: Vec<String>,
}

/// Neither `Debug` nor `Display`, so that no log can show it.
#[derive(Clone, Deserialize)]
pub struct Secret(String);

impl Secret {
    pub fn given(&self) -> Option<&Self> {
        (!self.expose().is_empty()).then_some(self)
    }

    /// Without the line break that a secret from a file often ends in.
    pub fn expose(&self) -> &[u8] {
        self.0.trim_end_matches(['\r', '\n']).as_bytes()
    }
}

impl WebhookSettings {
    /// What only `askroute webhooks` needs.
    pub fn check(&self) -> Result<()> {
        ensure!(
            self.discourse.secret.given().or(self.github.secret.given()).is_some(),
            "set webhooks.discourse.secret or webhooks.github.secret: without one, anybody could publish events"
        );
        ensure!(
            self.discourse.sites.iter().all(|site| is_url(site)),
            "each of webhooks.discourse.sites must start with http:// or https://"
        );
        ensure!(self.max_requests > 0, "webhooks.max_requests cannot be zero");
        ensure!(self.timeout >= Duration::from_secs(1), "webhooks.timeout must be at least 1s");
        Ok(())
    }
}

/// A list of numbers, or their text as flags and the environment give it.
fn ids<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u64>, D::Error> {
    let written = serde_json::Value::deserialize(deserializer)?.to_string();
    let items = written.split(['[', ']', '"', '\\', ',', ' ']).filter(|item| !item.is_empty());
    let wrong = |item| de::Error::custom(format!("{item:?} is no id: that is the number in the category's address"));
    items.map(|item| item.parse().map_err(|_| wrong(item))).collect()
}
