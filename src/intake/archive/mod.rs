//! A platform's history, as the events that it would have published.

mod dump;
mod rows;
mod threads;
mod timeline;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::contract::{AnswerChange, Event, Id, MAX_EVENT_BYTES, Orientation, QuestionChange, Time};
use crate::intake::BadLines;
use timeline::Timeline;

#[derive(Default)]
pub struct Options {
    /// Goes in front of every question id.
    pub id_prefix: String,
    /// Whether labelled threads get a `label` event.
    pub with_labels: bool,
    /// Moves every time to just before the present, and well within this age.
    pub live_within: Option<Duration>,
}

/// The events of a Stack Exchange dump or a threads file, in time order. Bad rows are reported and left out.
pub fn events(
    path: &Path,
    options: &Options,
    bad_lines: &BadLines,
) -> Result<impl ExactSizeIterator<Item = Event> + use<>> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let threads = match extension.to_str() {
        _ if path.is_dir() => dump::read(path, options, bad_lines)?,
        Some("xml") => bail!("{} is one file of a dump; give the folder that holds it", path.display()),
        Some("7z" | "zip") => bail!("{} is packed; unpack it, and give the folder", path.display()),
        _ => threads::read(path, options, bad_lines)?,
    };
    let mut timeline = Timeline::new(threads);
    if let Some(max_age) = options.live_within {
        timeline.move_to_present(max_age)?;
    }
    Ok(timeline.into_events())
}

/// A thread as an archive tells it.
struct PastThread {
    id: Id,
    asked_at: Time,
    deleted_at: Option<Time>,
    question: QuestionChange,
    answers: Vec<PastAnswer>,
    accepted: Option<Id>,
    label: Option<Orientation>,
}

struct PastAnswer {
    posted_at: Time,
    deleted_at: Option<Time>,
    /// What was known when it was posted.
    post: AnswerChange,
    /// The final total of likes.
    score: Option<i64>,
    /// When each like came or went, as far as is known.
    likes: Vec<(Time, i64)>,
    /// The final total of best-answer votes.
    votes: Option<i64>,
}

impl Options {
    fn question_id(&self, id: &Id) -> Result<Id> {
        Id::new(format!("{}{id}", self.id_prefix)).context("with its prefix, the id is too long")
    }
}

/// A post's text, unless it is empty or no event could carry it.
fn text(text: String) -> Result<Option<String>> {
    ensure!(text.len() < MAX_EVENT_BYTES, "a text of {} bytes, and the limit is {MAX_EVENT_BYTES}", text.len());
    Ok(Some(text).filter(|text| !text.is_empty()))
}
