//! A folder from Stack Exchange's data dump.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use super::rows::{self, Row};
use super::{PastAnswer, PastThread, Timeline, report, text};
use crate::contract::{AnswerChange, BodyFormat, Id, QuestionChange, Time};
use crate::intake::BadLines;
use crate::intake::spelling::Tags;
use crate::intake::time::Posted;

const QUESTION: u32 = 1;
const ANSWER: u32 = 2;
const UP_VOTE: u32 = 2;
const DOWN_VOTE: u32 = 3;
const DAY_MILLIS: i64 = 24 * 60 * 60 * 1000;

/// Rows come in any order, so they wait on disk until answers and votes can join their questions.
const TABLES: &str = "
    CREATE TABLE posts (id INTEGER PRIMARY KEY, parent INTEGER, line INTEGER, post BLOB);
    CREATE TABLE votes (post INTEGER, at INTEGER, change INTEGER)";
const INDEXES: &str = "CREATE INDEX by_parent ON posts (parent); CREATE INDEX by_post ON votes (post, at, change)";

/// A question or an answer.
#[derive(Serialize, Deserialize)]
struct Post {
    id: Id,
    posted_at: Time,
    deleted_at: Option<Time>,
    title: Option<String>,
    body: Option<String>,
    tags: Option<Vec<String>>,
    accepted: Option<Id>,
    score: Option<i64>,
}

pub fn find_posts(folder: &Path) -> Result<Option<PathBuf>> {
    find(folder, &["postswithdeleted.xml", "posts.xml"])
}

pub fn read(folder: &Path, posts_file: &Path, timeline: &Timeline, bad_lines: &BadLines) -> Result<()> {
    let file = &timeline.file;
    file.execute_batch(TABLES)?;
    let reporter = rows::for_each(posts_file, bad_lines, |row| add_post(file, row))?;
    if let Some(votes_file) = find(folder, &["votes.xml"])? {
        rows::for_each(&votes_file, bad_lines, |row| add_vote(file, row))?;
    }
    file.execute_batch(INDEXES)?;
    let mut select = file.prepare(
        "SELECT id, parent, line, post FROM posts AS own
         WHERE NOT EXISTS (SELECT 1 FROM posts WHERE id = own.parent AND parent IS NULL) ORDER BY id",
    )?;
    let mut rows = select.query([])?;
    while let Some(row) = rows.next()? {
        let (post, line): (Post, _) = (postcard::from_bytes(row.get_ref(3)?.as_blob()?)?, row.get::<_, i64>(2)? as u64);
        match row.get::<_, Option<i64>>(1)? {
            None => report(timeline.add_thread(thread(post, answers(file, row.get(0)?)?)), &reporter, line)?,
            Some(_) if post.deleted_at.is_some() => {}
            Some(parent) => reporter.refuse(line, format_args!("it answers question {parent}, which is missing")),
        }
    }
    Ok(())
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

fn add_post(file: &Connection, row: &Row) -> Result<()> {
    let parent = match row.required("PostTypeId")? {
        QUESTION => None,
        ANSWER => Some(row.required::<u64>("ParentId")? as i64),
        _ => return Ok(()),
    };
    let id: u64 = row.required("Id")?;
    let post = Post {
        id: id.into(),
        posted_at: row.required::<Posted>("CreationDate")?.0,
        deleted_at: row.optional("DeletionDate")?,
        title: text(row.text("Title")?.into_owned())?,
        body: text(row.text("Body")?.into_owned())?,
        tags: row.optional("Tags")?.map(|Tags(tags)| tags),
        accepted: row.optional::<u64>("AcceptedAnswerId")?.map(Into::into),
        score: if parent.is_some() { row.optional("Score")? } else { None },
    };
    let mut insert = file.prepare_cached("INSERT OR IGNORE INTO posts VALUES (?, ?, ?, ?)")?;
    let added = insert.execute(params![id as i64, parent, row.line as i64, postcard::to_stdvec(&post)?])?;
    ensure!(added == 1, "an earlier row has the Id {id} too");
    Ok(())
}

fn add_vote(file: &Connection, row: &Row) -> Result<()> {
    let change = match row.required("VoteTypeId")? {
        UP_VOTE => 1,
        DOWN_VOTE => -1,
        _ => return Ok(()),
    };
    let post = row.required::<u64>("PostId")? as i64;
    if file.prepare_cached("SELECT 1 FROM posts WHERE id = ? AND parent IS NOT NULL")?.exists([post])? {
        // Votes are dated by day only. At its end they follow every post of that day.
        let day = row.required::<Time>("CreationDate")?.millis().div_euclid(DAY_MILLIS);
        file.prepare_cached("INSERT INTO votes VALUES (?, ?, ?)")?.execute([
            post,
            (day + 1) * DAY_MILLIS - 1,
            change,
        ])?;
    }
    Ok(())
}

fn answers(file: &Connection, question: i64) -> Result<Vec<PastAnswer>> {
    let mut posts = file.prepare_cached("SELECT id, post FROM posts WHERE parent = ? ORDER BY id")?;
    let mut votes = file.prepare_cached("SELECT at, change FROM votes WHERE post = ?")?;
    let answers = posts.query_and_then([question], |row| {
        let Post { id, posted_at, deleted_at, body, score, .. } = postcard::from_bytes(row.get_ref(1)?.as_blob()?)?;
        let likes =
            votes.query_map([row.get::<_, i64>(0)?], |vote| Ok((Time::from_millis(vote.get(0)?), vote.get(1)?)))?;
        let post = AnswerChange { body, body_format: Some(BodyFormat::Html), ..AnswerChange::new(id) };
        Ok(PastAnswer { posted_at, deleted_at, post, score, likes: likes.collect::<Result<_, _>>()?, votes: None })
    })?;
    answers.collect()
}

fn thread(question: Post, answers: Vec<PastAnswer>) -> PastThread {
    let Post { id, posted_at, deleted_at, title, body, tags, accepted, .. } = question;
    let question = QuestionChange { title, body, body_format: Some(BodyFormat::Html), tags, ..Default::default() };
    PastThread { id, community: None, asked_at: posted_at, deleted_at, question, answers, accepted, label: None }
}
