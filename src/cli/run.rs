use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing::{error, info};

use super::Context;
use crate::daemon::Daemon;
use crate::http::ConnectionLimits;
use crate::kafka::Cluster;
use crate::model::Model;
use crate::review::Reviewer;
use crate::runtime::Shared;
use crate::runtime::store::StateFolder;

/// Run the daemon: read events from Kafka, publish decisions, and learn
#[derive(clap::Args)]
pub struct Args {
    /// Where to serve metrics, health checks and /v1/classify [setting: daemon.listen]
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
    /// A folder for this instance's cache of thread state [setting: daemon.state_dir]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let mut settings = context.settings.clone();
        settings.daemon.listen = self.listen.unwrap_or(settings.daemon.listen);
        settings.daemon.state_dir = self.state_dir.unwrap_or(settings.daemon.state_dir);
        if let Some(path) = settings.model.path() {
            Model::load(Some(path))?;
        }
        let folder = StateFolder::open(&settings.daemon.state_dir)?;
        let shared = Arc::new(Shared::with_sources(settings)?);
        let starting = shared.health.watch("start");
        let reviewer = Arc::new(Reviewer::confined(&shared.settings.encoder)?);
        serve(&shared, Some(shared.settings.daemon.listen), crate::http::router(shared.clone(), reviewer.clone()))?;

        let cluster = Cluster::connect(&shared.settings)?;
        let layout = cluster.prepare(shared.settings.topics.create)?;
        let daemon = Daemon::start(shared.clone(), &cluster, layout, folder, reviewer)?;
        shared.health.unwatch(&starting);
        daemon.wait().inspect(|()| info!("stopped"))
    }
}

/// Serves HTTP and watches for signals, on a thread that no Kafka call can block.
pub(super) fn serve(shared: &Arc<Shared>, address: Option<SocketAddr>, routes: axum::Router) -> Result<()> {
    let (shared, runtime) = (shared.clone(), tokio::runtime::Builder::new_current_thread().enable_all().build()?);
    if let Some(address) = address {
        let listener = (runtime.block_on(TcpListener::bind(address)))
            .with_context(|| format!("cannot listen on {address}: choose another address with --listen"))?;
        info!(address = %listener.local_addr()?, "listening");
        runtime.spawn(crate::http::serve(listener, routes, ConnectionLimits::new(shared.settings.http.max_requests)));
    }
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signal, shared) = (runtime.block_on(async { signal(kind) })?, shared.clone());
        runtime.spawn(async move {
            signal.recv().await;
            info!("stopping");
            shared.stop();
        });
    }
    std::thread::Builder::new().name("http".into()).spawn(move || {
        runtime.block_on(async {
            while !shared.is_stopping() {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            tokio::time::sleep(shared.settings.daemon.shutdown_grace).await;
            // Safe at any moment: what is not committed is done again by the next owner.
            error!("did not stop within daemon.shutdown_grace");
            std::process::exit(1);
        })
    })?;
    Ok(())
}
