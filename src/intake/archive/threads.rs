//! A threads file, with the times that it lacks supplied.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use serde::Deserialize;

use super::{Options, PastAnswer, PastThread, text};
use crate::contract::{Id, QuestionChange, Time};
use crate::intake::{BadLines, ThreadsFile};
use crate::threads::{Thread, WrittenTime};

/// The start of 2000. A thread with no times is dated from here, so that it counts as old and pages nobody.
const LONG_AGO_MILLIS: i64 = 946_684_800_000;

pub fn read(path: &Path, options: &Options, bad_lines: &BadLines) -> Result<Vec<PastThread>> {
    let file = ThreadsFile::open(path, bad_lines)?;
    let reporter = file.reporter.clone();
    let (mut threads, mut ids) = (Vec::new(), HashSet::new());
    for row in file {
        let row = row?;
        let line = row.line;
        let Some(thread) = row.parse(&reporter) else { continue };
        let undated = Time::from_millis(LONG_AGO_MILLIS) + Duration::from_secs(threads.len() as u64);
        match past(thread, line, undated, options) {
            Ok(thread) if ids.insert(thread.id.clone()) => threads.push(thread),
            Ok(thread) => {
                reporter.refuse(line, format_args!("an earlier thread has the id {:?} too", thread.id.as_str()))
            }
            Err(error) => reporter.refuse(line, format_args!("{error:#}")),
        }
    }
    Ok(threads)
}

fn past(thread: Thread, line: u64, undated: Time, options: &Options) -> Result<PastThread> {
    let answer_times: Vec<_> = thread.answers.iter().map(|answer| time(&answer.created_at)).collect::<Result<_>>()?;
    let asked_at = time(&thread.created_at)?.or(answer_times.iter().flatten().min().copied()).unwrap_or(undated);
    let (mut answers, mut ids, mut accepted, mut posted_at) = (Vec::new(), HashSet::new(), None, asked_at);
    for (answer, time) in thread.answers.into_iter().zip(answer_times) {
        let id = answer.id.map_or_else(|| Id::new(format!("answer-{}", answers.len() + 1)), Ok)?;
        ensure!(ids.insert(id.clone()), "two answers have the id {:?}", id.as_str());
        accepted = accepted.or_else(|| answer.accepted.then(|| id.clone()));
        posted_at = time.unwrap_or(posted_at);
        answers.push(PastAnswer {
            id,
            posted_at,
            deleted_at: None,
            body: text(answer.body)?,
            body_format: thread.body_format,
            score: answer.score,
            votes: Vec::new(),
        });
    }
    Ok(PastThread {
        id: options.question_id(&thread.id.unwrap_or(line.into()))?,
        asked_at,
        deleted_at: None,
        question: QuestionChange {
            metadata: None,
            title: text(thread.title)?,
            body: text(thread.body)?,
            body_format: Some(thread.body_format),
            category: text(thread.category)?,
            tags: Some(thread.tags).filter(|tags| !tags.is_empty()),
            poll: thread.poll.then_some(true),
            created_at: None,
        },
        answers,
        accepted,
        label: thread.label.filter(|_| options.with_labels),
    })
}

fn time(written: &Option<WrittenTime>) -> Result<Option<Time>> {
    let written = written.as_ref().filter(|written| **written != "");
    written.map(|time| Time::deserialize(time).map_err(|error| anyhow!("created_at is {time}: {error}"))).transpose()
}
