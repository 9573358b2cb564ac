//! A threads file, with the times that it lacks supplied.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::{PastAnswer, PastThread, Timeline, report, text};
use crate::contract::{AnswerChange, Id, QuestionChange, Time};
use crate::intake::{Input, Needs, ThreadsFile};
use crate::model::thread::WholeThread;

pub fn read(input: Input, timeline: &Timeline) -> Result<()> {
    let file = ThreadsFile::read(input)?.needing(Needs { labels: timeline.options.with_labels, history: true });
    let (reporter, mut undated) = (file.reporter.clone(), Time::LONG_AGO);
    for row in file {
        let row = row?;
        let line = row.line;
        let Some(thread) = row.parse(&reporter) else { continue };
        let added = past(thread, line, undated).and_then(|thread| timeline.add_thread(thread));
        undated = undated + Duration::from_secs(added.is_ok().into());
        report(added, &reporter, line)?;
    }
    Ok(())
}

fn past(thread: WholeThread, line: u64, undated: Time) -> Result<PastThread> {
    let first_answer = thread.answers.iter().filter_map(|answer| answer.created_at).min();
    let asked_at = thread.created_at.or(first_answer).unwrap_or(undated);
    let (mut answers, mut ids, mut accepted) = (Vec::new(), HashSet::new(), None);
    for answer in thread.answers {
        let id = answer.id.map_or_else(|| Id::new(format!("answer-{}", answers.len() + 1)), Ok)?;
        ensure!(ids.insert(id.clone()), "two answers have the id {:?}", id.as_str());
        accepted = accepted.or_else(|| answer.accepted.then(|| id.clone()));
        let post = AnswerChange {
            body: text(answer.body)?,
            body_format: Some(thread.body_format),
            sources: Some(answer.sources).filter(|sources| !sources.is_empty()),
            automated: answer.automated.then_some(true),
            ..AnswerChange::new(id)
        };
        answers.push(PastAnswer::new(answer.created_at.unwrap_or(asked_at), post, answer.score, answer.votes));
    }
    Ok(PastThread {
        id: thread.id.unwrap_or(line.into()),
        community: thread.community,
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
