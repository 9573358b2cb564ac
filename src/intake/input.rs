//! The files that commands read: opening them, showing progress, and reporting bad lines.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;

use super::warning::{Given, Warning};
use crate::telemetry::progress;

/// Counts the lines that a command refused, so that it can finish the rest and then fail.
#[derive(Clone, Default)]
pub struct BadLines(Arc<AtomicU64>);

#[derive(Debug, thiserror::Error)]
#[error("{0} of the input's lines could not be used; the rest were")]
pub struct SomeLinesRefused(u64);

impl BadLines {
    pub fn verdict(&self) -> Result<(), SomeLinesRefused> {
        match self.0.load(Ordering::Relaxed) {
            0 => Ok(()),
            count => Err(SomeLinesRefused(count)),
        }
    }
}

/// Reports the bad lines of one file.
#[derive(Clone)]
pub struct Reporter {
    pub name: Arc<str>,
    bar: ProgressBar,
    bad_lines: BadLines,
    warnings: Arc<Given>,
}

impl Reporter {
    pub fn refuse(&self, line: u64, cause: impl Display) {
        self.bad_lines.0.fetch_add(1, Ordering::Relaxed);
        self.remark(line, cause);
    }

    /// Says something about a line without failing the command, unless it was said of an earlier one.
    pub fn warn(&self, line: u64, warning: Warning) {
        if self.warnings.add(&warning) {
            self.remark(line, format_args!("warning: {warning}"));
        }
    }

    pub fn remark(&self, line: u64, remark: impl Display) {
        self.bar.suspend(|| eprintln!("{}:{line}: {remark}", self.name));
    }
}

/// A text file, or standard input for `-`. Either may be compressed with gzip or zstd.
pub struct Input {
    pub reader: BufReader<Box<dyn Read + Send>>,
    pub reporter: Reporter,
    /// The number of the line that was read last.
    pub line: u64,
}

/// How files start that people take for text, and what to do with each.
const NOT_TEXT: [(&[u8], &str); 4] = [
    (b"PK\x03\x04", "it is a spreadsheet's workbook or a zip archive: save it as \"CSV UTF-8\", or unpack it"),
    (b"\xd0\xcf\x11\xe0", "it is an Excel workbook: save it as \"CSV UTF-8\""),
    (b"7z\xbc\xaf", "it is a 7-Zip archive: unpack it"),
    (b"PAR1\x15", "it is a Parquet file: export it as JSON Lines or CSV"),
];

fn unpack(mut bytes: Box<dyn Read + Send>) -> Result<Box<dyn Read + Send>> {
    /// The library tells a format by this many, and refuses a shorter file.
    const MAGIC_BYTES: usize = 5;
    let mut start = Vec::new();
    let is_short = bytes.by_ref().take(MAGIC_BYTES as u64).read_to_end(&mut start)? < MAGIC_BYTES;
    if let Some((_, advice)) = NOT_TEXT.iter().find(|(magic, _)| start.starts_with(magic)) {
        bail!(*advice);
    }
    let start = io::Cursor::new(start);
    if is_short {
        return Ok(Box::new(start));
    }
    let unpacked = niffler::send::get_reader(Box::new(start.chain(bytes)));
    Ok(unpacked.context("of compressed files, only gzip and zstd are read")?.0)
}

impl Input {
    pub fn open(path: &Path, bad_lines: &BadLines) -> Result<Self> {
        let name = path.display().to_string();
        let (bytes, bar): (Box<dyn Read + Send>, _) = if name == "-" {
            (Box::new(io::stdin()), ProgressBar::hidden())
        } else {
            let file = File::open(path).with_context(|| format!("cannot open {name}"))?;
            let metadata = file.metadata()?;
            ensure!(!metadata.is_dir(), "{name} is a folder, not a file");
            let bar = progress(&name, metadata.is_file().then_some(metadata.len()));
            (Box::new(bar.wrap_read(file)), bar)
        };
        let bytes = unpack(bytes).with_context(|| format!("cannot read {name}"))?;
        let text = encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        Ok(Self {
            reader: BufReader::with_capacity(128 * 1024, Box::new(text)),
            reporter: Reporter { name: name.into(), bar, bad_lines: bad_lines.clone(), warnings: Arc::default() },
            line: 0,
        })
    }

    /// Puts the next line that is not blank in `line`, and says whether there was one. Longer lines are refused.
    pub fn read_line(&mut self, line: &mut Vec<u8>, max_bytes: usize) -> Result<bool> {
        self.try_read_line(line, max_bytes).with_context(|| format!("cannot read {}", self.reporter.name))
    }

    fn try_read_line(&mut self, line: &mut Vec<u8>, max_bytes: usize) -> io::Result<bool> {
        loop {
            line.clear();
            // Most lines lie whole in the buffer, where this search is quicker than the standard library's.
            if let Some(end) = memchr::memchr(b'\n', self.reader.buffer()).filter(|&end| end <= max_bytes) {
                line.extend(&self.reader.buffer()[..=end]);
                self.reader.consume(line.len());
            } else if self.reader.by_ref().take(max_bytes as u64 + 1).read_until(b'\n', line)? == 0 {
                return Ok(false);
            }
            self.line += 1;
            if line.len() > max_bytes && !line.ends_with(b"\n") {
                self.reporter.refuse(self.line, format_args!("longer than the limit of {max_bytes} bytes"));
                self.reader.skip_until(b'\n')?;
            } else if !line.trim_ascii().is_empty() {
                return Ok(true);
            }
        }
    }
}
