//! A threads file, with the times that it lacks supplied.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::{Options, PastAnswer, PastThread, text};
use crate::contract::{AnswerChange, Id, QuestionChange, Time};
use crate::intake::{BadLines, Needs, ThreadsFile};
use crate::threads::Thread;

/// The start of 2000. A thread with no times is dated from here, so that it counts as old and pages nobody.
const LONG_AGO_MILLIS: i64 = 946_684_800_000;

pub fn read(path: &Path, options: &Options, bad_lines: &BadLines) -> Result<Vec<PastThread>> {
    let file = ThreadsFile::open(path, bad_lines)?.needing(Needs { labels: options.with_labels, history: true });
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
    let first_answer = thread.answers.iter().filter_map(|answer| answer.created_at).min();
    let asked_at = thread.created_at.or(first_answer).unwrap_or(undated);
    let (mut answers, mut ids, mut accepted) = (Vec::new(), HashSet::new(), None);
    for answer in thread.answers {
        let id = answer.id.map_or_else(|| Id::new(format!("answer-{}", answers.len() + 1)), Ok)?;
        ensure!(ids.insert(id.clone()), "two answers have the id {:?}", id.as_str());
        accepted = accepted.or_else(|| answer.accepted.then(|| id.clone()));
        answers.push(PastAnswer {
            posted_at: answer.created_at.unwrap_or(asked_at),
            deleted_at: None,
            post: AnswerChange {
                body: text(answer.body)?,
                body_format: Some(thread.body_format),
                sources: Some(answer.sources).filter(|sources| !sources.is_empty()),
                automated: answer.automated.then_some(true),
                ..AnswerChange::new(id)
            },
            score: answer.score,
            likes: Vec::new(),
            votes: answer.votes,
        });
    }
    Ok(PastThread {
        id: options.question_id(&thread.id.unwrap_or(line.into()))?,
        asked_at,
        deleted_at: None,
        question: QuestionChange {
            metadata: thread.metadata,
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
        label: thread.label,
    })
}
