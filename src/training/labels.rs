//! Labels that are kept apart from their threads, and joined to them by id.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use foldhash::HashMap;
use serde::Deserialize;

use crate::contract::{Id, Orientation};
use crate::input::{BadLines, Input};
use crate::threads::Thread;

/// Probabilities of subjective, by thread.
#[derive(Clone, Debug, Default)]
pub struct Labels(HashMap<Id, Vec<f32>>);

#[derive(Deserialize)]
struct Row {
    id: String,
    label: Option<String>,
    certainty: Option<String>,
    p_subjective: Option<f32>,
}

impl Labels {
    pub fn read(&mut self, path: &Path, bad_lines: &BadLines) -> Result<()> {
        let Input { reader, reporter, .. } = Input::open(path, bad_lines)?;
        let mut table = csv::ReaderBuilder::new().delimiter(b'\t').trim(csv::Trim::All).from_reader(reader);
        for (line, row) in (2..).zip(table.deserialize()) {
            match row.map_err(Into::into).and_then(Row::judgement) {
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

    /// The mean, where several files judge the thread.
    pub fn get(&self, id: &Id) -> Option<f32> {
        self.0.get(id).map(|all| all.iter().sum::<f32>() / all.len() as f32)
    }
}

impl Row {
    fn judgement(self) -> Result<(Id, f32)> {
        let p_subjective = match (self.p_subjective, self.label) {
            (Some(p_subjective), _) => p_subjective,
            (None, Some(label)) => {
                let doubt = if self.certainty.as_deref() == Some("leaning") { 0.2 } else { 0.0 };
                match label.parse().context("the label is neither subjective nor objective")? {
                    Orientation::Objective => doubt,
                    Orientation::Subjective => 1.0 - doubt,
                }
            }
            (None, None) => bail!("no label or p_subjective"),
        };
        ensure!((0.0..=1.0).contains(&p_subjective), "p_subjective must be between 0 and 1");
        Ok((Id::new(self.id)?, p_subjective))
    }
}
