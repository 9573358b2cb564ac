use std::io::Write;

use anyhow::Result;
use tracing::{info, warn};

use super::Context;
use crate::kafka::{Cluster, DeadLetters};

/// Print the refused records that have not been replayed, or replay them
#[derive(clap::Args)]
pub struct Args {
    /// Publish each to its input topic again, once. One that is still bad comes back as a new dead letter
    #[arg(long)]
    replay: bool,
}

impl Args {
    pub(super) fn run(self, Context { settings, .. }: &Context) -> Result<()> {
        let (cluster, mut out) = (Cluster::connect(settings)?, super::stdout());
        if self.replay {
            let count = DeadLetters::replay(&cluster, |letter| {
                warn!(letter.topic, letter.partition, letter.offset, "too large to replay")
            })?;
            info!("replayed {count} dead letters");
        } else {
            DeadLetters::open(&cluster)?.show(|letter| Ok(crate::contract::json::write_line(&mut out, &letter)?))?;
        }
        Ok(out.flush()?)
    }
}
