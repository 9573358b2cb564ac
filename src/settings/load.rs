//! Reads and merges the layers.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use config::{Config, Environment, File, FileFormat};
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

use super::Settings;
use crate::contract::Time;

const DEFAULTS: &str = include_str!("../../config/askroute.toml");

/// Tables whose keys are librdkafka's to check.
const OPEN_TABLES: [&str; 2] = ["kafka.properties", "kafka.property_files"];

impl Settings {
    /// The defaults, then `file`, then the environment, then `flags` as pairs of `section.key` and value.
    pub fn load(file: Option<&Path>, flags: &[(&str, String)]) -> Result<Self> {
        let mut layers = Config::builder();
        if let Some(path) = file {
            let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
            let parsed = Config::builder().add_source(File::from_str(&text, FileFormat::Toml)).build();
            // The parser's full message quotes the line, which may hold a secret.
            let parsed = parsed.map_err(|error| {
                let message = error.to_string();
                let unquoted: Vec<_> = message.lines().filter(|line| !line.contains('|')).collect();
                anyhow::anyhow!("{}: {}", path.display(), unquoted.join(": "))
            })?;
            layers = layers.add_source(parsed);
        }
        layers = layers.add_source(Environment::with_prefix("ASKROUTE").separator("__"));
        for (key, value) in flags {
            // In the environment's spelling, so that the flag replaces it.
            let property =
                OPEN_TABLES.iter().find_map(|table| Some((table, key.strip_prefix(table)?.strip_prefix('.')?)));
            let key =
                property.map_or_else(|| key.to_string(), |(table, name)| format!("{table}.{}", name.replace('.', "_")));
            layers = layers.set_override(key, value.as_str())?;
        }
        Self::over_defaults(layers.build()?)
    }

    /// The defaults with `toml` on top, and nothing from the environment.
    pub fn from_toml(toml: &str) -> Result<Self> {
        Self::over_defaults(Config::builder().add_source(File::from_str(toml, FileFormat::Toml)).build()?)
    }

    fn over_defaults(given: Config) -> Result<Self> {
        let defaults = Config::builder().add_source(File::from_str(DEFAULTS, FileFormat::Toml)).build()?;
        let known = leaves(defaults.clone().try_deserialize()?);
        for key in leaves(given.clone().try_deserialize()?).into_keys() {
            let is_open = OPEN_TABLES.iter().any(|table| key.starts_with(&format!("{table}.")));
            if !is_open && !known.contains_key(&key) {
                let names = known.keys().map(String::as_str).chain(OPEN_TABLES);
                bail!("there is no setting `{key}`; did you mean `{}`?", nearest(&key, names));
            }
        }
        let mut settings: Self = Config::builder().add_source(defaults).add_source(given).build()?.try_deserialize()?;
        settings.validate()?;
        settings.subscribe_to_sources()?;
        Ok(settings)
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self::from_toml("").expect("the built-in defaults are valid")
    }
}

/// Prefers the right key in another section to a similar key in this one.
fn nearest<'a>(key: &str, names: impl Iterator<Item = &'a str>) -> &'a str {
    let key = key.to_lowercase();
    let same_leaf = |name: &str| name.rsplit('.').next() == key.rsplit('.').next();
    names.min_by_key(|name| (!same_leaf(name), strsim::damerau_levenshtein(&key, name))).unwrap_or_default()
}

/// Every value that is not a table, by its dotted path.
fn leaves(table: BTreeMap<String, Value>) -> BTreeMap<String, Value> {
    let mut leaves = BTreeMap::new();
    let mut pending: Vec<_> = table.into_iter().collect();
    while let Some((path, value)) = pending.pop() {
        match value {
            Value::Object(table) => {
                pending.extend(table.into_iter().map(|(key, value)| (format!("{path}.{key}"), value)))
            }
            leaf => drop(leaves.insert(path, leaf)),
        }
    }
    leaves
}

