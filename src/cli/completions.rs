use std::io::Write;

use anyhow::Result;
use clap::CommandFactory;

/// Print the completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "For example, in ~/.bashrc: source <(askroute completions bash)")]
pub struct Args {
    shell: clap_complete::Shell,
}

impl Args {
    pub(super) fn run(self) -> Result<()> {
        // The generator panics when a write fails, as on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut super::Cli::command(), "askroute", &mut script);
        Ok(std::io::stdout().write_all(&script)?)
    }
}
