//! One rule for spelling: what has one plain meaning is read, and the rest is refused with the cause.

use std::mem::take;

use super::value::Value;
use crate::contract::{
    BodyFormat, Embedding, Id, Judgement, LabelOrigin, MAX_SOURCE_BYTES, MAX_SOURCES, MAX_TAG_BYTES, MAX_TAGS,
    Metadata, Orientation,
};

/// What Debezium sends in place of a long value that an update left as it was.
const UNCHANGED: &str = "__debezium_unavailable_value";

/// Avro's JSON names the type of a value that may be null, and MongoDB's names those that JSON lacks.
const TYPE_NAMES: [&str; 10] =
    ["string", "long", "int", "double", "float", "boolean", "array", "$oid", "$date", "$numberLong"];

/// How data frames and spreadsheets write a gap in a column that holds no text.
const GAPS: [&str; 6] = ["NA", "N/A", "#N/A", "NaN", "NaT", "None"];

/// What programs print for a variable that was never set. As an id it would join unrelated posts.
const UNSET: [&str; 7] = ["", "null", "undefined", "None", "NaN", "<nil>", UNCHANGED];

/// From here on a float no longer holds every integer.
const MAX_EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("{0}")]
    Unreadable(&'static str),
    #[error("{0}")]
    TooLarge(String),
}

pub type Reading<T> = Result<Option<T>, Problem>;

/// A type that a field can have.
pub trait Read: Sized {
    /// Whether a value that was left out may stay as it was. Not so an id: without it, an event means another thing.
    const MAY_BE_UNCHANGED: bool = true;

    /// Nothing if it stands for no value. A value that is refused stays as it is, for the message.
    fn read(value: &mut Value) -> Reading<Self>;

    fn read_spelled(value: &mut Value) -> Reading<Self> {
        let is_unchanged = match value {
            Value::List(items) => matches!(&items[..], [only] if only.text() == Some(UNCHANGED)),
            Value::Object(members) => matches!(&members[..], [(name, _)] if name == UNCHANGED),
            _ => value.text() == Some(UNCHANGED),
        };
        if is_unchanged && Self::MAY_BE_UNCHANGED {
            return Ok(None);
        }
        Self::read(value).or_else(|problem| match value {
            Value::Object(members) if members.len() == 1 && TYPE_NAMES.contains(&&*members[0].0) => {
                Self::read_spelled(&mut members[0].1)
            }
            Value::Cell(cell) if Self::MAY_BE_UNCHANGED && GAPS.iter().any(|gap| gap.eq_ignore_ascii_case(cell)) => {
                Ok(None)
            }
            _ => Err(problem),
        })
    }
}

fn expected<T>(found: Option<T>, value: &Value, expected: &'static str) -> Reading<T> {
    if found.is_some() || value.text() == Some("") { Ok(found) } else { Err(Problem::Unreadable(expected)) }
}

pub fn number(value: &Value) -> Option<f64> {
    match value {
        Value::Number(number) => number.as_f64(),
        _ => value.text()?.parse().ok().filter(|number: &f64| number.is_finite()),
    }
}

/// One of a few words, in any case.
fn word<T: Copy>(value: &Value, words: &[(&str, T)]) -> Option<T> {
    let written = value.text()?;
    words.iter().find(|(word, _)| word.eq_ignore_ascii_case(written)).map(|&(_, meaning)| meaning)
}

impl Read for String {
    fn read(value: &mut Value) -> Reading<Self> {
        match value {
            Value::Text(text) => Ok(Some(take(text).into_owned())),
            Value::Cell(cell) => Ok(Some((*cell).to_owned())),
            _ => Err(Problem::Unreadable("expected text")),
        }
    }
}

/// Text that some platforms give as a number, such as a category.
pub struct Name(pub String);

impl Read for Name {
    fn read(value: &mut Value) -> Reading<Self> {
        match value {
            Value::Number(_) => Ok(i64::read(value)?.map(|number| Self(number.to_string()))),
            _ => Ok(String::read(value)?.map(Self)),
        }
    }
}

