//! A folder from Stack Exchange's data dump.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::rows::{self, Row};
use super::{Options, PastAnswer, PastThread, text};
use crate::contract::{AnswerChange, BodyFormat, QuestionChange, Time};
use crate::intake::BadLines;
use crate::intake::spelling::Tags;
use crate::intake::time::Posted;

const QUESTION: u32 = 1;
const ANSWER: u32 = 2;
const UP_VOTE: u32 = 2;
const DOWN_VOTE: u32 = 3;
const DAY_MILLIS: i64 = 24 * 60 * 60 * 1000;

/// By post id. Rows come in any order, so answers join their questions last.
#[derive(Default)]
struct Posts {
    questions: BTreeMap<u64, PastThread>,
    answers: BTreeMap<u64, LooseAnswer>,
}

struct LooseAnswer {
    answer: PastAnswer,
    parent: u64,
    line: u64,
}

pub fn read(folder: &Path, options: &Options, bad_lines: &BadLines) -> Result<Vec<PastThread>> {
    let posts_file = find(folder, &["postswithdeleted.xml", "posts.xml"])?;
    let posts_file = posts_file.with_context(|| format!("{} holds no Posts.xml", folder.display()))?;
    let mut posts = Posts::default();
    let reporter = rows::for_each(&posts_file, bad_lines, |row| posts.add_post(row, options))?;
    if let Some(votes_file) = find(folder, &["votes.xml"])? {
        rows::for_each(&votes_file, bad_lines, |row| posts.add_vote(row))?;
    }
    for LooseAnswer { answer, parent, line } in posts.answers.into_values() {
        match posts.questions.get_mut(&parent) {
            Some(thread) => thread.answers.push(answer),
            None if answer.deleted_at.is_some() => {}
            None => reporter.refuse(line, format_args!("it answers question {parent}, which is missing")),
        }
    }
    Ok(posts.questions.into_values().collect())
}

/// The first of `names` that the folder holds, in any case, compressed or not.
fn find(folder: &Path, names: &[&str]) -> Result<Option<PathBuf>> {
    let mut files = BTreeMap::new();
    for entry in folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))? {
        let entry = entry?;
        files.insert(entry.file_name().to_string_lossy().to_lowercase(), entry.path());
    }
    let mut names = names.iter().flat_map(|name| ["", ".gz", ".zst"].map(|ending| format!("{name}{ending}")));
    Ok(names.find_map(|name| files.remove(&name)))
}

impl Posts {
    fn add_post(&mut self, row: &Row, options: &Options) -> Result<()> {
        let id: u64 = match row.required("PostTypeId")? {
            QUESTION => return insert(&mut self.questions, row.required("Id")?, question(row, options)?),
            ANSWER => row.required("Id")?,
            _ => return Ok(()),
        };
        let answer = PastAnswer {
            posted_at: row.required::<Posted>("CreationDate")?.0,
            deleted_at: row.optional("DeletionDate")?,
            post: AnswerChange {
                body: text(row.text("Body")?.into_owned())?,
                body_format: Some(BodyFormat::Html),
                ..AnswerChange::new(id.into())
            },
            score: row.optional("Score")?,
            likes: Vec::new(),
            votes: None,
        };
        insert(&mut self.answers, id, LooseAnswer { answer, parent: row.required("ParentId")?, line: row.line })
    }

    fn add_vote(&mut self, row: &Row) -> Result<()> {
        let change = match row.required("VoteTypeId")? {
            UP_VOTE => 1,
            DOWN_VOTE => -1,
            _ => return Ok(()),
        };
        if let Some(LooseAnswer { answer, .. }) = self.answers.get_mut(&row.required("PostId")?) {
            // Votes are dated by day only. At its end they follow every post of that day.
            let day = row.required::<Time>("CreationDate")?.millis().div_euclid(DAY_MILLIS);
            answer.likes.push((Time::from_millis((day + 1) * DAY_MILLIS - 1), change));
        }
        Ok(())
    }
}

fn question(row: &Row, options: &Options) -> Result<PastThread> {
    Ok(PastThread {
        id: options.question_id(&row.required::<u64>("Id")?.into())?,
        asked_at: row.required::<Posted>("CreationDate")?.0,
        deleted_at: row.optional("DeletionDate")?,
        question: QuestionChange {
            title: text(row.text("Title")?.into_owned())?,
            body: text(row.text("Body")?.into_owned())?,
            body_format: Some(BodyFormat::Html),
            tags: row.optional("Tags")?.map(|Tags(tags)| tags),
            ..QuestionChange::default()
        },
        answers: Vec::new(),
        accepted: row.optional::<u64>("AcceptedAnswerId")?.map(Into::into),
        label: None,
    })
}

fn insert<T>(posts: &mut BTreeMap<u64, T>, id: u64, post: T) -> Result<()> {
    let Entry::Vacant(place) = posts.entry(id) else { bail!("an earlier row has the Id {id} too") };
    place.insert(post);
    Ok(())
}
