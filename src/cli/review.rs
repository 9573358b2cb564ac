use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use tracing::info;

use super::Context;
use crate::kafka::Cluster;
use crate::runtime::Shared;

/// Give the encoder's second opinion on the questions that the daemon is unsure of
#[derive(clap::Args)]
pub struct Args {
    /// Serve metrics and health checks here
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let shared = Arc::new(Shared::new(context.settings.clone()));
        let pulse = shared.health.watch("review");
        super::run::serve(&shared, self.listen, crate::http::probes(shared.clone()))?;

        let cluster = Cluster::connect(&shared.settings)?;
        if shared.settings.topics.create {
            cluster.create_topics([&cluster.topics.review, &cluster.topics.inputs[0]])?;
        }
        crate::encoder::review(&cluster, &shared, &pulse).inspect(|()| info!("stopped"))
    }
}
