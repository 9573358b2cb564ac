//! A SQLite file that is a copy of the changelog up to a checkpoint.
//!
//! A transaction is always open, and ends only at a checkpoint, so a rollback or a crash returns to a known offset of
//! the changelog. SQLite was chosen over log-structured stores because it can overwrite what is deleted.

use std::path::Path;

use anyhow::{Result, ensure};
use rusqlite::{CachedStatement, Connection, ErrorCode, OptionalExtension, Row, params};

use crate::contract::Time;

pub(super) struct Database(Connection);

/// What the stored state is a copy of.
#[derive(Clone, Debug, PartialEq)]
pub struct Checkpoint {
    /// Tells this changelog partition from any other, past or present.
    pub origin: String,
    /// The state holds every committed record below this offset.
    pub offset: i64,
    pub at: Time,
}

#[derive(Debug, thiserror::Error)]
#[error("the local state is damaged")]
pub(super) struct Damage;

/// Whether a store failed in a way that rebuilding it cures.
pub fn is_damage(error: &anyhow::Error) -> bool {
    use rusqlite::Error::{FromSqlConversionFailure, IntegralValueOutOfRange, InvalidColumnType};
    let by_sqlite = |error: &rusqlite::Error| {
        matches!(error, FromSqlConversionFailure(..) | IntegralValueOutOfRange(..) | InvalidColumnType(..))
            || matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
    };
    error.is::<Damage>() || error.is::<rusqlite::types::FromSqlError>() || error.downcast_ref().is_some_and(by_sqlite)
}

impl Database {
    /// An empty path gives a temporary file.
    pub fn open(path: &Path, page_bytes: usize, schema: &str) -> Result<Self> {
        let connection = Connection::open(path)?;
        // Nothing is synced: the folder does not trust a store across a reboot.
        connection.execute_batch(&format!(
            "PRAGMA page_size = {page_bytes}; PRAGMA cache_size = -1024; PRAGMA locking_mode = EXCLUSIVE;
             PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = OFF; PRAGMA secure_delete = ON;
             BEGIN EXCLUSIVE;
             CREATE TABLE IF NOT EXISTS checkpoint (only INTEGER PRIMARY KEY, origin TEXT, offset INTEGER, at INTEGER);
             {schema};
             COMMIT; BEGIN"
        ))?;
        Ok(Self(connection))
    }

    pub fn statement(&self, sql: &str) -> rusqlite::Result<CachedStatement<'_>> {
        self.0.prepare_cached(sql)
    }

    /// The number of the row that was inserted last.
    pub fn inserted(&self) -> i64 {
        self.0.last_insert_rowid()
    }

    pub fn checkpoint(&self) -> Result<Option<Checkpoint>> {
        let read =
            |row: &Row| Ok(Checkpoint { origin: row.get(0)?, offset: row.get(1)?, at: Time::from_millis(row.get(2)?) });
        Ok(self.0.query_row("SELECT origin, offset, at FROM checkpoint", [], read).optional()?)
    }

    /// Keeps everything written so far.
    pub fn save(&self, Checkpoint { origin, offset, at }: &Checkpoint) -> Result<()> {
        self.0.execute("REPLACE INTO checkpoint VALUES (0, ?, ?, ?)", params![origin, offset, at.millis()])?;
        Ok(self.0.execute_batch("COMMIT; BEGIN")?)
    }
}

/// Covers the thread's id too, so that another thread's row does not pass.
pub(super) fn checksum(thread: &str, bytes: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(thread.as_bytes());
    hasher.update(bytes);
    hasher.finalize()
}

/// The bytes in a row's first column, whose checksum is in the second.
pub(super) fn verified(thread: &str, row: &Row) -> Result<Vec<u8>> {
    let bytes = row.get_ref(0)?.as_blob()?;
    ensure!(row.get::<_, u32>(1)? == checksum(thread, bytes), Damage);
    Ok(bytes.to_vec())
}
