mod events;

use std::path::PathBuf;

use anyhow::Result;

use super::Context;

/// Check a file of events
#[derive(clap::Args)]
pub struct Args {
    /// Events as JSON Lines, gzipped or not; - is standard input
    file: PathBuf,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        events::check(&self.file, &context.bad_lines)
    }
}
