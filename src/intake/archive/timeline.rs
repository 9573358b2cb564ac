//! Every event of every thread, in time order.
//!
//! They wait in a temporary SQLite file, which also sorts them, so memory does not grow with the history.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, params};

use super::steps::TICK;
use super::{Options, PastThread};
use crate::contract::{Event, Id, MAX_EVENT_BYTES, Time};

pub const NO_ROOM: &str = "cannot use a temporary file: does TMPDIR have room?";

/// An event's time, question id and JSON.
type Encoded = (Option<Time>, Id, Vec<u8>);

pub struct Timeline<'a> {
    pub(super) options: &'a Options,
    /// Readers may keep tables of their own in it.
    pub(super) file: Connection,
}

impl<'a> Timeline<'a> {
    pub(super) fn new(options: &'a Options) -> Result<Self> {
        // An empty path gives a file that has no name, and so goes with the process however that ends.
        let file = Connection::open("")?;
        file.execute_batch(
            "PRAGMA journal_mode = OFF; PRAGMA temp_store = FILE; PRAGMA cache_size = -8192; BEGIN;
             CREATE TABLE threads (key BLOB PRIMARY KEY) WITHOUT ROWID;
             CREATE TABLE events (at INTEGER, question_id TEXT, json BLOB)",
        )
        .context(NO_ROOM)?;
        Ok(Self { options, file })
    }

    /// Takes all of a thread, or none of it.
    pub(super) fn add_thread(&self, thread: PastThread) -> Result<()> {
        let (community, id) = self.rename(thread.community.clone(), &thread.id)?;
        let events = self.encode(thread.into_events())?;
        let key = Id::of_thread(community.as_ref(), &id);
        let added =
            self.file.prepare_cached("INSERT OR IGNORE INTO threads VALUES (?)")?.execute([key.as_str().as_bytes()])?;
        ensure!(added == 1, "an earlier thread has the id {:?} too", id.as_str());
        self.insert(events)
    }

    /// Events that are dated already.
    pub(super) fn add_events(&self, events: Vec<Event>) -> Result<()> {
        self.insert(self.encode(events)?)
    }

    fn rename(&self, community: Option<Id>, id: &Id) -> Result<(Option<Id>, Id)> {
        let id = Id::new(format!("{}{id}", self.options.id_prefix)).context("with its prefix, the id is too long")?;
        Ok((self.options.community.clone().or(community), id))
    }

    fn encode(&self, events: Vec<Event>) -> Result<Vec<Encoded>> {
        let encode = |event: Event| {
            let (community, question_id) = self.rename(event.community, &event.question_id)?;
            let event = Event { community, question_id, ..event };
            let json = serde_json::to_vec(&event)?;
            ensure!(
                json.len() <= MAX_EVENT_BYTES,
                "a post of {} bytes, and the limit is {MAX_EVENT_BYTES}",
                json.len()
            );
            Ok((event.occurred_at, event.question_id, json))
        };
        events.into_iter().map(encode).collect()
    }

    fn insert(&self, events: Vec<Encoded>) -> Result<()> {
        let mut insert = self.file.prepare_cached("INSERT INTO events VALUES (?, ?, ?)")?;
        for (at, question_id, json) in events {
            insert.execute(params![at.map(Time::millis), question_id.as_str(), json])?;
        }
        Ok(())
    }

    pub fn count(&self) -> Result<u64> {
        Ok(self.file.query_row("SELECT ifnull(max(rowid), 0) FROM events", [], |row| row.get::<_, i64>(0))? as u64)
    }

    /// Shows `visit` each event's question id and JSON. Events of one time stay in the order that they were added in.
    pub fn replay(&self, mut visit: impl FnMut(&str, &[u8]) -> Result<()>) -> Result<()> {
        let mut present = self.options.live_within.map(|max_age| self.start_of_present(max_age)).transpose()?;
        let mut select = self.file.prepare("SELECT question_id, json FROM events ORDER BY at, rowid")?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next().context(NO_ROOM)? {
            let (question_id, json) = (row.get_ref(0)?.as_str()?, row.get_ref(1)?.as_blob()?);
            match &mut present {
                None => visit(question_id, json)?,
                Some(at) => {
                    visit(question_id, &redated(json, *at)?)?;
                    *at = *at + TICK;
                }
            }
        }
        Ok(())
    }

    /// The events go one tick apart, ending now. Shifting them all alike would leave the first ones years old.
    fn start_of_present(&self, max_age: Duration) -> Result<Time> {
        let span = Duration::from_millis(self.count()?);
        ensure!(span <= max_age / 2, "these events need a routing.max_age of {:?} or more to pass as live", span * 2);
        Ok(Time::now() - span)
    }
}

fn redated(json: &[u8], at: Time) -> Result<Vec<u8>> {
    let mut event: serde_json::Map<_, _> = serde_json::from_slice(json)?;
    for (_, time) in event.iter_mut().filter(|(name, _)| matches!(name.as_str(), "occurred_at" | "created_at")) {
        *time = at.to_string().into();
    }
    Ok(serde_json::to_vec(&event)?)
}
