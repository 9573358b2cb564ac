//! A deletion without an `answer_id` erases a whole thread, so one that seems meant for an answer is refused.

use super::fields::{Fields, Misread};
use super::names;
use super::spelling::Read;
use super::value::{Value, quoted};
use crate::contract::{Deletion, Id};

const ANSWER: [&str; 4] = ["answer", "reply", "comment", "response"];
const THREAD: [&str; 4] = ["question", "thread", "topic", "discussion"];
const ID: [&str; 6] = ["id", "ids", "key", "ref", "no", "number"];

/// A field such as `best_answer_id` or `last_reply_id` describes the thread.
const OF_THE_THREAD: [&str; 5] = ["best", "accepted", "chosen", "first", "last"];

/// How the names of the fields that say what was deleted end.
const KIND: [&str; 8] = ["type", "kind", "target", "entity", "object", "subject", "scope", "resource"];

pub fn read(fields: &mut Fields, question_id: &Id) -> Result<Deletion, Misread> {
    let answer_id = fields.take("answer_id")?;
    let sign = || fields.unread().find_map(|(name, value)| sign_of_an_answer(name, value, question_id));
    match answer_id.is_none().then(sign).flatten() {
        None => Ok(Deletion { answer_id }),
        Some(path) => Err(Misread::new(format!(
            "{} seems to name an answer, but without `answer_id` the whole thread would be erased",
            quoted(&path)
        ))),
    }
}

/// The path to it.
fn sign_of_an_answer(written: &str, value: &Value, question_id: &Id) -> Option<String> {
    let name = names::folded(written);
    if value.is_null() || OF_THE_THREAD.iter().any(|word| name.contains(word)) {
        return None;
    }
    let is_id = ID.iter().any(|id| name.ends_with(id));
    let is_sign = match &*name {
        "answer" | "reply" | "aid" | "ansid" => true,
        "answers" | "replies" => matches!(value, Value::List(items) if !items.is_empty()),
        "comment" | "post" => !matches!(value, Value::Text(_)),
        // A question is a post too.
        "postid" => !Id::read(&mut value.clone()).is_ok_and(|id| id.as_ref() == Some(question_id)),
        _ if KIND.iter().any(|kind| name.ends_with(kind)) => value.text().is_some_and(mentions_answer),
        _ => names::is_near(written, "answer_id") || (is_id && mentions_answer(&name)),
    };
    if is_sign {
        return Some(written.into());
    }
    match value {
        Value::Object(members) => {
            let inner = members.iter().find_map(|(name, value)| sign_of_an_answer(name, value, question_id))?;
            Some(format!("{written}.{inner}"))
        }
        Value::List(items) => items
            .iter()
            .find_map(|item| sign_of_an_answer("", item, question_id))
            .map(|inner| written.to_owned() + &inner),
        // JSON in a string could nest without end, so it is searched and not parsed.
        _ => value.text().filter(|text| text.starts_with(['{', '[']) && names_an_answer(text)).map(|_| written.into()),
    }
}

fn names_an_answer(json: &str) -> bool {
    let mut words = json.split('"').map(|word| names::folded(word.trim_end_matches('\\')));
    words.any(|word| ANSWER.iter().any(|answer| matches!(word.strip_prefix(answer), Some("" | "id" | "ids"))))
}

/// In a name such as `questions/7/answers/2`, the last of these words counts.
fn mentions_answer(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    let last = |words: &[&str]| words.iter().filter_map(|word| text.rfind(word)).max();
    !text.contains(' ') && last(&ANSWER) > last(&THREAD)
}
