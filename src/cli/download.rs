use anyhow::Result;

use super::Context;
use crate::review::encoder::Encoder;

/// Fetch and check the encoders' base models now, so that nothing has to be downloaded later
#[derive(clap::Args)]
pub struct Args {
    /// Leave out the base for other languages, which is much the larger
    #[arg(long)]
    english_only: bool,
}

impl Args {
    pub(super) fn run(self, Context { settings, .. }: &Context) -> Result<()> {
        let encoder = Encoder::load(&settings.encoder)?;
        encoder.prepare(true)?;
        if !self.english_only {
            encoder.prepare(false)?;
        }
        eprintln!("The encoder needs no more downloads{}.", if self.english_only { " for English" } else { "" });
        Ok(())
    }
}
