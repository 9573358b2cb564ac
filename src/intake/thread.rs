//! A whole thread, from a line of a file, a row of a table or an HTTP request.

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, IgnoredAny};

use super::decode::undated_question;
use super::fields::{Fields, Misread};
use super::spelling::Sources;
use super::time::Posted;
use super::value::{Seed, Value};
use super::warning::Warning;
use crate::contract::{QuestionChange, Time};
use crate::model::thread::{Answer, WholeThread};

/// What a command cannot do without. A fault in anything else does not stop it.
#[derive(Clone, Copy, Default)]
pub struct Needs {
    pub labels: bool,
    /// Every time, and the answers of bots, as a replay of the thread does.
    pub history: bool,
}

/// What a thread keeps of its answers: all, or nothing.
pub trait Answers: Default {
    /// The field that need not be parsed.
    const SKIPPED: Option<&'static str>;

    fn keep(answers: Vec<Answer>) -> Self;
}

impl Answers for Vec<Answer> {
    const SKIPPED: Option<&'static str> = None;

    fn keep(answers: Vec<Answer>) -> Self {
        answers
    }
}

impl Answers for IgnoredAny {
    const SKIPPED: Option<&'static str> = Some("answers");

    fn keep(_: Vec<Answer>) -> Self {
        Self
    }
}

pub fn parse_thread<A: Answers>(
    json: &str,
    needs: Needs,
    warn: &mut dyn FnMut(Warning),
) -> Result<WholeThread<A>, Misread> {
    let json = json.trim_start_matches('\u{feff}').trim_ascii_end();
    let value =
        Value::parse(json, A::SKIPPED).map_err(|error| match json.trim_ascii_start().starts_with(['{', '"']) {
            true => Misread::new(error.to_string()),
            false => Misread::new("a thread is one JSON object"),
        })?;
    read_thread(object(value, "a thread")?, needs, warn).map_err(|misread| misread.locate(json))
}

/// For records of our own that hold a question.
impl<'de, A: Answers> Deserialize<'de> for WholeThread<A> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Seed { skipped: A::SKIPPED }.deserialize(deserializer)?;
        let needs = Needs { labels: true, history: false };
        object(value, "a thread").and_then(|fields| read_thread(fields, needs, &mut |_| {})).map_err(de::Error::custom)
    }
}

fn object<'a>(value: Value<'a>, what: &str) -> Result<Fields<'a>, Misread> {
    match value.embedded().and_then(Result::ok).unwrap_or(value) {
        Value::Object(members) => Ok(Fields::new(members)),
        _ => Err(Misread::new(format!("{what} is one JSON object"))),
    }
}

pub(super) fn read_thread<A: Answers>(
    mut fields: Fields,
    needs: Needs,
    warn: &mut dyn FnMut(Warning),
) -> Result<WholeThread<A>, Misread> {
    if !needs.labels {
        fields.ignore("label");
    }
    let QuestionChange { title, body, body_format, category, tags, poll, metadata, .. } =
        undated_question(&mut fields)?;
    let thread = WholeThread {
        id: fields.take::<Option<_>>("id")?.flatten(),
        community: fields.take::<Option<_>>("community")?.flatten(),
        title: title.unwrap_or_default(),
        body: body.unwrap_or_default(),
        body_format: body_format.unwrap_or_default(),
        category: category.unwrap_or_default(),
        tags: tags.unwrap_or_default(),
        poll: poll.unwrap_or_default(),
        metadata,
        created_at: created_at(&mut fields, needs, warn)?,
        label: fields.take("label")?,
        answers: A::keep(answers(&mut fields, needs, warn)?),
    };
    if thread.title.trim().is_empty() && thread.body.trim().is_empty() {
        return Err(fields.missing("a thread needs a `title` or a `body`".into(), &["title", "body"]));
    }
    fields.warn_of_unread("threads", warn);
    if body_format.is_none() && looks_like_html(&thread.body) {
        warn(Warning::Other("a body looks like HTML, but is read as plain text; did you mean to set \"body_format\"?"));
    }
    Ok(thread)
}

fn looks_like_html(body: &str) -> bool {
    let is_tag = |at| ["<p>", "</p>", "</div>", "</a>", "<br"].iter().any(|tag| body[at..].starts_with(tag));
    memchr::memchr_iter(b'<', body.as_bytes()).any(is_tag)
}

fn answers(fields: &mut Fields, needs: Needs, warn: &mut dyn FnMut(Warning)) -> Result<Vec<Answer>, Misread> {
    let Some((_, written)) = fields.remove("answers")? else { return Ok(Vec::new()) };
    let items = match written.embedded().and_then(Result::ok).unwrap_or(written) {
        Value::List(items) => items,
        Value::Cell(_) => {
            warn(Warning::Other("\"answers\" is ignored where it holds no JSON list"));
            Vec::new()
        }
        other => return Err(Misread::new(format!("answers is {other}: expected a list"))),
    };
    let (mut answers, mut last_time) = (Vec::with_capacity(items.len()), None);
    for (index, item) in items.into_iter().enumerate() {
        let answer = object(item, "an answer").and_then(|fields| answer(fields, needs, warn));
        let mut answer = answer.map_err(|misread| misread.within(format_args!("answers[{index}]")))?;
        answer.created_at = answer.created_at.or(last_time);
        last_time = answer.created_at;
        answers.extend((needs.history || !answer.automated).then_some(answer));
    }
    Ok(answers)
}

fn answer(mut fields: Fields, needs: Needs, warn: &mut dyn FnMut(Warning)) -> Result<Answer, Misread> {
    let answer = Answer {
        id: fields.take::<Option<_>>("id")?.flatten(),
        body: fields.take("body")?.unwrap_or_default(),
        score: match fields.take("score")? {
            None => fields.take("likes")?,
            score => score,
        },
        accepted: fields.take("accepted")?.unwrap_or_default(),
        created_at: created_at(&mut fields, needs, warn)?,
        votes: fields.take("votes")?,
        sources: fields.take("sources")?.map(|Sources(sources)| sources).unwrap_or_default(),
        automated: fields.take("automated")?.unwrap_or_default(),
    };
    fields.warn_of_unread("answers", warn);
    Ok(answer)
}

fn created_at(fields: &mut Fields, needs: Needs, warn: &mut dyn FnMut(Warning)) -> Result<Option<Time>, Misread> {
    match fields.take("created_at") {
        Err(misread) if !needs.history => {
            warn(Warning::IgnoredTime(&misread));
            Ok(None)
        }
        time => Ok(time?.map(|Posted(time)| time)),
    }
}
