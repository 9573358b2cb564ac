use std::borrow::Cow;
use std::fmt;

use compact_str::{CompactString, ToCompactString};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, Deserializer, Visitor};
use serde::{Deserialize, Serialize};

const MAX_BYTES: usize = 512;

/// Opens the key of a thread that has a community, and so no id may start with it.
const KEY_MARK: char = '\0';

/// The id of a question or an answer. In JSON, `7` and `"7"` are the same id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Id(CompactString);

#[derive(Debug, thiserror::Error)]
#[error("an id has 1 to {MAX_BYTES} bytes, and does not start with a null character")]
pub struct BadId;

impl Id {
    pub fn new(id: impl Into<CompactString>) -> Result<Self, BadId> {
        let id = id.into();
        if (1..=MAX_BYTES).contains(&id.len()) && !id.starts_with(KEY_MARK) { Ok(Self(id)) } else { Err(BadId) }
    }

    /// What a thread is stored under: its question's id, behind any community and that name's length.
    pub fn of_thread(community: Option<&Self>, question: &Self) -> Self {
        let Some(Self(name)) = community else { return question.clone() };
        Self(compact_str::format_compact!("{KEY_MARK}{}:{name}{question}", name.len()))
    }

    /// An id or a thread's key that askroute itself wrote.
    pub fn stored(key: &str) -> Result<Self, BadId> {
        if key.is_empty() { Err(BadId) } else { Ok(Self(key.into())) }
    }

    /// The community and the question's id in a thread's key.
    pub fn split(&self) -> (Option<Self>, Self) {
        self.parts().map_or_else(|| (None, self.clone()), |(name, id)| (Some(Self(name.into())), Self(id.into())))
    }

    /// The community in a thread's key.
    pub fn community(&self) -> CommunityKey {
        self.parts().map_or(CommunityKey::UNNAMED, |(name, _)| CommunityKey::named(name))
    }

    fn parts(&self) -> Option<(&str, &str)> {
        let (length, rest) = self.0.strip_prefix(KEY_MARK)?.split_once(':')?;
        rest.split_at_checked(length.parse().ok()?)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The partition that Kafka's Java client picks for this id as a key.
    pub fn partition(&self, partitions: u32) -> u32 {
        (murmur2::murmur2(self.0.as_bytes(), murmur2::KAFKA_SEED) & 0x7fff_ffff) % partitions
    }
}

/// A hash of a community's name, under which its settings and all that it has learned are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CommunityKey(u64);

impl CommunityKey {
    /// Stands for all threads that name no community.
    pub const UNNAMED: Self = Self(0);

    pub fn of(name: Option<&Id>) -> Self {
        name.map_or(Self::UNNAMED, |name| Self::named(name.as_str()))
    }

    fn named(name: &str) -> Self {
        Self(murmur2::murmur64a(name.as_bytes(), 0))
    }
}

impl From<u64> for Id {
    fn from(number: u64) -> Self {
        Self(number.to_compact_string())
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            deserializer.deserialize_any(IdVisitor)
        } else {
            Self::stored(&CompactString::deserialize(deserializer)?).map_err(de::Error::custom)
        }
    }
}

struct IdVisitor;

impl Visitor<'_> for IdVisitor {
    type Value = Id;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an id, as a string or an integer")
    }

    fn visit_str<E: de::Error>(self, id: &str) -> Result<Id, E> {
        Id::new(id).map_err(E::custom)
    }

    fn visit_u64<E>(self, id: u64) -> Result<Id, E> {
        Ok(id.into())
    }

    fn visit_i64<E>(self, id: i64) -> Result<Id, E> {
        Ok(Id(id.to_compact_string()))
    }
}

impl JsonSchema for Id {
    fn schema_name() -> Cow<'static, str> {
        "Id".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "integer"], "minLength": 1, "maxLength": MAX_BYTES })
    }
}
