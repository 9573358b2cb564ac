use std::io::Write;

use anyhow::Result;

use super::Context;
use crate::kafka::Cluster;

/// Change the number of shards, while every instance is stopped. If it is interrupted, run it again
#[derive(clap::Args)]
pub struct Args {
    /// The most workers that can then share the load
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    count: u16,
}

impl Args {
    pub(super) fn run(self, Context { settings, .. }: &Context) -> Result<()> {
        let (moved, mut out) = (Cluster::connect(settings)?.reshard(self.count.into())?, super::stdout());
        writeln!(out, "There are now {} shards. {moved} records of the changelog were moved.", self.count)?;
        Ok(out.flush()?)
    }
}
