//! Routing rules: the categories, tags and phrases that decide a route before any model is asked.

use serde::Deserialize;

use super::Phrases;
use super::load::list;

/// What sends a question to one route.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rule {
    #[serde(deserialize_with = "list")]
    categories: Vec<String>,
    #[serde(deserialize_with = "list")]
    tags: Vec<String>,
    phrases: Option<Phrases>,
}

impl Rule {
    /// A category matches as a whole, or by any level of one such as `Help > Billing`.
    pub fn matches(&self, category: &str, tags: &[String], texts: [&str; 2]) -> bool {
        let lists = |names: &[String], name: &str| {
            names.iter().any(|listed| listed.trim().to_lowercase() == name.trim().to_lowercase())
        };
        (!self.categories.is_empty() && category.split('>').chain([category]).any(|name| lists(&self.categories, name)))
            || (!self.tags.is_empty() && tags.iter().any(|tag| lists(&self.tags, tag)))
            || self.phrases.as_ref().is_some_and(|phrases| phrases.occur_in(texts))
    }
}
