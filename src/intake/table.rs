//! A CSV or TSV file, as spreadsheets save it.

use std::collections::BTreeMap;
use std::io::{Cursor, Read};

use anyhow::{Context, Result, bail, ensure};

use super::{Input, Reporter};

/// Follows the file as a last row. The parser lets an open quote run to the end, and then this ends up inside it.
const END_MARK: &[u8] = b"\n\xff";

/// How many lines may stand above the header.
pub const MAX_PREAMBLE_LINES: usize = 20;

/// The cells of a row that are not empty, by column.
pub type Cells = BTreeMap<String, String>;

/// Whether a column holds what the table is read for.
type IsMain = fn(&str) -> bool;

pub struct Table {
    is_main: IsMain,
    reader: csv::Reader<Box<dyn Read + Send>>,
    columns: Vec<String>,
    lines_above: u64,
}

fn reader<R: Read>(text: R, delimiter: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new().delimiter(delimiter).flexible(true).from_reader(text)
}

fn columns<R: Read>(reader: &mut csv::Reader<R>) -> csv::Result<Vec<String>> {
    Ok(reader.headers()?.iter().map(|name| name.trim().to_lowercase().replace([' ', '-'], "_")).collect())
}

impl Table {
    /// If `line` is a header, what separates its columns.
    pub fn header_delimiter(line: &[u8], is_main: IsMain) -> Option<u8> {
        let width = |delimiter| {
            let columns = columns(&mut reader(line, delimiter)).ok()?;
            columns.iter().any(|name| is_main(name)).then_some((columns.len(), delimiter == b','))
        };
        b",;\t|"
            .iter()
            .copied()
            .filter(|&delimiter| width(delimiter).is_some())
            .max_by_key(|&delimiter| width(delimiter))
    }

    pub fn new(header: Vec<u8>, delimiter: u8, is_main: IsMain, rest: Input) -> Result<Self> {
        let text = Cursor::new(header).chain(rest.reader).chain(END_MARK);
        let mut reader = reader::<Box<dyn Read + Send>>(Box::new(text), delimiter);
        let columns = columns(&mut reader)?;
        for (index, name) in columns.iter().enumerate() {
            let repeated = !name.is_empty() && columns[..index].contains(name);
            ensure!(!repeated, "{}:{}: two columns are named `{name}`", rest.reporter.name, rest.line);
        }
        Ok(Self { is_main, reader, columns, lines_above: rest.line - 1 })
    }

    /// With its line. Bad rows are reported and left out.
    pub fn next_row(&mut self, reporter: &Reporter) -> Result<Option<(u64, Cells)>> {
        let mut record = csv::ByteRecord::new();
        while self.reader.read_byte_record(&mut record).with_context(|| format!("cannot read {}", reporter.name))? {
            let line = self.lines_above + record.position().map_or(0, csv::Position::line);
            match self.cells(&record) {
                Ok(cells) if cells.is_empty() => {}
                Ok(cells) => return Ok(Some((line, cells))),
                Err(error) => reporter.refuse(line, error),
            }
        }
        Ok(None)
    }

    fn cells(&self, record: &csv::ByteRecord) -> Result<Cells> {
        let mut cells = Cells::new();
        ensure!(!record.as_slice().ends_with(END_MARK), "a quote is never closed, so the rest of the file is one cell");
        if record.as_slice() == END_MARK.trim_ascii() {
            return Ok(cells);
        }
        for (index, cell) in record.iter().enumerate() {
            let cell = str::from_utf8(cell).context("not UTF-8: save the file as \"CSV UTF-8\"")?.trim();
            if !cell.is_empty() {
                let name =
                    self.columns.get(index).context("more cells than columns: quote text that holds the separator")?;
                cells.insert(name.clone(), cell.into());
            }
        }
        let missed = self.columns.iter().position(|name| (self.is_main)(name)).filter(|&first| first >= record.len());
        if let Some(first) = missed.filter(|_| !cells.is_empty()) {
            bail!("the row ends before the {}", self.columns[first]);
        }
        Ok(cells)
    }
}
