//! Asks a Discourse forum which of its categories are public, since no webhook says.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use hashlink::LruCache;
use parking_lot::Mutex;
use serde::Deserialize;

use crate::intake::web;
use crate::settings::DiscourseSettings;

/// Leaves Kafka most of the default `webhooks.timeout`.
const TIMEOUT: Duration = Duration::from_secs(3);

/// Discourse allows an address 200 requests a minute by default.
const REMEMBER_FOR: Duration = Duration::from_secs(60);
const MAX_REMEMBERED: usize = 10_000;

/// How Discourse turns a visitor away. A proxy's refusal says nothing of the category, and must not erase its topics.
const REFUSALS: [&str; 3] = ["invalid_access", "not_found", "not_logged_in"];

pub struct Forums {
    sites: Vec<String>,
    client: ureq::Agent,
    /// By the address that was asked.
    answers: Mutex<LruCache<String, (bool, Instant)>>,
}

#[derive(Deserialize)]
struct Reply {
    category: Option<Category>,
    error_type: Option<String>,
}

#[derive(Deserialize)]
struct Category {
    read_restricted: bool,
}

impl Forums {
    pub fn new(settings: &DiscourseSettings) -> Self {
        let sites = settings.sites.iter().map(|site| site.trim_end_matches('/').into()).collect();
        Self { sites, client: web::client(TIMEOUT), answers: Mutex::new(LruCache::new(MAX_REMEMBERED)) }
    }

    /// Whether a visitor who is not signed in can read it. The signature does not cover the header that names the
    /// `site`, so only one from the settings is asked.
    pub fn is_public(&self, site: Option<&str>, category: u64) -> Result<bool> {
        let sender = site.unwrap_or_default().trim_end_matches('/');
        let Some(site) = self.sites.iter().find(|site| site.eq_ignore_ascii_case(sender)) else {
            bail!("its category may be restricted: put the address in X-Discourse-Instance in webhooks.discourse.sites")
        };
        let url = format!("{site}/c/{category}/show.json");
        if let Some(&(is_public, _)) = self.answers.lock().get(&url).filter(|(_, at)| at.elapsed() < REMEMBER_FOR) {
            return Ok(is_public);
        }
        let is_public = self.ask(&url).with_context(|| format!("{url} does not say whether the category is public"))?;
        self.answers.lock().insert(url, (is_public, Instant::now()));
        Ok(is_public)
    }

    fn ask(&self, url: &str) -> Result<bool> {
        let mut response = self.client.get(url).call()?;
        match serde_json::from_slice(&response.body_mut().read_to_vec()?) {
            Ok(Reply { category: Some(category), .. }) => Ok(!category.read_restricted),
            Ok(Reply { error_type: Some(kind), .. }) if REFUSALS.contains(&kind.as_str()) => Ok(false),
            _ => bail!("status {}", response.status()),
        }
    }
}
