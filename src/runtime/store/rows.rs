//! One row for each thread: its record and its timer. Rows lie in the order of arrival, so active threads lie together.

use std::path::Path;

use anyhow::Result;
use rusqlite::params;

use super::database::{Damage, Database, checksum, verified};
use crate::contract::{Id, Time};
use crate::engine::Phase;

const PAGE_BYTES: usize = 4096;

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS threads (id TEXT UNIQUE, phase INTEGER, since INTEGER, crc INTEGER, record BLOB);
    CREATE INDEX IF NOT EXISTS due ON threads (phase, since)";

/// The phase that a thread is in, and a time at or before its last event.
pub type Timer = Option<(Phase, Time)>;

pub(super) struct Rows(pub Database);

impl Rows {
    pub fn open(path: &Path) -> Result<Self> {
        Database::open(path, PAGE_BYTES, SCHEMA).map(Self)
    }

    /// The row's number, its record and its timer.
    pub fn find(&self, thread: &Id) -> Result<Option<(i64, Vec<u8>, Timer)>> {
        let mut select = self.0.statement("SELECT record, crc, rowid, phase, since FROM threads WHERE id = ?")?;
        let mut rows = select.query([thread.as_str()])?;
        let Some(row) = rows.next()? else { return Ok(None) };
        let timer = match row.get::<_, Option<u8>>(3)? {
            Some(phase) => Some((*Phase::ALL.get(usize::from(phase)).ok_or(Damage)?, Time::from_millis(row.get(4)?))),
            None => None,
        };
        Ok(Some((row.get(2)?, verified(thread.as_str(), row)?, timer)))
    }

    pub fn add(&self, thread: &Id, record: &[u8], timer: Timer) -> Result<i64> {
        let ((phase, since), id) = (columns(timer), thread.as_str());
        let mut insert = self.0.statement("INSERT INTO threads VALUES (?, ?, ?, ?, ?)")?;
        insert.execute(params![id, phase, since, checksum(id, record), record])?;
        Ok(self.0.inserted())
    }

    pub fn set_record(&self, row: i64, thread: &Id, record: &[u8]) -> Result<()> {
        let mut update = self.0.statement("UPDATE threads SET crc = ?, record = ? WHERE rowid = ?")?;
        update.execute(params![checksum(thread.as_str(), record), record, row])?;
        Ok(())
    }

    pub fn set_timer(&self, row: i64, timer: Timer) -> Result<()> {
        let (phase, since) = columns(timer);
        self.0.statement("UPDATE threads SET phase = ?, since = ? WHERE rowid = ?")?.execute((phase, since, row))?;
        Ok(())
    }

    pub fn remove(&self, row: i64) -> Result<()> {
        self.0.statement("DELETE FROM threads WHERE rowid = ?")?.execute([row])?;
        Ok(())
    }

    pub fn due(&self, phase: Phase, since: Time, limit: u32) -> Result<Vec<Id>> {
        let mut select =
            self.0.statement("SELECT id FROM threads WHERE phase = ? AND since <= ? ORDER BY since LIMIT ?")?;
        let ids = select.query_map((phase as u8, since.millis(), limit), |row| row.get::<_, String>(0))?;
        ids.map(|id| Ok(Id::stored(&id?).map_err(|_| Damage)?)).collect()
    }

    pub fn count(&self, phase: Phase) -> Result<i64> {
        Ok(self
            .0
            .statement("SELECT count(*) FROM threads WHERE phase = ?")?
            .query_row([phase as u8], |row| row.get(0))?)
    }
}

fn columns(timer: Timer) -> (Option<u8>, Option<i64>) {
    timer.map(|(phase, since)| (phase as u8, since.millis())).unzip()
}
