//! Finds what the daemon would refuse in a file of events, and the likely slips that it would pass over in silence.

use std::collections::{BTreeMap, HashSet};
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Map, Value};
use strum::VariantNames;

use crate::contract::{Change, Event, MAX_EVENT_BYTES, Time, schema};
use crate::intake::{BadLines, Decoded, Input, decode};

const MAX_WARNINGS: usize = 100;
/// More than a time zone written wrongly can explain.
const FAR_AHEAD: Duration = Duration::from_secs(24 * 60 * 60);

pub fn check(path: &Path, bad_lines: &BadLines) -> Result<()> {
    let mut input = Input::open(path, bad_lines)?;
    let schema = schema::of_input::<Event>().to_value();
    let (mut line, mut counts, mut warned) = (Vec::new(), BTreeMap::<&str, u64>::new(), HashSet::new());
    while input.read_line(&mut line, MAX_EVENT_BYTES)? {
        let (kind, warnings) = match decode(&line) {
            Ok(Decoded::Event(event)) => ((&event.change).into(), slips(&event, &fields(&line), &schema)),
            Ok(Decoded::UnknownType) => ("unknown type", vec![unknown_type(&fields(&line))]),
            Err(refusal) => {
                input.reporter.refuse(input.line, refusal);
                ("refused", Vec::new())
            }
        };
        *counts.entry(kind).or_default() += 1;
        for warning in warnings {
            if warned.len() < MAX_WARNINGS && warned.insert(warning.clone()) {
                input.reporter.remark(input.line, format_args!("warning: {warning}"));
            }
        }
    }
    ensure!(!counts.is_empty(), "{} holds no events", input.reporter.name);
    drop(input);
    let mut out = std::io::stdout().lock();
    Ok(counts.iter().try_for_each(|(kind, count)| writeln!(out, "{count:>8} {kind}"))?)
}

/// Empty for a record behind a binary prefix, which then gets no advice on spelling.
fn fields(line: &[u8]) -> Map<String, Value> {
    let mut fields: Map<_, _> = serde_json::from_slice(line).unwrap_or_default();
    match fields.remove("payload") {
        Some(Value::Object(payload)) if !fields.contains_key("type") => payload,
        _ => fields,
    }
}

fn unknown_type(fields: &Map<String, Value>) -> String {
    let kind = fields.get("type").unwrap_or(&Value::Null);
    format!("events of type {kind} are skipped; the types are {}", Change::VARIANTS.join(", "))
}

fn slips(event: &Event, fields: &Map<String, Value>, schema: &Value) -> Vec<String> {
    let kind: &str = (&event.change).into();
    let known = known_fields(kind, schema);
    let mut slips = Vec::new();
    for field in fields.keys().filter(|field| !known.contains(&field.as_str())) {
        let distance = |name: &&&str| strsim::damerau_levenshtein(&field.to_lowercase(), name);
        let near = |name: &&&str| !fields.contains_key(**name) && distance(name) <= name.len().div_ceil(4).min(2);
        let advice = known.iter().filter(near).min_by_key(distance).map(|name| format!("; did you mean \"{name}\"?"));
        slips.push(format!("{field:?} is ignored in {kind} events{}", advice.unwrap_or_default()));
    }
    if event.occurred_at.is_some_and(|at| at > Time::now() + FAR_AHEAD) {
        slips.push("occurred_at is in the future, so it outranks every real change until then".into());
    }
    slips
}

fn known_fields<'a>(kind: &str, schema: &'a Value) -> Vec<&'a str> {
    let variants = schema["oneOf"].as_array().into_iter().flatten();
    let variant = variants.filter(|variant| variant["properties"]["type"]["const"] == kind);
    let referred = |variant: &'a Value| schema.pointer(variant["allOf"][0]["$ref"].as_str()?.strip_prefix('#')?);
    let parts = variant.flat_map(|variant| [Some(variant), referred(variant)]).flatten().chain([schema]);
    parts.filter_map(|part| part["properties"].as_object()).flat_map(Map::keys).map(String::as_str).collect()
}
