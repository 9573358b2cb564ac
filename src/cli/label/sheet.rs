//! The CSV file that goes to a spreadsheet and back.
//!
//! Spreadsheets rewrite ids such as 007 and 1e5, so only two columns are read back: `label`, and a `key` that none
//! takes for a number. The key also holds the label's origin, where the labeller cannot tell it.

use std::collections::BTreeMap;
use std::io::{BufReader, Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::Ticket;
use crate::cli::terminal::visible;
use crate::contract::{Id, Judgement, LabelOrigin};
use crate::intake::{BadLines, Fields, Input, Table};
use crate::review::Excerpt;

const COLUMNS: [&str; 6] = ["label", "title", "body", "community", "id", "key"];

/// Opens a key, and stands for the version of its layout.
const KEY_MARK: char = 'k';

/// Without it, Excel reads the file in the system's old encoding.
const BYTE_ORDER_MARK: char = '\u{feff}';

/// A spreadsheet runs a cell that starts with one of these. East Asian ones take the full-width forms too.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

const MAX_QUOTED_CHARS: usize = 40;
const MAX_BYTES: u64 = 512 * 1024 * 1024;

pub(super) fn write(questions: &[(Ticket, Excerpt)], separator: &str) -> Result<String> {
    let mut sheet = format!("{BYTE_ORDER_MARK}{}\r\n", COLUMNS.join(separator));
    for (ticket, Excerpt { title, body }) in questions {
        let ((community, id), key) = (ticket.thread.split(), key(ticket)?);
        let cells: [&str; COLUMNS.len()] =
            ["", title, body, community.as_ref().map_or("", Id::as_str), id.as_str(), &key];
        sheet += &(cells.map(cell).join(separator) + "\r\n");
    }
    Ok(sheet)
}

/// One line of quoted text. A spreadsheet that expects the other separator ignores the quotes and starts a new cell
/// in the middle of the text, so an apostrophe goes before each formula that could open one.
fn cell(text: &str) -> String {
    let (mut cell, mut could_open_cell) = (String::new(), true);
    for c in visible(&Vec::from_iter(text.split_whitespace()).join(" ")).chars() {
        if could_open_cell && FORMULA_STARTS.contains(&c) {
            cell.push('\'');
        }
        could_open_cell = matches!(c, ',' | ';') || (could_open_cell && matches!(c, ' ' | '"'));
        cell.push(c);
    }
    format!("\"{}\"", cell.replace('"', "\"\""))
}

/// The thread and revision in hexadecimal, and a checksum that also covers the origin.
fn key(Ticket { thread, revision, origin }: &Ticket) -> Result<String> {
    let checksum = crc32fast::hash(&postcard::to_stdvec(&(origin, thread, revision))?);
    Ok(format!("{KEY_MARK}{}", hex::encode(postcard::to_stdvec(&(checksum.to_be_bytes(), thread, revision))?)))
}

fn ticket(written: &str) -> Option<Ticket> {
    let written = written.to_lowercase();
    let bytes = hex::decode(written.strip_prefix(KEY_MARK)?).ok()?;
    let (_, thread, revision): ([u8; 4], Id, Option<u32>) = postcard::from_bytes(&bytes).ok()?;
    let tickets =
        [LabelOrigin::Picked, LabelOrigin::Audit].map(|origin| Ticket { thread: thread.clone(), revision, origin });
    tickets.into_iter().find(|ticket| key(ticket).is_ok_and(|key| key == written))
}

/// What a labeller typed.
pub(super) fn judgement(word: &str) -> Option<Judgement> {
    match word.to_lowercase().as_str() {
        "s" | "subjective" => Some(Judgement::Subjective),
        "o" | "objective" => Some(Judgement::Objective),
        "none" => Some(Judgement::None),
        _ => None,
    }
}

/// The rows that have a label. Bad ones are reported and left out.
pub(super) fn read(path: &Path, bad_lines: &BadLines) -> Result<Vec<(Ticket, Judgement)>> {
    let mut input = Input::open(path, bad_lines)?;
    let (reporter, mut bytes) = (input.reporter.clone(), Vec::new());
    input
        .reader
        .by_ref()
        .take(MAX_BYTES + 1)
        .read_to_end(&mut bytes)
        .with_context(|| format!("cannot read {}", reporter.name))?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "{} is larger than {MAX_BYTES} bytes", reporter.name);
    // Both columns that count are ASCII, so it does no harm if the posts were saved in an old encoding.
    input.reader = BufReader::new(Box::new(Cursor::new(String::from_utf8_lossy(&bytes).into_owned())));
    let mut table = Table::find(input, &["key"], &["label"])?.with_context(|| {
        format!("{} needs the columns `label` and `key`, as `askroute label pick` writes them", reporter.name)
    })?;
    let mut labels = BTreeMap::<Id, (Ticket, Judgement)>::new();
    while let Some((line, cells)) = table.next_row()? {
        match row(&mut cells.fields()) {
            Ok(Some((ticket, judgement))) => {
                let first = labels.entry(ticket.thread.clone()).or_insert_with(|| (ticket.clone(), judgement));
                if first.1 != judgement {
                    reporter.refuse(line, "an earlier row gives this question another label");
                } else if ticket.origin.is_audit() {
                    // Where sheets were joined, a question that one picked and another drew belongs to the audit.
                    first.0 = ticket;
                }
            }
            Ok(None) => {}
            Err(error) => reporter.refuse(line, error),
        }
    }
    ensure!(!labels.is_empty(), "{} has no labels: put subjective or objective in its `label` column", reporter.name);
    Ok(labels.into_values().collect())
}

fn row(fields: &mut Fields) -> Result<Option<(Ticket, Judgement)>> {
    let Some(word) = fields.take::<String>("label")? else { return Ok(None) };
    let Some(judgement) = judgement(&word) else {
        let word = String::from_iter(word.chars().take(MAX_QUOTED_CHARS));
        bail!("label is {word:?}: expected subjective, objective, s, o, none, or an empty cell");
    };
    let ticket =
        ticket(&fields.require::<String>("key")?).context("the key is damaged: leave that column as it was")?;
    Ok(Some((ticket, judgement)))
}
