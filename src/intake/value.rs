//! A value as it was written, before its field says what it means. JSON is parsed into these once.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Serialize, Serializer};

/// Unlike serde_json's own, it borrows its text, and keeps a name that is given twice.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Value<'a> {
    #[default]
    Null,
    Bool(bool),
    Number(serde_json::Number),
    Text(Cow<'a, str>),
    /// A table's cell, which does not say whether it is text or a number.
    Cell(&'a str),
    List(Vec<Value<'a>>),
    #[serde(serialize_with = "as_map")]
    Object(Members<'a>),
}

const USUAL_MEMBERS: usize = 10;

pub type Members<'a> = Vec<(Cow<'a, str>, Value<'a>)>;

fn as_map<S: Serializer>(members: &Members, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(members.iter().map(|(name, value)| (name, value)))
}

#[derive(Debug, thiserror::Error)]
pub enum BadJson {
    #[error("nested 128 levels or more")]
    TooDeep,
    #[error("{0}")]
    Syntax(String),
}

impl<'a> Value<'a> {
    /// The member named `skipped` is passed over, which is much quicker, and reads as null.
    pub fn parse(json: &'a str, skipped: Option<&'static str>) -> Result<Self, BadJson> {
        let seed = Seed { skipped };
        seed.parse(json).or_else(|_| {
            let mended = mend_surrogates(json);
            seed.parse(&mended).map(Value::into_owned).map_err(|error| explain(&mended, &error))
        })
    }

    pub fn from_json(json: serde_json::Value) -> serde_json::Result<Self> {
        Seed::default().deserialize(json)
    }

    /// Null if JSON cannot hold it, since one column that nobody reads must not cost the row.
    pub fn from_float(number: f64) -> Self {
        serde_json::Number::from_f64(number).map_or(Self::Null, Self::Number)
    }

    /// What a string holds, if that is a JSON object or list. Outboxes and JSON columns send them like this.
    pub fn embedded(&self) -> Option<Result<Value<'static>, BadJson>> {
        let json = self.text().filter(|text| text.starts_with(['{', '[']))?;
        Some(Value::parse(json, None).map(Value::into_owned))
    }

    /// Without the space around it.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text.trim_ascii()),
            Self::Cell(text) => Some(text),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn into_owned(self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Bool(flag) => Value::Bool(flag),
            Self::Number(number) => Value::Number(number),
            Self::Text(text) => Value::Text(text.into_owned().into()),
            Self::Cell(text) => Value::Text(text.to_owned().into()),
            Self::List(items) => Value::List(items.into_iter().map(Value::into_owned).collect()),
            Self::Object(members) => Value::Object(
                members.into_iter().map(|(name, value)| (name.into_owned().into(), value.into_owned())).collect(),
            ),
        }
    }
}

/// Short enough for a message.
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(flag) => flag.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Text(_) | Self::Cell(_) => f.write_str(&quoted(self.text().unwrap_or_default())),
            Self::List(items) => write!(f, "a list of {}", items.len()),
            Self::Object(_) => f.write_str("an object"),
        }
    }
}

pub fn quoted(text: &str) -> String {
    const MAX_BYTES: usize = 64;
    let start = &text[..text.floor_char_boundary(MAX_BYTES)];
    format!("{start:?}{}", if start.len() < text.len() { "…" } else { "" })
}

/// Where a byte is, as an editor counts.
pub fn position(text: &str, offset: usize) -> String {
    let before = &text[..text.floor_char_boundary(offset)];
    let column = 1 + before.chars().rev().take_while(|&c| c != '\n').count();
    match before.matches('\n').count() {
        0 => format!("column {column}"),
        breaks => format!("line {} column {column}", breaks + 1),
    }
}

/// Adds the field in which the JSON breaks. Tracking the path is slow, so only a failure pays for it.
fn explain(json: &str, error: &serde_json::Error) -> BadJson {
    let message = error.to_string();
    if message.starts_with("recursion limit") {
        return BadJson::TooDeep;
    }
    let line_start: usize = json.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    let offset = json.floor_char_boundary(line_start + error.column().saturating_sub(1));
    let cause = match ["NaN", "Infinity", "None", "undefined"].iter().find(|word| json[offset..].starts_with(**word)) {
        Some(word) => &format!("JSON has no {word}, so write null"),
        None => message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause),
    };
    let again = serde_path_to_error::deserialize::<_, serde_json::Value>(&mut serde_json::Deserializer::from_str(json));
    let path = again.err().map(|error| error.path().to_string()).filter(|path| !path.ends_with(['.', '?']));
    let field = path.map(|path| format!(", in {}", quoted(&path))).unwrap_or_default();
    BadJson::Syntax(format!("{cause} at {}{field}", position(json, offset)))
}

/// Puts U+FFFD for each half of a surrogate pair that stands alone, as when UTF-16 text was cut within an emoji.
fn mend_surrogates(json: &str) -> String {
    const ESCAPE_BYTES: usize = r"\ud83d".len();
    let unit = |at: usize| u16::from_str_radix(json.get(at..at + ESCAPE_BYTES)?.strip_prefix(r"\u")?, 16).ok();
    let (mut mended, mut next) = (json.to_owned(), 0);
    for at in memchr::memchr_iter(b'\\', json.as_bytes()) {
        if at < next {
            continue;
        }
        next = at + r"\\".len();
        match (unit(at), unit(at + ESCAPE_BYTES)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => next = at + 2 * ESCAPE_BYTES,
            (Some(0xd800..0xe000), _) => mended.replace_range(at..at + ESCAPE_BYTES, r"\ufffd"),
            _ => {}
        }
    }
    mended
}

#[derive(Clone, Copy, Default)]
pub struct Seed {
    pub skipped: Option<&'static str>,
}

impl Seed {
    fn parse(self, json: &str) -> serde_json::Result<Value<'_>> {
        let mut parser = serde_json::Deserializer::from_str(json);
        let value = self.deserialize(&mut parser)?;
        parser.end().map(|()| value)
    }
}

impl<'de> DeserializeSeed<'de> for Seed {
    type Value = Value<'de>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value<'de>, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Seed {
    type Value = Value<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value<'de>, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value<'de>, E> {
        Ok(Value::Bool(flag))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value<'de>, E> {
        Ok(Value::Number(number.into()))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value<'de>, E> {
        Ok(Value::Number(number.into()))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Value<'de>, E> {
        serde_json::Number::from_f64(number).map(Value::Number).ok_or_else(|| E::custom("not a finite number"))
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Value<'de>, E> {
        Ok(Value::Text(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value<'de>, E> {
        Ok(Value::Text(text.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value<'de>, A::Error> {
        std::iter::from_fn(|| list.next_element_seed(Self::default()).transpose())
            .collect::<Result<_, _>>()
            .map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Value<'de>, A::Error> {
        // Growing the list of a usual event twice would cost as much as filling it.
        let mut members = Members::with_capacity(if self.skipped.is_some() { USUAL_MEMBERS } else { 0 });
        while let Some(Value::Text(name)) = object.next_key_seed(Self::default())? {
            let value = match self.skipped == Some(&name) {
                true => object.next_value::<IgnoredAny>().map(|_| Value::Null)?,
                false => object.next_value_seed(Self::default())?,
            };
            members.push((name, value));
        }
        Ok(Value::Object(members))
    }
}
