//! The named values of an object or a row. Each is taken once, so that what is left over can be reported.

use std::borrow::Cow;
use std::fmt;

use super::names;
use super::spelling::{Problem, Read};
use super::value::{Members, Value, position, quoted};
use super::warning::Warning;

/// About as many names as any record is asked for, which saves growing their list.
const MOST_NAMES: usize = 12;

pub struct Fields<'a> {
    left: Members<'a>,
    /// Those of its wrappers, or of an object that it wraps. They count only where its own say nothing.
    fallback: Members<'a>,
    /// The names that were asked for in vain.
    absent: Vec<&'static str>,
}

/// A field that is missing, or whose value has no plain meaning.
#[derive(Debug)]
pub struct Misread {
    /// Such as `likes is "many"`.
    subject: String,
    problem: Option<Problem>,
    /// The address of the end of the field's name, which tells its place if the name was borrowed from the source.
    name_end: Option<usize>,
}

impl<'a> Fields<'a> {
    pub(super) fn new(members: Members<'a>) -> Self {
        Self { left: members, fallback: Vec::new(), absent: Vec::with_capacity(MOST_NAMES) }
    }

    /// Nothing if the field is absent or null, or stands for no value.
    #[inline]
    pub fn take<T: Read>(&mut self, name: &'static str) -> Result<Option<T>, Misread> {
        // Most fields are absent, and where the name is a constant that takes a few instructions to find.
        let has = |members: &Members| members.iter().any(|(written, _)| names::same(written, name));
        if !has(&self.left) && !has(&self.fallback) {
            self.absent.push(name);
            return Ok(None);
        }
        self.read(name)
    }

    fn read<T: Read>(&mut self, name: &'static str) -> Result<Option<T>, Misread> {
        let Some((written, mut value)) = self.remove(name)? else { return Ok(None) };
        T::read_spelled(&mut value).map_err(|problem| Misread {
            subject: format!("{written} is {value}"),
            problem: Some(problem),
            name_end: Some(written.as_ptr().addr() + written.len()),
        })
    }

    pub fn require<T: Read>(&mut self, name: &'static str) -> Result<T, Misread> {
        self.take(name)?.ok_or_else(|| self.missing(format!("missing field `{name}`"), &[name]))
    }

    /// Drops a field that is known, and of no use here.
    pub fn ignore(&mut self, name: &str) {
        self.left.retain(|(written, _)| !names::same(written, name));
    }

    /// Says that none of `wanted` was given, and which field may have been meant for one.
    pub fn missing(&self, mut subject: String, wanted: &[&'static str]) -> Misread {
        const MAX_NAMED: usize = 5;
        let unread = || self.unread().map(|(written, _)| written);
        if let Some((written, name)) = unread().find_map(|written| Some((written, names::likely(written, wanted)?))) {
            subject += &format!("; should {} be \"{name}\"?", quoted(written));
        } else if wanted.len() > 1 && unread().next().is_some() {
            subject += &format!("; it has {}", Vec::from_iter(unread().take(MAX_NAMED).map(quoted)).join(", "));
        }
        Misread::new(subject)
    }

    /// `within` names what the fields belong to, such as `question events`.
    pub fn warn_of_unread(&self, within: &'static str, warn: &mut dyn FnMut(Warning)) {
        // A wrapper has a type of its own, which nobody expects to be read.
        self.unread()
            .filter(|&(name, _)| name != "type" || self.peek(name).is_some())
            .for_each(|(name, _)| warn(Warning::Unread { name, within, absent: &self.absent }));
    }

    pub(super) fn unread(&self) -> impl Iterator<Item = (&str, &Value<'a>)> {
        self.left.iter().chain(&self.fallback).map(|(name, value)| (&**name, value))
    }

    /// Looks at a field of its own without taking it.
    pub(super) fn peek(&self, name: &str) -> Option<&Value<'a>> {
        self.left.iter().find(|(written, _)| names::same(written, name)).map(|(_, value)| value)
    }

    /// Adds fields that count only where these say nothing.
    pub(super) fn fall_back_on(&mut self, other: Self) {
        self.fallback.extend(other.left.into_iter().chain(other.fallback));
    }

    pub(super) fn rename(&mut self, from: &str, to: &'static str) {
        self.left.iter_mut().filter(|(written, _)| written == from).for_each(|(written, _)| *written = to.into());
    }

    pub(super) fn remove(&mut self, name: &'static str) -> Result<Option<(Cow<'a, str>, Value<'a>)>, Misread> {
        let found = match remove(&mut self.left, name)? {
            None => remove(&mut self.fallback, name)?,
            Some(own) => {
                self.fallback.retain(|(written, value)| !(names::same(written, name) && *value == own.1));
                Some(own)
            }
        };
        self.absent.extend(found.is_none().then_some(name));
        Ok(found)
    }
}

/// The name's exact spelling outranks the others, which stay unread if they differ. Null is as good as absent.
fn remove<'a>(members: &mut Members<'a>, name: &str) -> Result<Option<(Cow<'a, str>, Value<'a>)>, Misread> {
    let Some(start) = members.iter().position(|(written, _)| names::same(written, name)) else { return Ok(None) };
    let mut matches =
        members.extract_if(start.., |(written, _)| names::same(written, name)).filter(|(_, it)| !it.is_null());
    let Some(first) = matches.next() else { return Ok(None) };
    let mut others = Vec::from_iter(matches.filter(|(_, value)| *value != first.1));
    if others.is_empty() {
        return Ok(Some(first));
    }
    others.push(first);
    let exact = Vec::from_iter(others.extract_if(.., |(written, _)| written == name));
    let [only] =
        exact.try_into().map_err(|_| Misread::new(format!("`{name}` is given twice, with different values")))?;
    members.append(&mut others);
    Ok(Some(only))
}

impl Misread {
    pub(super) fn new(message: impl Into<String>) -> Self {
        Self { subject: message.into(), problem: None, name_end: None }
    }

    pub(super) fn is_too_large(&self) -> bool {
        matches!(self.problem, Some(Problem::TooLarge(_)))
    }

    /// Puts the path to the object that holds the field in front.
    pub(super) fn within(self, path: impl fmt::Display) -> Self {
        Self { subject: format!("{path}: {}", self.subject), ..self }
    }

    /// Adds where the value starts in the JSON that the fields were parsed from.
    pub(super) fn locate(mut self, json: &str) -> Self {
        let offset = self.name_end.take().and_then(|address| address.checked_sub(json.as_ptr().addr()));
        if let Some(rest) = offset.and_then(|offset| json.get(offset..)?.strip_prefix('"')) {
            let value = rest.trim_ascii_start().trim_start_matches(':').trim_ascii_start();
            self.subject += &format!(" at {}", position(json, json.len() - value.len()));
        }
        self
    }
}

impl fmt::Display for Misread {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.subject)?;
        self.problem.iter().try_for_each(|problem| write!(f, ": {problem}"))
    }
}

impl std::error::Error for Misread {}
