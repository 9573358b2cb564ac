//! One home's parts and timers, in SQLite.
//!
//! A transaction is always open, and ends only at a checkpoint, so a rollback or a crash returns to a known offset of
//! the changelog. SQLite was chosen over log-structured stores because it can overwrite what is deleted.

use std::path::Path;

use anyhow::{Result, ensure};
use rusqlite::{Connection, ErrorCode, OptionalExtension, Row, params};

use crate::contract::{Id, Time};
use crate::engine::{Key, Phase, Thread};

/// Large parts have the main file to themselves, so that the far smaller `hot` one can stay in the system's cache.
///
/// The files commit one after the other, `hot` with the checkpoint last. A crash in between leaves large parts ahead of
/// it, and restoring the same records again ends alike.
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS large (key BLOB NOT NULL UNIQUE, value BLOB NOT NULL, crc INTEGER NOT NULL);
    CREATE TABLE IF NOT EXISTS hot.small (key BLOB PRIMARY KEY, value BLOB NOT NULL, crc INTEGER NOT NULL) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS hot.timers (thread TEXT PRIMARY KEY, phase INTEGER NOT NULL, since INTEGER NOT NULL) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS hot.due ON timers (phase, since);
    CREATE TABLE IF NOT EXISTS hot.checkpoint (only INTEGER PRIMARY KEY, origin TEXT NOT NULL, offset INTEGER NOT NULL, at INTEGER NOT NULL);
";

pub struct Store {
    connection: Connection,
}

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
struct Damage;

/// Whether a store failed in a way that rebuilding it cures.
pub fn is_damage(error: &anyhow::Error) -> bool {
    use rusqlite::Error::{FromSqlConversionFailure, IntegralValueOutOfRange, InvalidColumnType};
    let by_sqlite = |error: &rusqlite::Error| {
        matches!(error, FromSqlConversionFailure(..) | IntegralValueOutOfRange(..) | InvalidColumnType(..))
            || matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
    };
    error.is::<Damage>() || error.is::<rusqlite::types::FromSqlError>() || error.downcast_ref().is_some_and(by_sqlite)
}

impl Store {
    pub fn temporary() -> Result<Self> {
        Self::open(Path::new(""), Path::new(""))
    }

    pub(super) fn open(hot: &Path, large: &Path) -> Result<Self> {
        let connection = Connection::open(large)?;
        connection.execute("ATTACH ? AS hot", [hot.as_os_str().as_encoded_bytes()])?;
        for file in ["main", "hot"] {
            // Nothing is synced: the folder does not trust a store across a reboot.
            connection.execute_batch(&format!(
                "PRAGMA {file}.locking_mode = EXCLUSIVE; PRAGMA {file}.journal_mode = TRUNCATE;
                 PRAGMA {file}.synchronous = OFF; PRAGMA {file}.secure_delete = ON;"
            ))?;
        }
        connection.execute_batch(&format!("BEGIN EXCLUSIVE; {SCHEMA} COMMIT; BEGIN"))?;
        Ok(Self { connection })
    }

    pub fn limit_memory(&self, bytes: usize) -> Result<()> {
        let kib = (bytes / 2048).max(1);
        Ok(self
            .connection
            .execute_batch(&format!("PRAGMA main.cache_size = -{kib}; PRAGMA hot.cache_size = -{kib}"))?)
    }

    pub fn checkpoint(&self) -> Result<Option<Checkpoint>> {
        let read =
            |row: &Row| Ok(Checkpoint { origin: row.get(0)?, offset: row.get(1)?, at: Time::from_millis(row.get(2)?) });
        Ok(self.connection.query_row("SELECT origin, offset, at FROM checkpoint", [], read).optional()?)
    }

    /// Keeps everything written so far.
    pub fn save(&self, Checkpoint { origin, offset, at }: &Checkpoint) -> Result<()> {
        self.connection.execute("REPLACE INTO checkpoint VALUES (0, ?, ?, ?)", params![origin, offset, at.millis()])?;
        Ok(self.connection.execute_batch("COMMIT; BEGIN")?)
    }

    /// A thread with its small parts, or a blank one.
    pub fn thread(&self, id: &Id) -> Result<Thread> {
        let first = Key::prefix(id);
        let last = [&first[..], &[u8::MAX]].concat();
        let mut thread = Thread::new(id.clone());
        let mut select =
            self.connection.prepare_cached("SELECT key, value, crc FROM small WHERE key > ? AND key < ?")?;
        let mut rows = select.query([first, last])?;
        while let Some(row) = rows.next()? {
            let (key, value) = verified(row)?;
            thread.load(key, value)?;
        }
        Ok(thread)
    }

    /// A large part, which its thread says is there.
    pub fn read(&self, key: &Key) -> Result<Vec<u8>> {
        let mut select = self.connection.prepare_cached("SELECT key, value, crc FROM large WHERE key = ?")?;
        let mut rows = select.query([&key.bytes])?;
        Ok(verified(rows.next()?.ok_or(Damage)?)?.1.to_vec())
    }

    pub fn write(&self, key: &Key, value: Option<&[u8]>) -> Result<()> {
        // An update overwrites in place, where REPLACE would delete and insert.
        let mut statement = self.connection.prepare_cached(match (key.is_large, value) {
            (false, Some(_)) => "INSERT INTO small VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET value = ?2, crc = ?3",
            (true, Some(_)) => "INSERT INTO large VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET value = ?2, crc = ?3",
            (false, None) => "DELETE FROM small WHERE key = ?",
            (true, None) => "DELETE FROM large WHERE key = ?",
        })?;
        match value {
            Some(value) => statement.execute(params![key.bytes, value, crc(&key.bytes, value)])?,
            None => statement.execute([&key.bytes])?,
        };
        Ok(())
    }

    /// The time may be earlier than the thread's last event: the timer then fires early and is set again.
    pub fn set_timer(&self, thread: &Id, timer: Option<(Phase, Time)>) -> Result<()> {
        const SET: &str = "INSERT INTO timers VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET phase = ?2, since = ?3";
        match timer {
            Some((phase, since)) => {
                (self.connection.prepare_cached(SET)?).execute(params![thread.as_str(), phase as u8, since.millis()])?
            }
            None => {
                self.connection.prepare_cached("DELETE FROM timers WHERE thread = ?")?.execute([thread.as_str()])?
            }
        };
        Ok(())
    }

    /// The threads whose timers in this phase started at or before `since`, oldest first.
    pub fn due(&self, phase: Phase, since: Time, limit: u32) -> Result<Vec<Id>> {
        let mut select = (self.connection)
            .prepare_cached("SELECT thread FROM timers WHERE phase = ? AND since <= ? ORDER BY since LIMIT ?")?;
        let ids = select.query_map(params![phase as u8, since.millis(), limit], |row| row.get::<_, String>(0))?;
        ids.map(|id| Ok(Id::new(id?).map_err(|_| Damage)?)).collect()
    }

    pub fn count(&self, phase: Phase) -> Result<i64> {
        Ok(self.connection.query_row("SELECT count(*) FROM timers WHERE phase = ?", [phase as u8], |row| row.get(0))?)
    }
}

fn crc(key: &[u8], value: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(key);
    hasher.update(value);
    hasher.finalize()
}

fn verified<'a>(row: &'a Row) -> Result<(&'a [u8], &'a [u8])> {
    let (key, value) = (row.get_ref(0)?.as_blob()?, row.get_ref(1)?.as_blob()?);
    ensure!(row.get::<_, u32>(2)? == crc(key, value), Damage);
    Ok((key, value))
}
