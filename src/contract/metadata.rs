use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

/// Room for a URL, an author and the like. Every route and review record repeats it.
pub const MAX_METADATA_BYTES: usize = 4096;

/// A platform's own JSON object, which askroute hands on and never reads. It is kept as compact text.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Metadata(String);

#[derive(Debug, thiserror::Error)]
#[error("{0} bytes, and the limit is {MAX_METADATA_BYTES}")]
pub struct MetadataTooLarge(usize);

impl Metadata {
    pub fn new(object: Map<String, Value>) -> Result<Self, MetadataTooLarge> {
        let json = if object.is_empty() { String::new() } else { Value::Object(object).to_string() };
        if json.len() <= MAX_METADATA_BYTES { Ok(Self(json)) } else { Err(MetadataTooLarge(json.len())) }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Serialize for Metadata {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !serializer.is_human_readable() {
            return self.0.serialize(serializer);
        }
        let json = if self.is_empty() { "{}" } else { &self.0 };
        serde_json::from_str::<&RawValue>(json).map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Metadata {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match deserializer.is_human_readable() {
            true => Self::new(Map::deserialize(deserializer)?).map_err(de::Error::custom),
            false => String::deserialize(deserializer).map(Self),
        }
    }
}

impl JsonSchema for Metadata {
    fn schema_name() -> Cow<'static, str> {
        "Metadata".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "object", "description": format!("At most {MAX_METADATA_BYTES} bytes as compact JSON.") })
    }
}
