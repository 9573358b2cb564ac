//! Threads files: whole threads as JSON Lines, or questions as CSV or TSV.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::fields::Misread;
use super::records::MAX_ROW_BYTES;
use super::table::{Cells, MAX_PREAMBLE_LINES, Table};
use super::thread::{Answers, Needs, parse_thread, read_thread};
use super::{BadLines, Input, Reporter, Warning};
use crate::model::thread::WholeThread;

const TEXT_COLUMNS: &[&str] = &["title", "body"];

/// The rows of a threads file, in order. Parsing is a separate step, so that it can run on other cores.
pub struct ThreadsFile {
    pub reporter: Reporter,
    source: Source,
    has_rows: bool,
    needs: Needs,
}

enum Source {
    /// `spare` is a line that has been parsed, whose memory can take the next.
    Lines {
        input: Input,
        first: Option<Vec<u8>>,
        spare: Vec<u8>,
    },
    Table(Table),
}

/// One thread, not yet parsed.
pub struct Row {
    pub line: u64,
    content: Content,
    needs: Needs,
}

enum Content {
    Json(Vec<u8>),
    Cells(Cells),
}

/// Every thread of these files.
pub fn read_threads(paths: &[PathBuf], bad_lines: &BadLines) -> Result<Vec<WholeThread>> {
    let mut threads = Vec::new();
    for path in paths {
        for thread in ThreadsFile::open(path, bad_lines)?.threads() {
            threads.push(thread?);
        }
    }
    Ok(threads)
}

impl ThreadsFile {
    /// For a command that learns from labels.
    pub fn open(path: &Path, bad_lines: &BadLines) -> Result<Self> {
        Self::read(Input::open(path, bad_lines)?)
    }

    pub(super) fn read(input: Input) -> Result<Self> {
        let needs = Needs { labels: true, history: false };
        Ok(Self { reporter: input.reporter.clone(), source: Source::open(input)?, has_rows: false, needs })
    }

    pub fn needing(self, needs: Needs) -> Self {
        Self { needs, ..self }
    }

    /// Its threads, with bad lines reported and left out. An error means that the file cannot be read any further.
    pub fn threads<A: Answers>(mut self) -> impl Iterator<Item = Result<WholeThread<A>>> {
        std::iter::from_fn(move || {
            loop {
                let thread = self.next()?.map(|row| {
                    let thread = row.parse(&self.reporter);
                    if let (Content::Json(line), Source::Lines { spare, .. }) = (row.content, &mut self.source) {
                        *spare = line;
                    }
                    thread
                });
                if let Some(thread) = thread.transpose() {
                    return Some(thread);
                }
            }
        })
    }
}

impl Source {
    fn open(mut input: Input) -> Result<Self> {
        let (mut line, mut preamble, mut advice, name) = (Vec::new(), Vec::new(), None, input.reporter.name.clone());
        while preamble.len() < MAX_PREAMBLE_LINES && input.read_line(&mut line, MAX_ROW_BYTES)? {
            if matches!(line.trim_ascii_start(), [b'{', ..] | [b'"', b'{', ..]) {
                preamble.into_iter().for_each(|line| input.reporter.refuse(line, "a thread is one JSON object"));
                ensure!(
                    line.trim_ascii() != b"{",
                    "{name} is indented JSON; write one thread a line, as `jq -c .` does"
                );
                return Ok(Self::Lines { input, first: Some(line), spare: Vec::new() });
            }
            ensure!(
                !matches!(line.trim_ascii(), [b'['] | [b'[', b'{', ..]),
                "{name} is a JSON array; write one thread a line, as `jq -c '.[]'` does"
            );
            if let Some(delimiter) = Table::delimiter(&line, TEXT_COLUMNS) {
                return Ok(Self::Table(Table::new(line, delimiter, TEXT_COLUMNS, input)?));
            }
            advice = advice.or_else(|| Table::advice(&line, TEXT_COLUMNS));
            preamble.push(input.line);
        }
        ensure!(
            preamble.is_empty(),
            "{name} is neither JSON Lines nor a table with a `title` or `body` column in its header{}",
            advice.unwrap_or_default()
        );
        Ok(Self::Lines { input, first: None, spare: Vec::new() })
    }

    fn next(&mut self) -> Result<Option<(u64, Content)>> {
        let (input, first, spare) = match self {
            Self::Table(table) => return Ok(table.next_row()?.map(|(line, cells)| (line, Content::Cells(cells)))),
            Self::Lines { input, first, spare } => (input, first.take(), spare),
        };
        let is_first = first.is_some();
        let mut json = first.unwrap_or_else(|| std::mem::take(spare));
        let found = is_first || input.read_line(&mut json, MAX_ROW_BYTES)?;
        Ok(found.then_some((input.line, Content::Json(json))))
    }
}

impl Iterator for ThreadsFile {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Result<Row>> {
        let next = self.source.next().transpose();
        self.has_rows |= next.is_some();
        if !self.has_rows {
            self.reporter.warn(1, Warning::Other("the file holds no threads"));
        }
        Some(next?.map(|(line, content)| Row { line, content, needs: self.needs }))
    }
}

impl Row {
    /// The thread, or nothing after reporting what is wrong with it.
    pub fn parse<A: Answers>(&self, reporter: &Reporter) -> Option<WholeThread<A>> {
        let warn = &mut |warning: Warning| reporter.warn(self.line, warning);
        let thread = match &self.content {
            Content::Cells(cells) => read_thread(cells.fields(), self.needs, warn),
            Content::Json(bytes) => match str::from_utf8(bytes) {
                Ok(json) => parse_thread(json, self.needs, warn),
                Err(error) => Err(Misread::new(format!("not UTF-8: {error}"))),
            },
        };
        let mut thread: WholeThread<A> = thread.map_err(|misread| reporter.refuse(self.line, misread)).ok()?;
        thread.id.get_or_insert_with(|| self.line.into());
        Some(thread)
    }
}
