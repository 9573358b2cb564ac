//! A backup file: a first line, and then one zstd stream, with a checksum, of the model's snapshot and each changelog
//! record's key and value. Each of these follows its length, and keeps its own format version.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use super::ModelReplica;

const FIRST_LINE: &[u8] = b"askroute backup 1\n";

/// It holds users' text, and a temporary file is for its owner alone.
pub struct BackupWriter<'a> {
    encoder: zstd::Encoder<'static, NamedTempFile>,
    path: &'a Path,
}

impl<'a> BackupWriter<'a> {
    pub fn new(path: &'a Path, replica: &ModelReplica) -> Result<Self> {
        ensure!(!path.exists() || path.is_file(), "{} is no ordinary file", path.display());
        let file = NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")));
        let mut file = file.with_context(|| format!("cannot write {}", path.display()))?;
        file.write_all(FIRST_LINE)?;
        let mut writer = Self { encoder: zstd::Encoder::new(file, zstd::DEFAULT_COMPRESSION_LEVEL)?, path };
        writer.encoder.include_checksum(true)?;
        writer.write(&replica.to_bytes()?).map(|()| writer)
    }

    pub fn add(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.write(key).and_then(|()| self.write(value))
    }

    /// Replaces any earlier file in one step.
    pub fn finish(self) -> Result<()> {
        let file = self.encoder.finish()?;
        file.as_file().sync_all()?;
        Ok(file.persist(self.path).map(drop)?)
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.encoder.write_all(&u32::try_from(bytes.len())?.to_be_bytes())?;
        Ok(self.encoder.write_all(bytes)?)
    }
}

/// Shows `visit` each key and value, and gives the model. Damage may show only at the end.
pub fn read_backup(path: &Path, mut visit: impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<ModelReplica> {
    let mut file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    let mut line = [0; FIRST_LINE.len()];
    let is_ours = file.read_exact(&mut line).is_ok() && line == FIRST_LINE;
    ensure!(is_ours, "{} is no backup, or is one from a newer release", path.display());
    let mut stream = BufReader::new(zstd::Decoder::new(file)?);
    let damaged = || format!("{} is damaged", path.display());
    let replica = ModelReplica::from_bytes(&next(&mut stream).with_context(damaged)?)?;
    while !stream.fill_buf().with_context(damaged)?.is_empty() {
        visit(&next(&mut stream).with_context(damaged)?, &next(&mut stream).with_context(damaged)?)?;
    }
    Ok(replica)
}

fn next(stream: &mut impl Read) -> Result<Vec<u8>> {
    let (mut length, mut bytes) = ([0; 4], Vec::new());
    stream.read_exact(&mut length)?;
    let length = u64::from(u32::from_be_bytes(length));
    ensure!(stream.take(length).read_to_end(&mut bytes)? as u64 == length, "it ends early");
    Ok(bytes)
}
