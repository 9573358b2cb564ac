//! Threads files: whole threads as JSON Lines, or questions as CSV or TSV.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::de::DeserializeOwned;

use super::cells;
use super::table::{Cells, MAX_PREAMBLE_LINES, Table};
use super::{BadLines, Input, Reporter};
use crate::threads::Thread;

pub const MAX_THREAD_BYTES: usize = 64 * 1024 * 1024;

/// The rows of a threads file, in order. Parsing is a separate step, so that it can run on other cores.
pub struct ThreadsFile {
    pub reporter: Reporter,
    source: Source,
}

enum Source {
    Lines { input: Input, first: Option<Row> },
    Table(Table),
}

/// One thread, not yet parsed.
pub struct Row {
    pub line: u64,
    content: Content,
}

enum Content {
    Json(Vec<u8>),
    Cells(Cells),
}

/// Every thread of these files.
pub fn read_threads(paths: &[PathBuf], bad_lines: &BadLines) -> Result<Vec<Thread>> {
    let mut threads = Vec::new();
    for path in paths {
        for thread in ThreadsFile::open(path, bad_lines)?.threads() {
            threads.push(thread?);
        }
    }
    Ok(threads)
}

impl ThreadsFile {
    pub fn open(path: &Path, bad_lines: &BadLines) -> Result<Self> {
        let mut input = Input::open(path, bad_lines)?;
        let reporter = input.reporter.clone();
        let (mut line, mut preamble) = (Vec::new(), Vec::new());
        while preamble.len() < MAX_PREAMBLE_LINES && input.read_line(&mut line, MAX_THREAD_BYTES)? {
            if line.trim_ascii_start().starts_with(b"{") {
                preamble.into_iter().for_each(|line| reporter.refuse(line, "a thread is one JSON object"));
                let first = Some(Row { line: input.line, content: Content::Json(line) });
                return Ok(Self { reporter, source: Source::Lines { input, first } });
            }
            ensure!(
                !matches!(line.trim_ascii(), [b'['] | [b'[', b'{', ..]),
                "{} is a JSON array; write one thread a line, as `jq -c '.[]'` does",
                reporter.name
            );
            if let Some(delimiter) = Table::header_delimiter(&line, cells::holds_text) {
                return Ok(Self {
                    reporter,
                    source: Source::Table(Table::new(line, delimiter, cells::holds_text, input)?),
                });
            }
            preamble.push(input.line);
        }
        ensure!(
            preamble.is_empty(),
            "{} is neither JSON Lines nor a table with a `title` or `body` column in its header",
            reporter.name
        );
        Ok(Self { reporter, source: Source::Lines { input, first: None } })
    }

    /// Its threads, with bad lines reported and left out. An error means that the file cannot be read any further.
    pub fn threads<A: DeserializeOwned + Default>(self) -> impl Iterator<Item = Result<Thread<A>>> {
        let reporter = self.reporter.clone();
        self.filter_map(move |row| row.map(|row| row.parse(&reporter)).transpose())
    }
}

impl Iterator for ThreadsFile {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Result<Row>> {
        match &mut self.source {
            Source::Table(table) => {
                let row = table.next_row(&self.reporter).transpose()?;
                Some(row.map(|(line, cells)| Row { line, content: Content::Cells(cells) }))
            }
            Source::Lines { input, first } => first.take().map(Ok).or_else(|| {
                let mut line = Vec::with_capacity(1024);
                let found = input.read_line(&mut line, MAX_THREAD_BYTES);
                found.map(|found| found.then_some(Row { line: input.line, content: Content::Json(line) })).transpose()
            }),
        }
    }
}

impl Row {
    /// The thread, or nothing after reporting what is wrong with it.
    pub fn parse<A: DeserializeOwned + Default>(self, reporter: &Reporter) -> Option<Thread<A>> {
        let line = self.line;
        self.try_parse().map_err(|error| reporter.refuse(line, format_args!("{error:#}"))).ok()
    }

    fn try_parse<A: DeserializeOwned + Default>(self) -> Result<Thread<A>> {
        let mut thread: Thread<A> = match self.content {
            Content::Json(bytes) => {
                let json = str::from_utf8(&bytes).context("not UTF-8")?.trim_ascii();
                ensure!(json.starts_with('{'), "a thread is one JSON object");
                crate::json::parse(json).map_err(|error| anyhow!("{error}"))?
            }
            Content::Cells(row) => {
                serde_path_to_error::deserialize(cells::to_json(row)).map_err(|error| anyhow!("{error}"))?
            }
        };
        ensure!(!(thread.title.is_empty() && thread.body.is_empty() && thread.id.is_none()), "no id, title or body");
        thread.id.get_or_insert(self.line.into());
        Ok(thread)
    }
}