/// Data frames write 3 as `3.0` when the column has gaps, and some exports quote every value.
impl Read for i64 {
    fn read(value: &mut Value) -> Reading<Self> {
        let whole = number(value).filter(|number| number.fract() == 0.0);
        expected(whole.map(|number| number as i64), value, "expected a whole number")
    }
}

impl Read for u64 {
    fn read(value: &mut Value) -> Reading<Self> {
        expected(i64::read(value)?.and_then(|number| number.try_into().ok()), value, "expected a count from 0")
    }
}

impl Read for u32 {
    fn read(value: &mut Value) -> Reading<Self> {
        expected(i64::read(value)?.and_then(|number| number.try_into().ok()), value, "expected a count from 0")
    }
}

pub struct Probability(pub f64);

impl Read for Probability {
    fn read(value: &mut Value) -> Reading<Self> {
        // Below 1 a comma can only be a decimal one.
        let number = number(value).or_else(|| value.text()?.replace(',', ".").parse().ok());
        let probability = number.filter(|number| (0.0..=1.0).contains(number));
        expected(probability.map(Self), value, "a probability is a number between 0 and 1")
    }
}

impl Read for bool {
    fn read(value: &mut Value) -> Reading<Self> {
        let words = [("true", true), ("t", true), ("yes", true), ("y", true)];
        let words = [words, [("false", false), ("f", false), ("no", false), ("n", false)]];
        let flag = match (&*value, number(value)) {
            (&Value::Bool(flag), _) => Some(flag),
            (_, Some(number @ (0.0 | 1.0))) => Some(number == 1.0),
            _ => word(value, words.as_flattened()),
        };
        expected(flag, value, "expected true or false")
    }
}

impl Read for BodyFormat {
    fn read(value: &mut Value) -> Reading<Self> {
        let words = [
            ("html", Self::Html),
            ("markdown", Self::Markdown),
            ("plain", Self::Plain),
            ("", Self::Plain),
            ("text", Self::Plain),
            ("md", Self::Markdown),
            ("text/plain", Self::Plain),
            ("text/html", Self::Html),
            ("text/markdown", Self::Markdown),
        ];
        expected(word(value, &words), value, "expected plain, html or markdown")
    }
}

impl Read for Judgement {
    fn read(value: &mut Value) -> Reading<Self> {
        let words = [("subjective", Self::Subjective), ("objective", Self::Objective), ("none", Self::None)];
        expected(word(value, &words), value, "expected subjective, objective or none")
    }
}

impl Read for LabelOrigin {
    fn read(value: &mut Value) -> Reading<Self> {
        let words = [
            ("moderator", Self::Moderator),
            ("picked", Self::Picked),
            ("audit", Self::Audit),
            ("teacher", Self::Teacher),
            ("teacher_audit", Self::TeacherAudit),
        ];
        expected(word(value, &words), value, "expected moderator, picked, audit, teacher or teacher_audit")
    }
}

impl Read for Orientation {
    fn read(value: &mut Value) -> Reading<Self> {
        Ok(Judgement::read(value)?.and_then(Judgement::orientation))
    }
}

impl Read for Id {
    const MAY_BE_UNCHANGED: bool = false;

    fn read(value: &mut Value) -> Reading<Self> {
        const ROUNDED: Problem = Problem::Unreadable("this id has lost digits to rounding: send or save ids as text");
        let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let id = match &*value {
            Value::Number(number) => match (number.as_u64(), number.as_f64().filter(|_| number.is_f64())) {
                (Some(id), _) => return Ok(Some(id.into())),
                (None, None) => Id::new(number.to_string()),
                (None, Some(float)) if float.abs() >= MAX_EXACT => return Err(ROUNDED),
                (None, Some(float)) if float.fract() == 0.0 => Id::new((float as i64).to_string()),
                _ => return Err(Problem::Unreadable("an id is a string or an integer")),
            },
            _ if value.text().is_some_and(|text| UNSET.contains(&text)) => {
                return Err(Problem::Unreadable("that is no id"));
            }
            Value::Text(id) => Id::new(&**id),
            Value::Cell(cell) => match cell.split_once(['.', ',']).filter(|(whole, _)| is_digits(whole)) {
                Some((whole, "0" | "00")) => Id::new(whole),
                Some((_, rest)) if rest.contains("E+") || rest.contains("e+") => return Err(ROUNDED),
                _ => Id::new(*cell),
            },
            _ => return Err(Problem::Unreadable("an id is a string or an integer")),
        };
        id.map(Some).map_err(|_| Problem::Unreadable("an id has 1 to 512 bytes"))
    }
}

