use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use tracing::info;

use super::Context;
use crate::kafka::Cluster;
use crate::review::{self, Placement, Reviewer};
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
            cluster.create_topics([&cluster.topics.review, &cluster.topics.review_history, &cluster.topics.forward])?;
        }
        let reviewer = Arc::new(Reviewer::confined(&shared.settings.encoder)?);
        review::serve(&cluster, &shared, &reviewer, &pulse, Placement::Alone).inspect(|()| info!("stopped"))
    }
}
