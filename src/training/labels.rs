//! Labels that are kept apart from their threads, and joined to them by id.

use std::path::Path;

use anyhow::{Context, Result, bail};
use foldhash::{HashMap, HashSet};

use crate::contract::{Id, Orientation};
use crate::intake::table::{Cells, MAX_PREAMBLE_LINES, Table};
use crate::intake::{BadLines, Input};
use crate::threads::Thread;

const MAX_HEADER_BYTES: usize = 64 * 1024;

/// The chance that a label marked `leaning` is wrong.
const LEANING_DOUBT: f32 = 0.2;

/// The label of a post that asks nothing, such as an announcement.
const NO_QUESTION: &str = "no_question";

/// What the tables say of each thread.
#[derive(Clone, Debug, Default)]
pub struct Labels {
    p_subjective: HashMap<Id, Vec<f32>>,
    no_question: HashSet<Id>,
}

enum Judgement {
    Question { p_subjective: f32 },
    NoQuestion,
}

impl Labels {
    /// Adds a CSV or TSV table with an `id` column, and `p_subjective` or `label` and perhaps `certainty`.
    pub fn read(&mut self, path: &Path, bad_lines: &BadLines) -> Result<()> {
        let input = Input::open(path, bad_lines)?;
        let reporter = input.reporter.clone();
        let mut table = table(input)?;
        while let Some((line, cells)) = table.next_row(&reporter)? {
            match judgement(&cells) {
                Ok((id, Judgement::Question { p_subjective })) => {
                    self.p_subjective.entry(id).or_default().push(p_subjective);
                }
                Ok((id, Judgement::NoQuestion)) => self.no_question.extend([id]),
                Err(error) => reporter.refuse(line, error),
            }
        }
        Ok(())
    }

    /// The probability of subjective, which a post that asks nothing lacks. The thread's own label comes first.
    pub fn target(&self, thread: &Thread) -> Option<f32> {
        let own = thread.label.map(|label| f32::from(label == Orientation::Subjective));
        own.or_else(|| self.get(thread.id.as_ref()?))
    }

    /// Whether the post is labelled `no_question`, and no other label takes it for a question.
    pub fn asks_nothing(&self, thread: &Thread) -> bool {
        self.target(thread).is_none() && thread.id.as_ref().is_some_and(|id| self.no_question.contains(id))
    }

    /// The mean, where several rows judge the thread.
    pub fn get(&self, id: &Id) -> Option<f32> {
        self.p_subjective.get(id).map(|all| all.iter().sum::<f32>() / all.len() as f32)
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

fn judgement(cells: &Cells) -> Result<(Id, Judgement)> {
    let judgement = match (cells.get("p_subjective"), cells.get("label")) {
        (_, Some(label)) if label.eq_ignore_ascii_case(NO_QUESTION) => Judgement::NoQuestion,
        (Some(number), _) => {
            let number = number.replace(',', ".").parse().ok().filter(|number| (0.0..=1.0).contains(number));
            Judgement::Question { p_subjective: number.context("p_subjective must be a number between 0 and 1")? }
        }
        (None, Some(label)) => {
            let leaning = cells.get("certainty").is_some_and(|certainty| certainty.eq_ignore_ascii_case("leaning"));
            let doubt = if leaning { LEANING_DOUBT } else { 0.0 };
            let p_subjective = match label.parse().context("the label is not subjective, objective or no_question")? {
                Orientation::Objective => doubt,
                Orientation::Subjective => 1.0 - doubt,
            };
            Judgement::Question { p_subjective }
        }
        (None, None) => bail!("no label or p_subjective"),
    };
    Ok((Id::new(cells.get("id").context("no id")?)?, judgement))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_post_asks_nothing_only_if_no_label_takes_it_for_a_question() {
        let (file, mut labels) = (tempfile::NamedTempFile::new().unwrap(), Labels::default());
        let rows =
            "id,label,certainty\nnews,no_question,\ntea,subjective,leaning\nboth,No_Question,\nboth,objective,\n";
        std::fs::write(&file, rows).unwrap();
        labels.read(file.path(), &BadLines::default()).unwrap();
        let judged = |id: &str, label| {
            let thread = Thread { id: Some(Id::new(id).unwrap()), label, ..Thread::default() };
            (labels.target(&thread), labels.asks_nothing(&thread))
        };
        assert_eq!(judged("news", None), (None, true));
        assert_eq!(judged("news", Some(Orientation::Subjective)), (Some(1.0), false));
        assert_eq!(judged("tea", None), (Some(0.8), false));
        assert_eq!(judged("both", None), (Some(0.0), false));
        assert_eq!(judged("unlabelled", None), (None, false));
    }
}