/// librdkafka's properties, with their keys quoted, dotted or from the environment.
pub(super) fn properties<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, String>, D::Error> {
    let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    // `_` sorts after `.`, so the environment's spelling of a key comes later, and wins.
    let leaves = leaves(BTreeMap::deserialize(deserializer)?);
    Ok(leaves.into_iter().map(|(key, value)| (key.replace('_', "."), text(value))).collect())
}

/// A duration, or nothing where the text is empty.
pub(super) fn optional_duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let text = String::deserialize(deserializer)?;
    let parse = || humantime_serde::re::humantime::parse_duration(&text).map_err(serde::de::Error::custom);
    (!text.is_empty()).then(parse).transpose()
}

pub(super) fn optional_time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Time>, D::Error> {
    let text = String::deserialize(deserializer)?;
    (!text.is_empty()).then(|| text.parse().map_err(serde::de::Error::custom)).transpose()
}

/// A list, or one string with commas or in JSON, as flags and the environment give it.
pub(super) fn list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a list of strings")]
    enum List {
        Items(Vec<String>),
        Joined(String),
    }
    Ok(match List::deserialize(deserializer)? {
        List::Items(items) => items,
        // A broker's IPv6 address starts with a bracket too.
        List::Joined(text) if text.trim_start().starts_with('[') && !text.contains("]:") => {
            serde_json::from_str(&text).map_err(de::Error::custom)?
        }
        List::Joined(text) => text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(Into::into).collect(),
    })
}

pub(super) fn is_url(text: &str) -> bool {
    text.starts_with("http://") || text.starts_with("https://")
}

/// A list of hosts, each of which may be written as its address, with a port or with `*.` in front.
pub(super) fn hosts<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let host = |written: &String| {
        let address =
            written.trim().split_once("//").map_or(written.trim(), |(_, address)| address).trim_end_matches('/');
        let host = address.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(address, |it| it.0);
        let host = host.trim_start_matches('*').trim_matches('.');
        match !host.is_empty() && host.chars().all(|c| c.is_alphanumeric() || c == '.' || c == '-') {
            true => Ok(host.to_lowercase()),
            false => {
                Err(de::Error::custom(format!("{written:?} is no host: write it like forum.example, with no path")))
            }
        }
    };
    list(deserializer)?.iter().map(host).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(toml: &str) -> String {
        Settings::from_toml(toml).err().unwrap().to_string()
    }

    #[test]
    fn a_misspelt_or_misplaced_setting_gets_a_suggestion() {
        assert!(error("routing.treshold = 0.6").contains("did you mean `routing.threshold`"));
        assert!(error("daemon.brokers = 'a:1'").contains("did you mean `kafka.brokers`"));
    }

    #[test]
    fn a_wrong_value_names_its_setting() {
        assert!(error("routing.threshold = 60").contains("routing.threshold"));
        assert!(error("routing.max_age = 'soon'").contains("routing.max_age"));
    }

    #[test]
    fn properties_may_be_quoted_or_dotted() {
        let settings = Settings::from_toml("[kafka.properties]\n'linger.ms' = 5\nsasl.password = '007'").unwrap();
        assert_eq!(settings.kafka.properties["linger.ms"], "5");
        assert_eq!(settings.kafka.properties["sasl.password"], "007");
    }

    #[test]
    fn an_own_host_is_read_in_any_spelling_or_refused() {
        for written in ["['HTTPS://Qa.example/']", "['*.qa.example']", "'qa.example:8443'", r#"'[ "qa.example" ]'"#] {
            let settings = Settings::from_toml(&format!("signals.own_hosts = {written}")).unwrap();
            assert_eq!(settings.signals.own_hosts, ["qa.example"], "{written}");
        }
        for written in ["['qa.example/forum']", "'a.example b.example'", "['*']"] {
            assert!(error(&format!("signals.own_hosts = {written}")).contains("is no host"), "{written}");
        }
    }
}
