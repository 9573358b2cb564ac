//! A CSV or TSV file, as spreadsheets and databases save it.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use foldhash::HashSet;

use super::fields::Fields;
use super::names;
use super::records::{MAX_ROW_BYTES, Records, TableLine};
use super::value::{Value, quoted};
use super::{Input, Reporter};

/// How many lines may stand above the header.
pub const MAX_PREAMBLE_LINES: usize = 20;

/// Each row takes time for every column, however few cells it has.
const MAX_COLUMNS: usize = 1000;

/// Of two that give as many columns, the later is taken.
const DELIMITERS: [u8; 4] = *b"|\t;,";

/// How databases write null.
const NULLS: [&str; 3] = ["", "NULL", "\\N"];

/// The columns that hold what a table is read for. Its header has at least one.
type Main = &'static [&'static str];

pub struct Table {
    reporter: Reporter,
    records: Records,
    columns: Arc<[String]>,
    first_main: usize,
}

/// The cells of a row.
pub struct Cells {
    columns: Arc<[String]>,
    cells: Vec<String>,
}

impl Cells {
    pub fn fields(&self) -> Fields<'_> {
        let value = |index: usize| match self.cells.get(index).map(|cell| cell.trim()) {
            Some(cell) if !NULLS.contains(&cell) => Value::Cell(cell),
            _ => Value::Null,
        };
        // A column with no name, such as a data frame's index, matters only if it holds something.
        let members = self.columns.iter().enumerate().map(|(index, name)| (name.as_str().into(), value(index)));
        Fields::new(members.filter(|(name, value): &(Cow<str>, Value)| !(name.is_empty() && value.is_null())).collect())
    }
}

fn columns(line: &[u8], delimiter: u8) -> Vec<String> {
    let record = Records::new(line.into(), 1, Box::new(std::io::empty()), delimiter).next();
    let names = record.ok().flatten().and_then(|record| record.cells.ok()).unwrap_or_default();
    names.iter().map(|name| name.trim().trim_matches('"').to_owned()).collect()
}

fn first_main(columns: &[String], main: Main) -> Option<usize> {
    columns.iter().position(|column| main.iter().any(|name| names::same(column, name)))
}

impl Table {
    /// The table whose header is among the input's first lines, and has `required` and one of `main`.
    pub fn find(mut input: Input, required: Main, main: Main) -> Result<Option<Self>> {
        let mut line = Vec::new();
        for _ in 0..MAX_PREAMBLE_LINES {
            input.read_line(&mut line, MAX_ROW_BYTES)?;
            if let Some(delimiter) = Self::delimiter(&line, main).filter(|_| Self::delimiter(&line, required).is_some())
            {
                return Self::new(line, delimiter, main, input).map(Some);
            }
        }
        Ok(None)
    }

    /// If `line` is a header, what separates its columns.
    pub(super) fn delimiter(line: &[u8], main: Main) -> Option<u8> {
        let width = |delimiter| {
            let columns = columns(line, delimiter);
            first_main(&columns, main).map(|_| (columns.len(), delimiter))
        };
        DELIMITERS.into_iter().filter_map(width).max_by_key(|&(width, _)| width).map(|(_, delimiter)| delimiter)
    }

    /// For a line that is no header: the column that may have been meant for one of `main`.
    pub(super) fn advice(line: &[u8], main: Main) -> Option<String> {
        let mut columns =
            DELIMITERS.into_iter().map(|delimiter| columns(line, delimiter)).max_by_key(Vec::len)?.into_iter();
        columns
            .find_map(|column| Some(format!("; should {} be \"{}\"?", quoted(&column), names::likely(&column, main)?)))
    }

    pub(super) fn new(header: Vec<u8>, delimiter: u8, main: Main, rest: Input) -> Result<Self> {
        let (columns, mut seen) = (columns(&header, delimiter), HashSet::default());
        ensure!(columns.len() <= MAX_COLUMNS, "{}: a table has at most {MAX_COLUMNS} columns", rest.reporter.name);
        for column in columns.iter().filter(|column| !column.is_empty()) {
            let is_new = seen.insert(column.to_lowercase().replace([' ', '-'], "_"));
            ensure!(is_new, "{}:{}: two columns are named `{column}`", rest.reporter.name, rest.line);
        }
        let first_main = first_main(&columns, main).context("the header has no column to read")?;
        let mut records = Records::new(header, rest.line, Box::new(rest.reader), delimiter);
        records.next()?;
        Ok(Self { reporter: rest.reporter, records, columns: columns.into(), first_main })
    }

    /// With its line. Bad rows are reported and left out.
    pub fn next_row(&mut self) -> Result<Option<(u64, Cells)>> {
        while let Some(TableLine { line, cells }) =
            self.records.next().with_context(|| format!("cannot read {}", self.reporter.name))?
        {
            match cells.map_err(anyhow::Error::msg).and_then(|cells| self.fit(cells)) {
                Ok(Some(cells)) => return Ok(Some((line, cells))),
                Ok(None) => {}
                Err(error) => self.reporter.refuse(line, error),
            }
        }
        Ok(None)
    }

    /// Nothing for an empty row, or for the header again, as where files were joined.
    fn fit(&self, cells: Vec<String>) -> Result<Option<Cells>> {
        let Some(last) = cells.iter().rposition(|cell| !cell.trim().is_empty()) else { return Ok(None) };
        ensure!(last < self.columns.len(), "more cells than columns: quote text that holds the separator");
        if cells.len() <= self.first_main {
            bail!("the row ends before the {}", self.columns[self.first_main]);
        }
        let is_header = cells.iter().map(|cell| cell.trim().trim_start_matches('\u{feff}')).eq(self.columns.iter());
        Ok((!is_header).then(|| Cells { columns: self.columns.clone(), cells }))
    }
}
