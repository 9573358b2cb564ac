//! A document as aligned text, which is also Markdown.

use std::fmt::{self, Display};

use unicode_width::UnicodeWidthStr;

use super::{Document, Section};

impl Display for Document {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{}", printable(&self.summary))?;
        self.sections.iter().try_for_each(|section| write!(out, "\n{section}"))
    }
}

impl Display for Section {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "## {}\n", self.title)?;
        if !self.note.is_empty() {
            writeln!(out, "{}\n", printable(&self.note))?;
        }
        let body = self.rows.iter().map(|row| row.iter().map(printable).collect());
        let rows: Vec<Vec<_>> = [self.columns.iter().map(printable).collect()].into_iter().chain(body).collect();
        let layout =
            |column: usize| (rows.iter().map(|row| row[column].width()).fold(0, usize::max), self.is_text(column));
        let layouts: Vec<_> = (0..self.columns.len()).map(layout).collect();
        for (number, row) in rows.iter().enumerate() {
            for (cell, &(width, is_text)) in row.iter().zip(&layouts) {
                let padding = " ".repeat(width - cell.width());
                if is_text { write!(out, "| {cell}{padding} ") } else { write!(out, "| {padding}{cell} ") }?;
            }
            writeln!(out, "|")?;
            if number == 0 {
                for &(width, is_text) in &layouts {
                    write!(out, "|{}{}", "-".repeat(width + 1), if is_text { '-' } else { ':' })?;
                }
                writeln!(out, "|")?;
            }
        }
        Ok(())
    }
}

/// Names come from users' files, and must neither steer the terminal nor split a cell.
fn printable(text: impl Display) -> String {
    text.to_string().replace(char::is_control, " ").replace('|', "\\|")
}
