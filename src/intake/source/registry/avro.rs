//! Avro, read by the schema that wrote it.

use anyhow::{Context, Result, ensure};
use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value as Avro;

use super::api::Import;
use crate::contract::MAX_EVENT_BYTES;
use crate::intake::value::Value;

/// A few bytes can claim a list of any length. A real record takes a few times its size in memory.
const MAX_DECODED_BYTES: usize = 64 * MAX_EVENT_BYTES;

pub type Reader = GenericDatumReader<'static>;

pub fn reader(schema: &str, imports: &[Import]) -> Result<Box<Reader>> {
    apache_avro::util::max_allocation_bytes(MAX_DECODED_BYTES);
    let (schema, mut all) = Schema::parse_str_with_list(schema, imports.iter().map(|import| &import.schema))?;
    all.push(schema);
    let all = &*all.leak();
    let schema = all.last().context("no schema")?;
    Ok(Box::new(GenericDatumReader::builder(schema).writer_schemata(all.iter().collect())?.build()?))
}

pub fn read(reader: &Reader, mut datum: &[u8]) -> Result<Value<'static>> {
    let record = reader.read_value(&mut datum)?;
    ensure!(datum.is_empty(), "{} bytes are left over", datum.len());
    convert(record)
}

fn convert(value: Avro) -> Result<Value<'static>> {
    Ok(match value {
        Avro::Null => Value::Null,
        Avro::Union(_, value) => convert(*value)?,
        Avro::Record(fields) => {
            let mut members = Vec::with_capacity(fields.len());
            for (name, value) in fields {
                members.push((name.into(), convert(value)?));
            }
            Value::Object(members)
        }
        Avro::Array(items) => Value::List(items.into_iter().map(convert).collect::<Result<_>>()?),
        Avro::String(text) => Value::Text(text.into()),
        Avro::Long(number) | Avro::TimestampMillis(number) => Value::Number(number.into()),
        Avro::Double(number) => Value::from_float(number),
        Avro::Float(number) => Value::from_float(number.into()),
        other => Value::from_json(other.try_into()?)?,
    })
}
