use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use serde_json::json;

use super::Context;
use crate::contract::json::write_line;
use crate::kafka::{Cluster, LessonLog, Snapshots};
use crate::model::Model;
use crate::runtime::{LessonRecord, ModelReplica, SnapshotKind};

/// Show or change the model of a running cluster. Changes reach every instance with no restart
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print its version, what it has learned, and the guard's verdict
    Show,
    /// List the kept snapshots, oldest first
    History,
    /// Write it to a model file
    Export {
        #[arg(long, short, value_name = "FILE")]
        output: PathBuf,
    },
    /// Compare a model file with it on recent threads, and list the routes that would change. Changes nothing
    Try {
        file: PathBuf,
        /// How many of the threads that changed last are compared
        #[arg(long, value_name = "N", default_value_t = 2000)]
        threads: usize,
    },
    /// Replace it with a model file, under the current learning settings
    Publish {
        /// Without a file, this binary's built-in model
        file: Option<PathBuf>,
    },
    /// Go back to a kept snapshot
    Rollback {
        /// A version from `history`; by default the newest snapshot before the present version
        version: Option<u64>,
    },
    /// Keep the present state, so that a rollback can return to it
    Snapshot,
    /// Stop taking in lessons. Retractions still apply
    Pause,
    /// Take in lessons again
    Resume,
}

impl Args {
    pub(super) fn run(self, Context { settings, .. }: &Context) -> Result<()> {
        let (cluster, mut out) = (Cluster::connect(settings)?, super::stdout());
        let log = LessonLog::new(&cluster)?;
        let replica = log.load_existing()?;
        let version = replica.read().version();
        let keep_present = || Snapshots::write(&cluster, &replica.read(), SnapshotKind::Checkpoint, version);
        let replace = |with: ModelReplica, reason| keep_present().and_then(|_| log.adopt(&with, reason, version));
        let entry = match self.action {
            Action::Show => None,
            Action::Snapshot => keep_present().map(|_| None)?,
            Action::Pause => Some(log.append(&LessonRecord::Pause)?),
            Action::Resume => Some(log.append(&LessonRecord::Resume)?),
            Action::Publish { file } => {
                Some(replace(ModelReplica::new(Model::load(file.as_deref())?, settings)?, SnapshotKind::Publish)?)
            }
            Action::Rollback { version: wanted } => {
                Some(replace(kept(&cluster, wanted, version)?, SnapshotKind::Rollback)?)
            }
            Action::Export { output } => return replica.read().learner().model().save(&output),
            Action::Try { file, threads } => {
                let (live, candidate) = (replica.read(), Model::load(Some(&file))?);
                return super::try_model::compare(&cluster, [live.learner().model(), &candidate], threads, settings);
            }
            Action::History => {
                let snapshots = Snapshots::read(&cluster)?;
                for (version, state) in snapshots.states() {
                    // A publish or a rollback is listed on the line of the state that it replaced.
                    let last = snapshots.list().rfind(|snapshot| snapshot.version == version).unwrap_or(state);
                    let line = json!({
                        "version": version, "reason": last.reason, "model": state.model, "written_at": last.written_at,
                    });
                    write_line(&mut out, &line)?;
                }
                return Ok(out.flush()?);
            }
        };
        entry.map_or(Ok(()), |offset| log.advance_past(&replica, offset))?;
        writeln!(out, "{}", serde_json::to_string_pretty(&replica.read().describe()?)?)?;
        Ok(out.flush()?)
    }
}

/// The cluster's state at a version, or the last one kept before the present.
fn kept(cluster: &Cluster, wanted: Option<u64>, present: u64) -> Result<ModelReplica> {
    let snapshots = Snapshots::read(cluster)?;
    let states = snapshots.states();
    let snapshot =
        wanted.map_or_else(|| states.range(..present).next_back().map(|(_, state)| state), |it| states.get(&it));
    snapshots.open(snapshot.context("there is no such snapshot: `askroute model history` lists those kept")?.id)
}
