use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;

use super::Context;
use crate::kafka::Cluster;

/// Write the threads and the model to a file, while every instance is stopped. The file holds users' text
#[derive(clap::Args)]
pub struct Args {
    file: PathBuf,
}

impl Args {
    pub(super) fn run(self, Context { settings, .. }: &Context) -> Result<()> {
        let (records, mut out) = (Cluster::connect(settings)?.back_up(&self.file)?, super::stdout());
        writeln!(out, "Wrote the model and {records} records of the changelog to {}.", self.file.display())?;
        Ok(out.flush()?)
    }
}
