use std::path::PathBuf;

use anyhow::Result;

use super::Context;
use super::evaluate::Output;
use crate::lab::baselines::features::Lexicon;
use crate::lab::evaluation::experiments::{Paper, Study};

/// Rerun the experiments of the two papers on your threads
#[derive(clap::Args)]
pub struct Args {
    /// Threads with answers: some labelled, and an archive with no labels
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The papers to rerun
    #[arg(long, value_enum, value_delimiter = ',', default_value = "2008,2012")]
    paper: Vec<Paper>,
    /// Subjectivity clues in the MPQA format, or one word a line, instead of the built-in list
    #[arg(long, value_name = "FILE")]
    lexicon: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub(super) fn run(self, Context { settings, bad_lines, .. }: &Context) -> Result<()> {
        let lexicon = Lexicon::open(self.lexicon.as_deref())?;
        let threads = crate::intake::read_threads(&self.files, bad_lines)?;
        let document = Study::new(&threads)?.run(&self.paper, &settings.signals, &lexicon);
        self.output.write(&document, &document)
    }
}
