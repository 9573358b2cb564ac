//! A platform's history, as the events that it would have published.

mod discourse;
mod dump;
mod export;
mod github;
mod rows;
mod steps;
mod threads;
mod timeline;

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use crate::contract::{AnswerChange, Id, MAX_EVENT_BYTES, Orientation, QuestionChange, Time};
use crate::intake::{BadLines, Input, Reporter};
use crate::settings::{Settings, WebhookSettings};
pub use timeline::Timeline;

pub struct Options {
    /// Goes in front of every question id.
    pub id_prefix: String,
    /// Replaces every thread's own.
    pub community: Option<Id>,
    /// Whether labelled threads get a `label` event.
    pub with_labels: bool,
    /// Moves every time to just before the present, and well within this age.
    pub live_within: Option<Duration>,
    /// What of a platform's export is let in.
    pub platforms: WebhookSettings,
}

impl Default for Options {
    fn default() -> Self {
        let platforms = Settings::default().webhooks;
        Self { id_prefix: String::new(), community: None, with_labels: false, live_within: None, platforms }
    }
}

/// Reads a Stack Exchange dump, a threads file, or a platform's exports. Bad rows are reported and left out.
pub fn read<'a>(path: &Path, options: &'a Options, bad_lines: &BadLines) -> Result<Timeline<'a>> {
    let (extension, timeline) = (path.extension().unwrap_or_default().to_ascii_lowercase(), Timeline::new(options)?);
    match extension.to_str() {
        _ if path.is_dir() => match dump::find_posts(path)? {
            Some(posts) => dump::read(path, &posts, &timeline, bad_lines)?,
            None => export::read_folder(path, &timeline, bad_lines)?,
        },
        Some("xml") => bail!("{} is one file of a dump; give the folder that holds it", path.display()),
        Some("7z" | "zip") => bail!("{} is packed; unpack it, and give the folder", path.display()),
        _ => match export::recognise(Input::open(path, bad_lines)?)? {
            (true, input) => export::read(input, &timeline)?,
            (false, input) => threads::read(input, &timeline)?,
        },
    }
    Ok(timeline)
}

/// A thread as an archive tells it.
struct PastThread {
    id: Id,
    community: Option<Id>,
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

impl PastAnswer {
    /// One that still stands, and whose likes and votes are known only as totals.
    fn new(posted_at: Time, post: AnswerChange, score: Option<i64>, votes: Option<i64>) -> Self {
        Self { posted_at, deleted_at: None, post, score, likes: Vec::new(), votes }
    }
}

/// A post's text, unless it is empty or no event could carry it.
fn text(text: String) -> Result<Option<String>> {
    ensure!(text.len() < MAX_EVENT_BYTES, "a text of {} bytes, and the limit is {MAX_EVENT_BYTES}", text.len());
    Ok(Some(text).filter(|text| !text.is_empty()))
}

/// Reports the fault of one row. A fault of the temporary file is no row's, and ends the import.
fn report(outcome: Result<()>, reporter: &Reporter, line: u64) -> Result<()> {
    match outcome {
        Err(error) if error.is::<rusqlite::Error>() => return Err(error.context(timeline::NO_ROOM)),
        Err(error) => reporter.refuse(line, format_args!("{error:#}")),
        Ok(()) => {}
    }
    Ok(())
}
