//! A whole thread, as files and HTTP requests give it.

use std::borrow::Cow;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::de::{self, Deserializer, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::contract::{BodyFormat, Id, Orientation};
use crate::text::Plain;

/// A question with its answers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, bound(deserialize = "Answers: Deserialize<'de> + Default"))]
pub struct Thread<Answers: Default = Vec<Answer>> {
    /// In a file, the line number stands in for a missing id.
    pub id: Option<Id>,
    #[serde(deserialize_with = "nullable")]
    pub title: String,
    #[serde(deserialize_with = "nullable")]
    pub body: String,
    /// Applies to the answers too.
    #[serde(deserialize_with = "body_format")]
    pub body_format: BodyFormat,
    #[serde(deserialize_with = "nullable")]
    pub category: String,
    #[serde(deserialize_with = "nullable")]
    pub tags: Vec<String>,
    #[serde(deserialize_with = "nullable")]
    pub poll: bool,
    pub created_at: Option<WrittenTime>,
    #[serde(deserialize_with = "label")]
    pub label: Option<Orientation>,
    #[serde(deserialize_with = "nullable")]
    pub answers: Answers,
}

/// A thread whose answers were skipped, which is much quicker.
pub type Question = Thread<IgnoredAny>;

/// A time as the file has it. Only `import` needs its meaning, so an odd spelling stops nothing else.
pub type WrittenTime = serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Answer {
    pub id: Option<Id>,
    #[serde(deserialize_with = "nullable")]
    pub body: String,
    /// Its likes.
    #[serde(deserialize_with = "crate::json::whole_number")]
    pub score: Option<i64>,
    #[serde(deserialize_with = "nullable")]
    pub accepted: bool,
    pub created_at: Option<WrittenTime>,
}

impl<Answers: Default> Thread<Answers> {
    pub fn plain_title(&self) -> Cow<'_, str> {
        Plain::title(&self.title, self.body_format)
    }

    pub fn plain_body(&self) -> Plain<'_> {
        Plain::new(&self.body, self.body_format)
    }
}

fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

fn label<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Orientation>, D::Error> {
    word(deserializer, "subjective or objective")
}

fn body_format<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BodyFormat, D::Error> {
    Ok(word(deserializer, "plain, html or markdown")?.unwrap_or_default())
}

/// One of a few words, in any case, or nothing.
fn word<'de, D: Deserializer<'de>, T: FromStr>(deserializer: D, expected: &str) -> Result<Option<T>, D::Error> {
    match nullable::<D, compact_str::CompactString>(deserializer)?.trim() {
        "" => Ok(None),
        word => word.parse().map(Some).map_err(|_| de::Error::invalid_value(de::Unexpected::Str(word), &expected)),
    }
}
