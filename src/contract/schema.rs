//! JSON Schemas of the records, made from their types.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};

/// Draft 7 is the one that AsyncAPI and schema registries read.
fn settings() -> SchemaSettings {
    SchemaSettings::draft07()
}

/// What a platform may send.
pub fn of_input<T: JsonSchema>() -> Schema {
    settings().for_deserialize().into_generator().into_root_schema_for::<T>()
}

/// What a reader can rely on.
pub fn of_output<T: JsonSchema>() -> Schema {
    settings().for_serialize().into_generator().into_root_schema_for::<T>()
}
