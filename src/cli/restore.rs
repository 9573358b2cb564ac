use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;

use super::Context;
use crate::kafka::Cluster;

/// Fill new internal topics from a file that `backup` wrote
#[derive(clap::Args)]
pub struct Args {
    file: PathBuf,
}

impl Args {
    pub(super) fn run(self, Context { settings, .. }: &Context) -> Result<()> {
        let (records, mut out) =
            (Cluster::connect(settings)?.restore(&self.file, settings.topics.create)?, super::stdout());
        writeln!(out, "Restored the model and {records} records of the changelog.")?;
        writeln!(out, "The inputs will be read again: set routing.muted_before to the time when routing stopped.")?;
        Ok(out.flush()?)
    }
}
