//! Labels that are kept apart from their threads, and joined to them by id.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, bail, ensure};
use foldhash::HashMap;

use super::{BadLines, Fields, Input, Probability, Table};
use crate::contract::{Id, Orientation};
use crate::model::thread::WholeThread;

/// The chance that a label marked `leaning` is wrong.
const LEANING_DOUBT: f32 = 0.2;

/// The label of a post that asks nothing, such as an announcement.
const NO_QUESTION: &str = "no_question";

/// What the tables say of each thread.
#[derive(Clone, Debug, Default)]
pub struct Labels(HashMap<Id, Judged>);

#[derive(Clone, Debug, Default)]
struct Judged {
    /// Empty if every row says `no_question`.
    p_subjective: Vec<f32>,
    /// The file and line of its first row.
    origin: (Arc<str>, u64),
    /// Whether a thread with this id has been met, by any copy of the labels.
    is_joined: Arc<AtomicBool>,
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
        let mut table = Table::find(input, &["id"], &["label", "p_subjective"])?.with_context(|| {
            format!("{} needs a header with the columns `id` and either `label` or `p_subjective`", reporter.name)
        })?;
        while let Some((line, cells)) = table.next_row()? {
            let mut fields = cells.fields();
            match judgement(&mut fields) {
                Ok((id, judgement)) => {
                    fields.warn_of_unread("labels", &mut |warning| reporter.warn(line, warning));
                    let first = || Judged { origin: (reporter.name.clone(), line), ..Judged::default() };
                    let judged = self.0.entry(id).or_insert_with(first);
                    if let Judgement::Question { p_subjective } = judgement {
                        judged.p_subjective.push(p_subjective);
                    }
                }
                Err(error) => reporter.refuse(line, error),
            }
        }
        Ok(())
    }

    /// The probability of subjective, which a post that asks nothing lacks. The thread's own label comes first.
    pub fn target(&self, thread: &WholeThread) -> Option<f32> {
        let own = thread.label.map(|label| f32::from(label == Orientation::Subjective));
        own.or(thread.id.as_ref().and_then(|id| self.get(id)))
    }

    /// Whether the post is labelled `no_question`, and no other label takes it for a question.
    pub fn asks_nothing(&self, thread: &WholeThread) -> bool {
        self.target(thread).is_none() && thread.id.as_ref().is_some_and(|id| self.0.contains_key(id))
    }

    /// The mean, where several rows judge the thread.
    pub fn get(&self, id: &Id) -> Option<f32> {
        let Judged { p_subjective: all, is_joined, .. } = self.0.get(id)?;
        is_joined.store(true, Ordering::Relaxed);
        (!all.is_empty()).then(|| all.iter().sum::<f32>() / all.len() as f32)
    }

    /// Reports the labels that no thread has asked for, once the threads have all been used.
    pub fn warn_of_unjoined(&self) {
        let unjoined = self.0.iter().filter(|(_, judged)| !judged.is_joined.load(Ordering::Relaxed));
        if let Some((id, Judged { origin: (file, line), .. })) = unjoined.clone().min_by_key(|(_, it)| &it.origin) {
            let (count, all, id) = (unjoined.count(), self.0.len(), id.as_str());
            eprintln!("{file}:{line}: warning: no thread has the id {id:?}; {count} of {all} labels match no thread");
        }
    }
}

fn judgement(fields: &mut Fields) -> Result<(Id, Judgement)> {
    let certainty: Option<String> = fields.take("certainty")?;
    let judgement = match (fields.take("p_subjective")?, fields.take::<String>("label")?) {
        (_, Some(label)) if label.eq_ignore_ascii_case(NO_QUESTION) => Judgement::NoQuestion,
        (Some(Probability(p_subjective)), _) => Judgement::Question { p_subjective: p_subjective as f32 },
        (None, Some(label)) => {
            let leaning = certainty.is_some_and(|certainty| certainty.eq_ignore_ascii_case("leaning"));
            let doubt = if leaning { LEANING_DOUBT } else { 0.0 };
            let p_subjective = match label.parse().context("the label is not subjective, objective or no_question")? {
                Orientation::Objective => doubt,
                Orientation::Subjective => 1.0 - doubt,
            };
            Judgement::Question { p_subjective }
        }
        (None, None) => bail!("no label or p_subjective"),
    };
    Ok((fields.require("id")?, judgement))
}

pub fn require_both_labels(targets: impl Iterator<Item = f32> + Clone) -> Result<()> {
    ensure!(
        targets.clone().next().is_some(),
        "no thread has a label: give some a `label` of subjective or objective, or pass --labels with the same \
         ids. To learn from answers and likes alone, run `askroute import FILE | askroute process - --save-model MODEL`"
    );
    for orientation in Orientation::BOTH {
        let found = targets.clone().any(|target| Orientation::of(target.into()) == orientation);
        ensure!(found, "no thread is labelled {orientation}, and training needs both labels");
    }
    Ok(())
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
            let thread = WholeThread { id: Some(Id::new(id).unwrap()), label, ..WholeThread::default() };
            (labels.target(&thread), labels.asks_nothing(&thread))
        };
        assert_eq!(judged("news", None), (None, true));
        assert_eq!(judged("news", Some(Orientation::Subjective)), (Some(1.0), false));
        assert_eq!(judged("tea", None), (Some(0.8), false));
        assert_eq!(judged("both", None), (Some(0.0), false));
        assert_eq!(judged("unlabelled", None), (None, false));
    }
}
