//! The daemon's threads. When one fails, all stop.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tracing::{error, info};

use crate::kafka::{self, Cluster, KafkaChangelog, KafkaLog, Layout};
use crate::review::{self, Placement, Reviewer};
use crate::runtime::store::StateFolder;
use crate::runtime::{Shared, Standby, Worker};
use crate::telemetry::Pulse;

const TICK: Duration = Duration::from_millis(10);

pub struct Daemon {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<Result<()>>>,
}

impl Daemon {
    pub fn start(
        shared: Arc<Shared>,
        cluster: &Cluster,
        layout: Layout,
        folder: Arc<StateFolder>,
        reviewer: Arc<Reviewer>,
    ) -> Result<Self> {
        let settings = &shared.settings.daemon;
        let workers = match settings.workers {
            0 => thread::available_parallelism()?.get().div_ceil(2).min(layout.shard_count as usize),
            workers => workers,
        };
        let cache_bytes = settings.cache.as_u64() as usize / workers;
        let mut daemon = Self { shared, threads: Vec::new() };
        daemon.spawn("lessons", cluster, |cluster, shared, pulse| kafka::follow_lessons(cluster, shared, pulse))?;
        daemon.spawn("monitor", cluster, |cluster, shared, pulse| kafka::monitor(cluster, shared, pulse))?;
        for worker in 0..workers {
            let folder = folder.clone();
            daemon.spawn(&format!("worker-{worker}"), cluster, move |cluster, shared, pulse| {
                let log = KafkaLog::new(cluster, layout, shared.clone(), pulse.clone(), &folder.instance, worker)?;
                Worker::new(log, shared.clone(), folder, pulse.clone(), cache_bytes).run()
            })?;
        }
        if daemon.shared.settings.daemon.standby {
            let folder = folder.clone();
            daemon.spawn("standby", cluster, move |cluster, shared, pulse| {
                Standby::new(KafkaChangelog::new(cluster, layout)?, folder).run(shared, pulse)
            })?;
        }
        daemon.spawn("tidier", cluster, move |_, shared, pulse| {
            while !shared.is_stopping() {
                pulse.set_ready(true);
                folder.tidy()?;
                thread::sleep(10 * TICK);
            }
            Ok(())
        })?;
        if daemon.shared.settings.encoder.review {
            daemon.spawn("review", cluster, move |cluster, shared, pulse| {
                review::serve(cluster, shared, &reviewer, pulse, Placement::BesideRouting)
            })?;
        }
        if daemon.shared.settings.teacher.is_on() {
            daemon.spawn("teacher", cluster, |cluster, shared, pulse| {
                shared.health.unwatch(pulse);
                review::teach(cluster, shared)
            })?;
        }
        info!(workers, shards = layout.shard_count, "started");
        Ok(daemon)
    }

    /// Runs one more loop, which health checks then cover. It must return once the daemon is stopping.
    pub fn spawn(
        &mut self,
        name: &str,
        cluster: &Cluster,
        work: impl FnOnce(&Cluster, &Arc<Shared>, &Pulse) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let (shared, cluster, pulse) = (self.shared.clone(), cluster.clone(), self.shared.health.watch(name));
        let thread = thread::Builder::new().name(name.into()).spawn(move || {
            let result = catch_unwind(AssertUnwindSafe(|| work(&cluster, &shared, &pulse)));
            let result = result.unwrap_or_else(|_| Err(anyhow!("a thread panicked")));
            shared.stop();
            result.inspect_err(|cause| error!("stopping: {cause:#}"))
        });
        self.threads.push(thread.context("cannot start a thread")?);
        Ok(())
    }

    /// Returns when every thread has ended, with the first failure.
    pub fn wait(self) -> Result<()> {
        let results = self.threads.into_iter().map(|thread| thread.join().map_err(|_| anyhow!("a thread panicked"))?);
        results.collect::<Vec<_>>().into_iter().collect()
    }
}
