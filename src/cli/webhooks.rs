use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use tracing::{info, warn};

use super::Context;
use crate::http::Webhooks;
use crate::kafka::{Arrivals, Cluster, Sink};
use crate::runtime::Shared;
use crate::telemetry::METRICS;

/// Kafka gives up on a record before its request does, so that a failed delivery seldom arrives after all.
const KAFKA_SHARE_OF_TIMEOUT: f32 = 0.75;
const PROBE_PERIOD: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(50);

/// Take signed webhooks from Discourse and GitHub Discussions, and publish their events
#[derive(clap::Args)]
pub struct Args {
    /// Where to serve /discourse, /github, metrics and health checks [setting: webhooks.listen]
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let (shared, settings) = (Arc::new(Shared::new(context.settings.clone())), &context.settings.webhooks);
        let takes_discourse = settings.discourse.secret.given().is_some();
        if takes_discourse && settings.discourse.sites.is_empty() && settings.discourse.categories.is_empty() {
            warn!("Discourse's posts are refused until webhooks.discourse.sites or categories says what is public");
        }
        let pulse = shared.health.watch("kafka");
        let timeout = settings.timeout.mul_f32(KAFKA_SHARE_OF_TIMEOUT);
        let cluster = Cluster::new(&shared.settings)?;
        let sink = Arc::new(Sink::new(&cluster, &cluster.topics.inputs[0], timeout)?);
        let arrivals = Arc::new(Arrivals::new(&cluster, timeout)?);
        let webhooks = Webhooks::new(shared.clone(), sink.clone(), arrivals.clone());
        let routes = webhooks.router().merge(crate::http::probes(shared.clone()));
        super::run::serve(&shared, Some(self.listen.unwrap_or(settings.listen)), routes)?;

        let cluster = Cluster::connect(&shared.settings)?;
        if shared.settings.topics.create {
            cluster.create_topics(
                cluster.topics.inputs.iter().chain(takes_discourse.then_some(&cluster.topics.deliveries)),
            )?;
        }
        if takes_discourse {
            arrivals.start(&cluster)?;
        }
        let mut next_probe = Instant::now();
        while !(shared.is_stopping() && webhooks.is_idle()) {
            if Instant::now() >= next_probe {
                let is_up = sink.is_up()?;
                METRICS.broker_up.set(is_up.into());
                pulse.set_ready(is_up);
                next_probe = Instant::now() + PROBE_PERIOD;
            }
            arrivals.follow(TICK)?;
        }
        // The last replies are still on their way to the socket.
        sleep(TICK);
        info!("stopped");
        Ok(())
    }
}
