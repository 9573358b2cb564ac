//! Input topics that hold something other than our events as JSON.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::load::is_url;
use super::{Secret, Settings, TopicSettings};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SourceSettings {
    pub topic: String,
    pub mapping: Option<PathBuf>,
    #[serde(default)]
    pub registry: bool,
    #[serde(default)]
    pub tombstones_delete: bool,
}

#[derive(Clone, Deserialize)]
pub struct RegistrySettings {
    pub url: String,
    pub username: String,
    pub password: Secret,
    pub token: Secret,
}

impl TopicSettings {
    /// A name that starts with a dot follows the prefix.
    pub fn full_name(&self, name: &str) -> String {
        if name.starts_with('.') { format!("{}{name}", self.prefix) } else { name.into() }
    }
}

impl Settings {
    /// Makes every source an input.
    pub(super) fn subscribe_to_sources(&mut self) -> Result<()> {
        let (topics, url) = (&mut self.topics, &self.registry.url);
        for (index, source) in topics.sources.iter().enumerate() {
            let name = topics.full_name(&source.topic);
            let is_same = |other: &String| topics.full_name(other) == name;
            ensure!(!topics.sources[..index].iter().any(|it| is_same(&it.topic)), "topics.sources has {name} twice");
            ensure!(
                source.mapping.is_none() || !topics.inputs.first().is_some_and(is_same),
                "{name} cannot have a mapping: askroute itself writes events to the first of topics.inputs"
            );
            ensure!(
                !source.registry || is_url(url),
                "{name} needs a registry.url that starts with http:// or https://"
            );
            if !topics.inputs.iter().any(is_same) {
                topics.inputs.push(name);
            }
        }
        Ok(())
    }
}
