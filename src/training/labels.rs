//! Labels that are kept apart from their threads, and joined to them by id.

use std::io::{Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use foldhash::HashMap;
use serde::Deserialize;

use crate::contract::{Id, Orientation};
use crate::input::{BadLines, Input};
use crate::threads::Thread;

const MAX_HEADER_BYTES: usize = 64 * 1024;

/// The chance that a label marked `leaning` is wrong.
const LEANING_DOUBT: f32 = 0.2;

/// Probabilities of subjective, by thread.
#[derive(Clone, Debug, Default)]
pub struct Labels(HashMap<Id, Vec<f32>>);

#[derive(Deserialize)]
struct Row {
    id: String,
    label: Option<String>,
    certainty: Option<String>,
    p_subjective: Option<String>,
}

impl Labels {
    /// Adds a CSV or TSV table with an `id` column, and `p_subjective` or `label` and perhaps `certainty`.
    pub fn read(&mut self, path: &Path, bad_lines: &BadLines) -> Result<()> {
        let (mut input, mut header) = (Input::open(path, bad_lines)?, Vec::new());
        input.read_line(&mut header, MAX_HEADER_BYTES)?;
        let delimiter = header.iter().copied().find(|byte| b"\t,;".contains(byte)).unwrap_or(b'\t');
        let text = Cursor::new(header.to_ascii_lowercase()).chain(input.reader);
        let mut table =
            csv::ReaderBuilder::new().delimiter(delimiter).flexible(true).trim(csv::Trim::All).from_reader(text);
        let columns = table.byte_headers()?.clone();
        let has = |name: &str| columns.iter().any(|column| column == name.as_bytes());
        ensure!(
            has("id") && (has("label") || has("p_subjective")),
            "the first line of {} must name the columns `id` and either `label` or `p_subjective`, as CSV or TSV",
            input.reporter.name
        );
        for record in table.byte_records() {
            let record = record.with_context(|| format!("cannot read {}", input.reporter.name))?;
            if record.iter().all(<[u8]>::is_empty) {
                continue;
            }
            match record.deserialize(Some(&columns)).context("cells are missing or not UTF-8").and_then(Row::judgement)
            {
                Ok((id, p_subjective)) => self.0.entry(id).or_default().push(p_subjective),
                Err(error) => {
                    input.reporter.refuse(input.line - 1 + record.position().map_or(0, csv::Position::line), error)
                }
            }
        }
        Ok(())
    }

    /// The thread's own label comes first.
    pub fn target(&self, thread: &Thread) -> Option<f32> {
        let own = thread.label.map(|label| f32::from(label == Orientation::Subjective));
        own.or_else(|| self.get(thread.id.as_ref()?))
    }

    /// The mean, where several rows judge the thread.
    pub fn get(&self, id: &Id) -> Option<f32> {
        self.0.get(id).map(|all| all.iter().sum::<f32>() / all.len() as f32)
    }
}

impl Row {
    fn judgement(self) -> Result<(Id, f32)> {
        let p_subjective = match (self.p_subjective, self.label) {
            (Some(number), _) => {
                let number = number.replace(',', ".").parse().ok().filter(|number| (0.0..=1.0).contains(number));
                number.context("p_subjective must be a number between 0 and 1")?
            }
            (None, Some(label)) => {
                let leaning = self.certainty.is_some_and(|certainty| certainty.eq_ignore_ascii_case("leaning"));
                let doubt = if leaning { LEANING_DOUBT } else { 0.0 };
                match label.parse().context("the label is neither subjective nor objective")? {
                    Orientation::Objective => doubt,
                    Orientation::Subjective => 1.0 - doubt,
                }
            }
            (None, None) => bail!("no label or p_subjective"),
        };
        Ok((Id::new(self.id)?, p_subjective))
    }
}