/// A field that is not text, and that `""` clears all the same.
impl<T: Read> Read for Option<T> {
    fn read(value: &mut Value) -> Reading<Self> {
        if value.text() == Some("") { Ok(Some(None)) } else { Ok(T::read(value)?.map(Some)) }
    }
}

impl Read for Metadata {
    fn read(value: &mut Value) -> Reading<Self> {
        let embedded = value.embedded().and_then(Result::ok);
        match serde_json::to_value(embedded.as_ref().unwrap_or(value)) {
            Ok(serde_json::Value::Object(object)) => {
                Self::new(object).map(Some).map_err(|error| Problem::TooLarge(error.to_string()))
            }
            _ if value.text() == Some("") => Ok(Some(Self::default())),
            _ => Err(Problem::Unreadable("expected a JSON object")),
        }
    }
}

impl Read for Embedding {
    fn read(value: &mut Value) -> Reading<Self> {
        expected(value.text().and_then(|text| text.parse().ok()), value, "expected one that askroute's encoder wrote")
    }
}

pub struct Tags(pub Vec<String>);

impl Read for Tags {
    fn read(value: &mut Value) -> Reading<Self> {
        Ok(Some(Self(list(value, &[',', ';', '|', '<', '>'], MAX_TAGS, MAX_TAG_BYTES)?)))
    }
}

pub struct Sources(pub Vec<String>);

impl Read for Sources {
    fn read(value: &mut Value) -> Reading<Self> {
        Ok(Some(Self(list(value, &[',', ' ', '\n'], MAX_SOURCES, MAX_SOURCE_BYTES)?)))
    }
}

fn list(value: &mut Value, separators: &[char], max_items: usize, max_bytes: usize) -> Result<Vec<String>, Problem> {
    if let Some(Ok(list @ Value::List(_))) = value.embedded() {
        *value = list;
    }
    let items = match value {
        Value::List(items) => {
            let names = items.iter_mut().filter(|item| !item.is_null()).take(max_items + 1).map(Name::read);
            let names: Result<Vec<_>, _> =
                names.map(|name| name.map(|name| name.map(|name| name.0))).filter_map(Result::transpose).collect();
            names.map_err(|_| Problem::Unreadable("expected a list of strings"))?
        }
        _ => {
            let joined = value.text().ok_or(Problem::Unreadable("expected a list of strings"))?;
            split(joined, separators).take(max_items + 1).map(String::from).collect()
        }
    };
    if items.len() > max_items || items.iter().any(|item: &String| item.len() > max_bytes) {
        return Err(Problem::TooLarge(format!("the limit is {max_items} items of {max_bytes} bytes each")));
    }
    Ok(items)
}

/// The items of a list in one string: `a, b`, `<a><b>`, Python's `['a', 'b']` or PostgreSQL's `{a,"b, c"}`.
fn split<'a>(joined: &'a str, separators: &[char]) -> impl Iterator<Item = &'a str> {
    let bracketed = |open, close| joined.strip_prefix(open)?.strip_suffix(close);
    let mut rest = bracketed('{', '}').or_else(|| bracketed('[', ']')).unwrap_or(joined);
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || separators.contains(&c));
        let quoted = |quote| rest.strip_prefix(quote)?.split_once(quote);
        let item;
        (item, rest) =
            quoted('"').or_else(|| quoted('\'')).or_else(|| rest.split_once(separators)).unwrap_or((rest, ""));
        (!item.is_empty() || !rest.is_empty()).then_some(item.trim())
    })
    .filter(|item| !item.is_empty())
}
