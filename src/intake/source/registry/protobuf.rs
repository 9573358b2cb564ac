//! Protobuf, read by the schema that wrote it. A field that is not on the wire is absent, as in Protobuf's own JSON.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use prost_reflect::prost::encoding::decode_varint;
use prost_reflect::{
    DynamicMessage, FieldDescriptor, FileDescriptor, MapKey, MessageDescriptor, ReflectMessage, SerializeOptions,
    Value as Proto,
};
use protox::Compiler;
use protox::file::{ChainFileResolver, File, FileResolver, GoogleFileResolver};

use super::api::Import;
use crate::intake::value::Value;

/// The registry gives a schema no name, and this one can clash with no import.
const ROOT: &str = "(schema).proto";

/// Confluent's serialisers take these for granted, and register no reference to them. Only the wire's numbers matter.
const IMPLICIT_IMPORTS: [(&str, &str); 4] = [
    (
        "confluent/meta.proto",
        "syntax = 'proto3'; package confluent; import 'google/protobuf/descriptor.proto';
         message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
         extend google.protobuf.FileOptions { Meta file_meta = 1088; }
         extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
         extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
         extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
         extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }",
    ),
    (
        "confluent/type/decimal.proto",
        "syntax = 'proto3'; package confluent.type;
         message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }",
    ),
    (
        "google/type/date.proto",
        "syntax = 'proto3'; package google.type; message Date { int32 year = 1; int32 month = 2; int32 day = 3; }",
    ),
    (
        "google/type/timeofday.proto",
        "syntax = 'proto3'; package google.type;
         message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }",
    ),
];

pub struct Reader(FileDescriptor);

/// Schemas by their file names.
struct Files(HashMap<String, String>);

impl FileResolver for Files {
    /// A registry may give a schema as it was registered, which for some clients is a compiled file in base 64.
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let schema = self.0.get(name).ok_or_else(|| protox::Error::file_not_found(name))?;
        let Ok(compiled) = BASE64_STANDARD.decode(schema) else { return File::from_source(name, schema) };
        let file = File::decode_file_descriptor_proto(&compiled[..]).map_err(protox::Error::new)?;
        let mut descriptor = file.file_descriptor_proto().clone();
        descriptor.name = Some(name.into());
        Ok(descriptor.into())
    }
}

impl Reader {
    pub fn new(schema: String, imports: Vec<Import>) -> Result<Self> {
        let mut files = HashMap::from(IMPLICIT_IMPORTS.map(|(name, schema)| (name.to_owned(), schema.to_owned())));
        files.extend(imports.into_iter().map(|Import { name, schema }| (name, schema)));
        files.insert(ROOT.into(), schema);
        let mut resolver = ChainFileResolver::new();
        resolver.add(GoogleFileResolver::new());
        resolver.add(Files(files));
        let mut compiler = Compiler::with_file_resolver(resolver);
        let pool = compiler.open_file(ROOT).map_err(|error| anyhow::anyhow!("{error}"))?.descriptor_pool();
        pool.get_file_by_name(ROOT).map(Self).context("no schema")
    }

    pub fn read(&self, mut datum: &[u8]) -> Result<Value<'static>> {
        let kind = self.kind(&mut datum)?;
        object(&mut DynamicMessage::decode(kind, datum)?)
    }

    /// A datum starts with the path to its message in the file: a count and then each index, as zigzag varints. The
    /// count 0 stands for the first message.
    fn kind(&self, datum: &mut &[u8]) -> Result<MessageDescriptor> {
        let mut next = || match decode_varint(datum)? {
            zigzag if zigzag % 2 == 0 => Ok(usize::try_from(zigzag / 2)?),
            _ => bail!("a message index is below zero"),
        };
        let count = next()?;
        let mut kind = self.0.messages().nth(if count == 0 { 0 } else { next()? });
        for _ in 1..count {
            let index = next()?;
            kind = kind.and_then(|outer| outer.child_messages().nth(index));
        }
        kind.context("there is no message at its index")
    }
}

fn object(message: &mut DynamicMessage) -> Result<Value<'static>> {
    let member =
        |(field, value): (FieldDescriptor, Proto)| Ok((field.name().to_owned().into(), convert(value, &field)?));
    message.take_fields().map(member).collect::<Result<_>>().map(Value::Object)
}

fn convert(value: Proto, field: &FieldDescriptor) -> Result<Value<'static>> {
    Ok(match value {
        Proto::Bool(flag) => Value::Bool(flag),
        Proto::I32(number) => Value::Number(number.into()),
        Proto::I64(number) => Value::Number(number.into()),
        Proto::U32(number) => Value::Number(number.into()),
        Proto::U64(number) => Value::Number(number.into()),
        Proto::F32(number) => Value::from_float(number.into()),
        Proto::F64(number) => Value::from_float(number),
        Proto::String(text) => Value::Text(text.into()),
        Proto::Bytes(bytes) => Value::Text(BASE64_STANDARD.encode(bytes).into()),
        Proto::EnumNumber(number) => match field.kind().as_enum().and_then(|kind| kind.get_value(number)) {
            Some(symbol) => Value::Text(symbol.name().to_owned().into()),
            None => Value::Number(number.into()),
        },
        Proto::List(items) => Value::List(items.into_iter().map(|item| convert(item, field)).collect::<Result<_>>()?),
        Proto::Map(entries) => {
            let of_values = field.kind().as_message().context("a map has no entry")?.map_entry_value_field();
            // In one order, so that a record gives the same event each time.
            let mut entries = Vec::from_iter(entries);
            entries.sort_by(|(one, _), (other, _)| one.cmp(other));
            let member = |(key, value): (MapKey, Proto)| match key {
                MapKey::String(name) => Ok((name.into(), convert(value, &of_values)?)),
                number => Ok((Proto::from(number).to_string().into(), convert(value, &of_values)?)),
            };
            Value::Object(entries.into_iter().map(member).collect::<Result<_>>()?)
        }
        Proto::Message(mut message) => match message.descriptor().full_name().strip_prefix("google.protobuf.") {
            Some("Timestamp") => {
                let seconds = message.take_field_by_number(1).and_then(|seconds| seconds.as_i64()).unwrap_or(0);
                let nanos = message.take_field_by_number(2).and_then(|nanos| nanos.as_i32()).unwrap_or(0);
                Value::Number(seconds.saturating_mul(1000).saturating_add(i64::from(nanos) / 1_000_000).into())
            }
            // Wrappers, structs and the other well-known types have plain forms in JSON.
            Some(_) => {
                let options = SerializeOptions::new().stringify_64_bit_integers(false);
                Value::from_json(message.serialize_with_options(serde_json::value::Serializer, &options)?)?
            }
            None => object(&mut message)?,
        },
    })
}
