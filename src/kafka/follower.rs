//! Keeps a daemon's model in step with the lesson log, and takes the snapshots.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::RwLock;
use tracing::{info, warn};

use super::{Cluster, LessonLog, Snapshots};
use crate::model::Model;
use crate::runtime::{Fault, ModelReplica, Shared, SnapshotKind};
use crate::telemetry::{Accuracy, METRICS, Pulse};

const REPORT_EVERY: Duration = Duration::from_millis(250);

pub fn follow_lessons(cluster: &Cluster, shared: &Shared, pulse: &Pulse) -> Result<()> {
    let log = LessonLog::new(cluster)?;
    while !shared.is_stopping() {
        match follow(&log, cluster, shared, pulse) {
            Ok(()) | Err(Fault::Interrupted) => {}
            Err(Fault::Transient(error)) => warn!("will read the lesson log again: {error:#}"),
            Err(Fault::Fatal(error)) => return Err(error),
        }
        pulse.beat();
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(())
}

fn follow(log: &LessonLog, cluster: &Cluster, shared: &Shared, pulse: &Pulse) -> Result<(), Fault> {
    let settings = &shared.settings;
    let replica = match shared.replica.get() {
        Some(replica) => log.resume(replica).map(|()| replica)?,
        None => {
            let replica = log.load(|| ModelReplica::new(Model::load(settings.model.path())?, settings))?;
            let replica = shared.replica.get_or_init(|| replica);
            info!(
                model = replica.read().scorer().name,
                paused = replica.read().learner().is_paused(),
                guard = ?replica.read().learner().report().guard,
                "read the cluster's model"
            );
            if !settings.learning.enabled && !replica.read().learner().is_paused() {
                warn!("learning.enabled is false, but this cluster already has a model: run `askroute model pause`");
            }
            replica
        }
    };
    let mut reported_at: Option<Instant> = None;
    let mut reported = replica.read().learner().report();
    let mut looked_at_period = None;
    while !shared.is_stopping() {
        if reported_at.is_none_or(|at| at.elapsed() > REPORT_EVERY) {
            reported_at = Some(Instant::now());
            let version = replica.read().version();
            METRICS.model_version.set(version as i64);
            let report = replica.read().learner().report();
            report.figures().into_iter().for_each(|(figure, value)| figure.record(value));
            report.alarms_since(&reported).into_iter().for_each(|alarm| alarm.record());
            reported = report;
            Accuracy::record_all(&replica.read().audits().accuracies());
            pulse.set_ready(true);
            let period = version / settings.model.snapshot_every;
            let is_due = period > 0 && shared.is_keeper.load(Ordering::Relaxed) && looked_at_period != Some(period);
            // A failure loses nothing: the log grows until the next period's snapshot.
            if is_due && let Err(fault) = take_snapshot(cluster, shared, replica) {
                warn!("no snapshot was taken: {:#}", anyhow::Error::from(fault));
            }
            looked_at_period = if is_due { Some(period) } else { looked_at_period };
        }
        log.advance(replica)?;
    }
    Ok(())
}

/// Unless another keeper has taken this period's.
fn take_snapshot(cluster: &Cluster, shared: &Shared, replica: &RwLock<ModelReplica>) -> Result<(), Fault> {
    let (settings, version) = (&shared.settings.model, replica.read().version());
    let newest = Snapshots::read(cluster)?.checkpoints().first().map_or(0, |newest| newest.version);
    if newest / settings.snapshot_every < version / settings.snapshot_every {
        let snapshot = Snapshots::write(cluster, &replica.read(), SnapshotKind::Checkpoint, version)?;
        Snapshots::read(cluster)?.prune(cluster, settings.snapshots_kept)?;
        METRICS.snapshots.inc();
        info!(version, bytes = snapshot.bytes, "took a snapshot");
    }
    Ok(())
}
