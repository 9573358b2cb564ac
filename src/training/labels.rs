//! Labels that are kept apart from their threads, and joined to them by id.

use std::path::Path;

use anyhow::{Context, Result, bail};
use foldhash::HashMap;

use crate::contract::{Id, Orientation};
use crate::input::{BadLines, Input};
use crate::table::{Cells, MAX_PREAMBLE_LINES, Table};
use crate::threads::Thread;

const MAX_HEADER_BYTES: usize = 64 * 1024;

/// The chance that a label marked `leaning` is wrong.
const LEANING_DOUBT: f32 = 0.2;

/// Probabilities of subjective, by thread.
#[derive(Clone, Debug, Default)]
pub struct Labels(HashMap<Id, Vec<f32>>);

impl Labels {
    /// Adds a CSV or TSV table with an `id` column, and `p_subjective` or `label` and perhaps `certainty`.
    pub fn read(&mut self, path: &Path, bad_lines: &BadLines) -> Result<()> {
        let input = Input::open(path, bad_lines)?;
        let reporter = input.reporter.clone();
        let mut table = table(input)?;
        while let Some((line, cells)) = table.next_row(&reporter)? {
            match judgement(&cells) {
                Ok((id, p_subjective)) => self.0.entry(id).or_default().push(p_subjective),
                Err(error) => reporter.refuse(line, error),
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

fn table(mut input: Input) -> Result<Table> {
    let (judges, mut line) = (|column: &str| matches!(column, "label" | "p_subjective"), Vec::new());
    for _ in 0..MAX_PREAMBLE_LINES {
        input.read_line(&mut line, MAX_HEADER_BYTES)?;
        let has_id = Table::header_delimiter(&line, |column| column == "id").is_some();
        if let Some(delimiter) = Table::header_delimiter(&line, judges).filter(|_| has_id) {
            return Table::new(line, delimiter, judges, input);
        }
    }
    bail!("{} needs a header with the columns `id` and either `label` or `p_subjective`", input.reporter.name)
}

fn judgement(cells: &Cells) -> Result<(Id, f32)> {
    let p_subjective = match (cells.get("p_subjective"), cells.get("label")) {
        (Some(number), _) => {
            let number = number.replace(',', ".").parse().ok().filter(|number| (0.0..=1.0).contains(number));
            number.context("p_subjective must be a number between 0 and 1")?
        }
        (None, Some(label)) => {
            let leaning = cells.get("certainty").is_some_and(|certainty| certainty.eq_ignore_ascii_case("leaning"));
            let doubt = if leaning { LEANING_DOUBT } else { 0.0 };
            match label.parse().context("the label is neither subjective nor objective")? {
                Orientation::Objective => doubt,
                Orientation::Subjective => 1.0 - doubt,
            }
        }
        (None, None) => bail!("no label or p_subjective"),
    };
    Ok((Id::new(cells.get("id").context("no id")?)?, p_subjective))
}
