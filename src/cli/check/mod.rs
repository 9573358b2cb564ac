mod deployment;
mod events;

use std::path::PathBuf;

use anyhow::Result;

use super::Context;

/// Check the settings, the brokers and the topics, or else a file of events. Changes nothing
#[derive(clap::Args)]
pub struct Args {
    /// Events as JSON Lines, compressed or not; - is standard input
    file: Option<PathBuf>,
    /// Check only the settings and the model file, and leave the brokers alone
    #[arg(long, conflicts_with = "file")]
    offline: bool,
}

impl Args {
    pub(super) fn run(self, Context { settings, bad_lines, .. }: &Context) -> Result<()> {
        match self.file {
            Some(file) => events::check(&file, bad_lines),
            None => deployment::check(settings, self.offline),
        }
    }
}
