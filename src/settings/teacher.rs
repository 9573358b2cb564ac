//! The language model that labels questions.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Deserializer, de};
use serde_json::{Map, Value};

use super::Secret;

/// Not `Debug`, since some gateways take their key in the URL.
#[derive(Clone, Deserialize)]
pub struct TeacherSettings {
    pub url: String,
    pub model: String,
    pub key: Secret,
    pub calls_per_hour: u32,
    pub audit_share: f64,
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
    #[serde(deserialize_with = "json_object")]
    pub parameters: Map<String, Value>,
}

impl TeacherSettings {
    pub fn is_on(&self) -> bool {
        !self.url.is_empty() && self.calls_per_hour > 0
    }

    /// Where requests go. Any query, such as Azure's `api-version`, stays at the end.
    pub fn endpoint(&self) -> String {
        const PATH: &str = "/chat/completions";
        let (base, query) = self.url.split_at(self.url.find('?').unwrap_or(self.url.len()));
        format!("{}{PATH}{query}", base.trim_end_matches('/').trim_end_matches(PATH))
    }

    /// No message quotes the URL or the key.
    pub(super) fn validate(&self) -> Result<()> {
        ensure!((0.0..=1.0).contains(&self.audit_share), "teacher.audit_share must be between 0 and 1");
        if self.is_on() {
            let uri = self.endpoint().parse::<ureq::http::Uri>();
            let is_web = uri.is_ok_and(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
            ensure!(is_web, "teacher.url must be an address such as http://127.0.0.1:8080/v1");
            ensure!(!self.model.is_empty(), "teacher.model must name the model that teacher.url serves");
            ensure!(
                self.key.expose().iter().all(u8::is_ascii_graphic),
                "teacher.key holds a space or another character that no key has"
            );
            ensure!(!self.timeout.is_zero(), "teacher.timeout cannot be zero");
        }
        Ok(())
    }
}

fn json_object<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Map<String, Value>, D::Error> {
    serde_json::from_str(&String::deserialize(deserializer)?).map_err(|_| de::Error::custom("expected a JSON object"))
}

#[cfg(test)]
mod tests {
    use crate::settings::Settings;

    #[test]
    fn the_endpoint_follows_from_any_usual_url_and_a_refusal_quotes_no_secret() {
        let load =
            |url: &str, key: &str| Settings::from_toml(&format!("teacher = {{url='{url}', key='{key}', model='m'}}"));
        for (url, query) in [("/v1", ""), ("/v1/", ""), ("/v1/chat/completions", ""), ("/v1?v=1", "?v=1")] {
            let endpoint = load(&format!("http://127.0.0.1{url}"), "").unwrap().teacher.endpoint();
            assert_eq!(endpoint, format!("http://127.0.0.1/v1/chat/completions{query}"));
        }
        for (url, key) in [("127.0.0.1/hidden", ""), ("http://127.0.0.1", "Bearer hidden")] {
            let refusal = format!("{:#}", load(url, key).err().unwrap());
            assert!(refusal.starts_with("teacher.") && !refusal.contains("hidden"), "{refusal}");
        }
    }
}
