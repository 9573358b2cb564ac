use std::path::PathBuf;

use anyhow::Result;

use super::Context;
use crate::baselines::MethodOptions;
use crate::training::{self, Labels, Options};
use crate::{encoder, stored};

/// Build a model from labelled threads
#[derive(clap::Args)]
pub struct Args {
    /// Threads as JSON Lines, CSV or TSV, gzipped or not; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Where to write the model
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// Labels for threads that lack one: a table of `id` with `label` or `p_subjective`. May be repeated
    #[arg(long, value_name = "FILE")]
    labels: Vec<PathBuf>,
    /// Fine-tune the encoder instead, for the setting encoder.path
    #[arg(long, conflicts_with = "method")]
    encoder: bool,
    #[command(flatten)]
    method: MethodOptions,
}

impl Args {
    pub(super) fn run(self, Context { settings, bad_lines, .. }: &Context) -> Result<()> {
        let mut labels = Labels::default();
        self.labels.iter().try_for_each(|path| labels.read(path, bad_lines))?;
        if self.encoder {
            let threads = crate::threads::read_all(&self.files, bad_lines)?;
            let examples = Vec::from_iter(threads.iter().filter_map(|thread| Some((thread, labels.target(thread)?))));
            training::require_both_labels(examples.iter().map(|&(_, target)| target))?;
            return stored::write_file(&self.output, &encoder::train(&examples, &settings.encoder)?);
        }
        let options = Options { signals: settings.signals.clone(), labels };
        self.method.fit_files(&self.files, &options, bad_lines)?.save(&self.output)
    }
}
