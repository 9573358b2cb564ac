//! The large parts. Each is appended under a number, which its thread's record keeps, so the file needs no index.

use std::path::Path;

use anyhow::Result;
use rusqlite::params;

use super::database::{Damage, Database, checksum, verified};
use crate::contract::Id;

/// Larger pages take fewer system calls to write, and cost more to read for one part.
const PAGE_BYTES: usize = 16 * 1024;

pub(super) struct Texts(pub Database);

impl Texts {
    pub fn open(path: &Path) -> Result<Self> {
        Database::open(path, PAGE_BYTES, "CREATE TABLE IF NOT EXISTS texts (crc INTEGER, part BLOB)").map(Self)
    }

    pub fn add(&self, thread: &Id, part: &[u8]) -> Result<i64> {
        self.0.statement("INSERT INTO texts VALUES (?, ?)")?.execute(params![checksum(thread.as_str(), part), part])?;
        Ok(self.0.inserted())
    }

    pub fn read(&self, thread: &Id, number: i64) -> Result<Vec<u8>> {
        let mut select = self.0.statement("SELECT part, crc FROM texts WHERE rowid = ?")?;
        verified(thread.as_str(), select.query([number])?.next()?.ok_or(Damage)?)
    }

    pub fn remove(&self, number: i64) -> Result<()> {
        self.0.statement("DELETE FROM texts WHERE rowid = ?")?.execute([number])?;
        Ok(())
    }
}
