use std::fs::File;
use std::io::{LineWriter, Write};
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};

use super::Context;
use crate::contract::json::write_line;
use crate::contract::{Id, MAX_EVENT_BYTES};
use crate::engine::Outcome;
use crate::intake::{Decoded, Input, decode_warning};
use crate::model::text::Features;
use crate::model::thread::Question;
use crate::model::{Model, Screen};
use crate::review::{Reviewer, Scope};
use crate::runtime::Replay;

/// Run a file of events through the engine, learning as it goes, and print the decisions
#[derive(clap::Args)]
pub struct Args {
    /// Events as JSON Lines, compressed or not; - is standard input
    file: PathBuf,
    /// The model to start from, instead of the built-in one
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Write the model, with all that it has learned, at the end
    #[arg(long, value_name = "FILE")]
    save_model: Option<PathBuf>,
    /// Write the encoder's assessments as events, so that a later replay with --fast need not compute them again
    #[arg(long, value_name = "FILE", conflicts_with = "fast")]
    save_assessments: Option<PathBuf>,
    /// Leave the second opinion out: less accurate, and far faster
    #[arg(long)]
    fast: bool,
}

impl Args {
    pub(super) fn run(self, Context { settings, bad_lines, .. }: &Context) -> Result<()> {
        let mut replay = Replay::new(Model::load(self.model.as_deref().or(settings.model.path()))?, settings)?;
        if Scope::of(self.fast, false, settings) == Scope::Uncertain {
            let (reviewer, mut features) = (Reviewer::new(&settings.encoder), Features::default());
            let create =
                |path: &PathBuf| File::create(path).with_context(|| format!("cannot write {}", path.display()));
            let mut saved = self.save_assessments.as_ref().map(create).transpose()?.map(LineWriter::new);
            replay = replay.with_review(Box::new(move |work| {
                let question = Question::from(work);
                let is_english = Screen::built_in().finds_english(&question, &mut features);
                let opinion = reviewer.assess_waiting(&[(&question, is_english)])?.pop().flatten();
                if let Some((file, opinion)) = saved.as_mut().zip(opinion.clone()) {
                    let thread = Id::of_thread(work.decision.community.as_ref(), &work.decision.question_id);
                    write_line(file, &opinion.to_event(&thread, None, Some(work.decision.occurred_at)))?;
                }
                Ok(opinion)
            }));
        }
        let (mut input, mut out) = (Input::open(&self.file, bad_lines)?, super::stdout());
        let printed = Self::replay(&mut replay, &mut input, &mut out);
        let Some(path) = self.save_model else { return printed };
        ensure!(!printed.as_ref().is_err_and(super::is_closed_pipe), "the output closed early, so no model was saved");
        printed.and_then(|()| replay.model().save(&path))
    }

    fn replay(replay: &mut Replay, input: &mut Input, out: &mut impl Write) -> Result<()> {
        let (mut line, mut unknown, mut empty) = (Vec::new(), 0_u64, 0_u64);
        while input.read_line(&mut line, MAX_EVENT_BYTES)? {
            let outcome = match decode_warning(&line, &mut |warning| input.reporter.warn(input.line, warning)) {
                Ok(Decoded::Event(event)) => {
                    empty += u64::from(event.change.is_empty_question());
                    replay.apply(event)?
                }
                Ok(Decoded::Tombstone) => Outcome::Unchanged,
                Ok(Decoded::UnknownType) => {
                    unknown += 1;
                    Outcome::Unchanged
                }
                Err(refusal) => Outcome::Refused(refusal),
            };
            if let Outcome::Refused(refusal) = outcome {
                input.reporter.refuse(input.line, refusal);
            }
            replay.decisions().try_for_each(|decision| write_line(out, &decision))?;
            // On a pipe the next line may be long in coming.
            if input.reader.buffer().is_empty() {
                out.flush()?;
            }
        }
        while replay.settle_some()? {
            replay.decisions().try_for_each(|decision| write_line(out, &decision))?;
        }
        if unknown > 0 {
            tracing::warn!("skipped {unknown} events of unknown type");
        }
        if empty > 0 {
            tracing::warn!("empty questions: {empty}");
        }
        Ok(out.flush()?)
    }
}
