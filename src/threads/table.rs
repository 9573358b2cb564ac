//! Questions in a CSV or TSV file, as spreadsheets save them.

use std::io::{Cursor, Read};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::file::{Content, Row};
use crate::input::{Input, Reporter};

/// Follows the file as a last row. The parser lets an open quote run to the end, and then this ends up inside it.
const END_MARK: &[u8] = b"\n\xff";

pub struct Table {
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

fn holds_text(column: &str) -> bool {
    matches!(column, "title" | "body")
}

impl Table {
    /// If `line` is a header, what separates its columns.
    pub fn header_delimiter(line: &[u8]) -> Option<u8> {
        let width = |delimiter| {
            let columns = columns(&mut reader(line, delimiter)).ok()?;
            columns.iter().any(|name| holds_text(name)).then_some((columns.len(), delimiter == b','))
        };
        b",;\t|"
            .iter()
            .copied()
            .filter(|&delimiter| width(delimiter).is_some())
            .max_by_key(|&delimiter| width(delimiter))
    }

    pub fn new(header: Vec<u8>, delimiter: u8, rest: Input) -> Result<Self> {
        let text = Cursor::new(header).chain(rest.reader).chain(END_MARK);
        let mut reader = reader::<Box<dyn Read + Send>>(Box::new(text), delimiter);
        let columns = columns(&mut reader)?;
        for (index, name) in columns.iter().enumerate() {
            let repeated = !name.is_empty() && columns[..index].contains(name);
            ensure!(!repeated, "{}:{}: two columns are named `{name}`", rest.reporter.name, rest.line);
        }
        Ok(Self { reader, columns, lines_above: rest.line - 1 })
    }

    pub fn next_row(&mut self, reporter: &Reporter) -> Result<Option<Row>> {
        let mut record = csv::ByteRecord::new();
        while self.reader.read_byte_record(&mut record).with_context(|| format!("cannot read {}", reporter.name))? {
            let line = self.lines_above + record.position().map_or(0, csv::Position::line);
            match self.cells(&record) {
                Ok(cells) if cells.is_empty() => {}
                Ok(cells) => return Ok(Some(Row { line, content: Content::Cells(cells.into()) })),
                Err(error) => reporter.refuse(line, error),
            }
        }
        Ok(None)
    }

    fn cells(&self, record: &csv::ByteRecord) -> Result<serde_json::Map<String, Value>> {
        let mut cells = serde_json::Map::new();
        ensure!(!record.as_slice().ends_with(END_MARK), "a quote is never closed, so the rest of the file is one cell");
        if record.as_slice() == END_MARK.trim_ascii() {
            return Ok(cells);
        }
        for (index, cell) in record.iter().enumerate() {
            let cell = str::from_utf8(cell).context("not UTF-8: save the file as \"CSV UTF-8\"")?.trim();
            if !cell.is_empty() {
                let name =
                    self.columns.get(index).context("more cells than columns: quote text that holds the separator")?;
                cells.insert(name.clone(), value(name, cell));
            }
        }
        let reaches_text = self.columns.iter().take(record.len()).any(|name| holds_text(name));
        ensure!(reaches_text || cells.is_empty(), "the row ends before the title and the body");
        // A count, as some exports have, and not the answers themselves.
        cells.remove("answers");
        Ok(cells)
    }
}

fn value(column: &str, cell: &str) -> Value {
    match (column, cell.to_ascii_lowercase().as_str()) {
        ("tags", _) => {
            let tags = cell.split([',', ';', '|', '<', '>', '[', ']']).map(|tag| tag.trim().trim_matches(['"', '\'']));
            tags.filter(|tag| !tag.is_empty()).collect()
        }
        ("poll", "true" | "yes" | "1") => true.into(),
        ("poll", "false" | "no" | "0") => false.into(),
        _ => cell.into(),
    }
}
