//! Splits CSV or TSV into rows of cells.
//!
//! The `csv` crate takes any later quote for the end of a quoted cell, and says nothing, so one title that starts with
//! a quote swallows the rows below it. Here a cell is quoted only if it is closed as RFC 4180 says.

use std::io::{self, BufRead, Read};

/// The most that is held in search of a row's end.
pub const MAX_ROW_BYTES: usize = 64 * 1024 * 1024;

const TAB: u8 = b'\t';

pub struct Records {
    more: Box<dyn BufRead + Send>,
    delimiter: u8,
    /// Whole lines, of which those from `at` on are still to be split.
    buffer: Vec<u8>,
    at: usize,
    /// The number of the line that `at` is in.
    line: u64,
}

pub struct TableLine {
    pub line: u64,
    pub cells: Result<Vec<String>, &'static str>,
}

enum Quote {
    /// At this place.
    Closed(usize),
    /// The next quote, at this place, is in the middle of a cell.
    Stray(usize),
    NeverClosed,
}

impl Records {
    /// `start` is the whole line with this number, and `more` all that follows it.
    pub fn new(start: Vec<u8>, line: u64, more: Box<dyn BufRead + Send>, delimiter: u8) -> Self {
        Self { more, delimiter, buffer: start, at: 0, line }
    }

    pub fn next(&mut self) -> io::Result<Option<TableLine>> {
        if self.at > self.buffer.len() / 2 {
            self.buffer.drain(..std::mem::take(&mut self.at));
        }
        if self.at == self.buffer.len() && !self.read_line()? {
            return Ok(None);
        }
        let (start, line) = (self.at, self.line);
        let cells = self.cells()?;
        self.at = self.after_line(self.at);
        self.line += line_breaks(&self.buffer[start..self.at]);
        Ok(Some(TableLine { line, cells }))
    }

    /// Stops within the row's last line.
    fn cells(&mut self) -> io::Result<Result<Vec<String>, &'static str>> {
        let (mut first_line, mut cells) = (Some(self.at), Vec::new());
        loop {
            let start = self.at;
            let quote = if self.buffer.get(start) == Some(&b'"') { Some(self.follow_quote()?) } else { None };
            let has_lines = |end: usize| memchr::memchr2(b'\r', b'\n', &self.buffer[start..end]).is_some();
            let mut joins_rows = |end| has_lines(end) && first_line.take().is_some_and(|row| self.are_rows(row));
            // Most programs that write tabs quote nothing, so there a quote that is not closed is only text.
            let cell = match quote {
                Some(Quote::Closed(end)) if !(self.delimiter == TAB && joins_rows(end)) => {
                    self.at = self.end_of_cell(end);
                    unquote(&self.buffer[start + 1..end])
                }
                Some(Quote::NeverClosed) if self.delimiter != TAB => {
                    self.at = self.buffer.len();
                    return Ok(Err("a quote is never closed, so the rest of the file is one cell"));
                }
                Some(Quote::Stray(end)) if self.delimiter != TAB && has_lines(end) => {
                    return Ok(Err("a quote is not closed at the end of its cell"));
                }
                _ => {
                    self.at = self.end_of_cell(start);
                    self.buffer[start..self.at].to_vec()
                }
            };
            cells.push(cell);
            if self.buffer.get(self.at) != Some(&self.delimiter) {
                let text = |cell| String::from_utf8(cell).map_err(|_| "not UTF-8: save the file as \"CSV UTF-8\"");
                return Ok(cells.into_iter().map(text).collect());
            }
            self.at += 1;
        }
    }

    fn follow_quote(&mut self) -> io::Result<Quote> {
        let mut from = self.at + 1;
        loop {
            let Some(quote) = memchr::memchr(b'"', &self.buffer[from..]).map(|found| from + found) else {
                from = self.buffer.len();
                match self.read_line()? {
                    true => continue,
                    false => return Ok(Quote::NeverClosed),
                }
            };
            if self.buffer.get(quote + 1) != Some(&b'"') {
                let after = self.buffer[quote + 1..].iter().find(|&&byte| byte != b' ');
                let ends_cell = after.is_none_or(|byte| [self.delimiter, b'\r', b'\n'].contains(byte));
                return Ok(if ends_cell { Quote::Closed(quote) } else { Quote::Stray(quote) });
            }
            from = quote + 2;
        }
    }

    /// Whether the line that starts here and the next look like two rows, which an inch mark would otherwise join.
    fn are_rows(&self, start: usize) -> bool {
        let tabs = |start: usize| {
            let line = &self.buffer[start..self.after_line(start)];
            memchr::memchr_iter(TAB, line.trim_ascii_start()).count()
        };
        tabs(start) > 0 && tabs(start) == tabs(self.after_line(start))
    }

    fn end_of_cell(&self, from: usize) -> usize {
        memchr::memchr3(self.delimiter, b'\r', b'\n', &self.buffer[from..]).map_or(self.buffer.len(), |end| from + end)
    }

    fn after_line(&self, from: usize) -> usize {
        let Some(end) = memchr::memchr2(b'\r', b'\n', &self.buffer[from..]) else { return self.buffer.len() };
        from + end + if self.buffer[from + end..].starts_with(b"\r\n") { 2 } else { 1 }
    }

    fn read_line(&mut self) -> io::Result<bool> {
        let read = self.more.by_ref().take(MAX_ROW_BYTES as u64 + 1).read_until(b'\n', &mut self.buffer)?;
        if self.buffer.len() - self.at > MAX_ROW_BYTES {
            let cause = format!("the row at line {} is over {MAX_ROW_BYTES} bytes: is a quote left open?", self.line);
            return Err(io::Error::other(cause));
        }
        Ok(read > 0)
    }
}

fn line_breaks(text: &[u8]) -> u64 {
    memchr::memchr2_iter(b'\r', b'\n', text).filter(|&at| !text[at..].starts_with(b"\r\n")).count() as u64
}

fn unquote(quoted: &[u8]) -> Vec<u8> {
    let (mut cell, mut from) = (Vec::with_capacity(quoted.len()), 0);
    for second in memchr::memchr_iter(b'"', quoted).skip(1).step_by(2) {
        cell.extend(&quoted[from..second]);
        from = second + 1;
    }
    cell.extend(&quoted[from..]);
    cell
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn records(text: String, delimiter: u8) -> Vec<TableLine> {
        let mut records = Records::new(Vec::new(), 1, Box::new(io::Cursor::new(text)), delimiter);
        std::iter::from_fn(|| records.next().unwrap()).collect()
    }

    proptest! {
        #[test]
        fn what_is_written_as_rfc_4180_says_is_read_back(rows in vec(vec("[aé ,\"\r\n]{0,6}", 1..4), 0..6)) {
            let quote = |cell: &String| match cell.contains([',', '"', '\r', '\n']) {
                true => format!("\"{}\"", cell.replace('"', "\"\"")),
                false => cell.clone(),
            };
            let text = rows.iter().map(|row| Vec::from_iter(row.iter().map(quote)).join(",") + "\r\n").collect();
            prop_assert_eq!(Vec::from_iter(records(text, b',').into_iter().map(|record| record.cells.unwrap())), rows);
        }

        #[test]
        fn no_quotes_make_a_tab_separated_row_unreadable(text in "[a \t\"\r\n]{0,40}") {
            let records = records(text, TAB);
            prop_assert!(records.iter().all(|record| record.cells.is_ok()));
            prop_assert!(records.is_sorted_by(|a, b| a.line < b.line));
        }
    }
}
