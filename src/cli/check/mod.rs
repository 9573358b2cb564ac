mod deployment;
mod events;
mod mapping;

use std::path::PathBuf;

use anyhow::Result;

use super::Context;

/// Check the settings, the brokers and the topics, or else a file of events. Changes nothing
#[derive(clap::Args)]
pub struct Args {
    /// Events as JSON Lines, compressed or not; - is standard input
    file: Option<PathBuf>,
    /// Print the events that this jq program makes of the file's records
    #[arg(long, value_name = "FILE", requires = "file")]
    mapping: Option<PathBuf>,
    /// Check only the settings and the model file, and leave the brokers alone
    #[arg(long, conflicts_with = "file")]
    offline: bool,
}

impl Args {
    pub(super) fn run(self, Context { settings, bad_lines, .. }: &Context) -> Result<()> {
        match (self.file, self.mapping) {
            (Some(file), Some(mapping)) => mapping::check(&mapping, &file, bad_lines),
            (Some(file), None) => events::check(&file, bad_lines),
            (None, _) => deployment::check(settings, self.offline),
        }
    }
}
