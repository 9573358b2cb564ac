use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use serde_json::json;
use tracing::{info, warn};

use super::Context;
use crate::contract::json::write_line;
use crate::contract::{CommunityKey, Id};
use crate::kafka::{Cluster, LessonLog, Snapshots};
use crate::model::Model;
use crate::model::learning::{Inheritance, Learner};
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
    Show {
        /// The community to give the figures of, instead of the one with the most lessons
        #[arg(long, value_name = "NAME", value_parser = |name: &str| Id::new(name))]
        community: Option<Id>,
    },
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
    /// Replace it with a model file, under the current learning settings. The communities keep what they have learned
    Publish {
        /// Without a file, this binary's built-in model
        file: Option<PathBuf>,
        /// Drop all that the communities have learned
        #[arg(long)]
        fresh: bool,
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
            Action::Show { community: None } => None,
            Action::Show { community } => {
                let description = replica.read().describe_community(CommunityKey::of(community.as_ref()))?;
                writeln!(out, "{}", serde_json::to_string_pretty(&description)?)?;
                return Ok(out.flush()?);
            }
            Action::Snapshot => keep_present().map(|_| None)?,
            Action::Pause => Some(log.append(&LessonRecord::Pause)?),
            Action::Resume => Some(log.append(&LessonRecord::Resume)?),
            Action::Publish { file, fresh } => {
                let mut new = ModelReplica::new(Model::load(file.as_deref())?, settings)?;
                let inheritance = (!fresh).then(|| new.succeed(&replica.read()));
                Some(replace(new, SnapshotKind::Publish).inspect(|_| say_what_was_kept(inheritance))?)
            }
            Action::Rollback { version: wanted } => {
                Some(replace(kept(&cluster, wanted, version)?, SnapshotKind::Rollback)?)
            }
            Action::Export { output } => return replica.read().learner().model().save(&output),
            Action::Try { file, threads } => {
                // The candidate is tried as it would be once published.
                let (live, mut candidate) = (replica.read(), Learner::new(Model::load(Some(&file))?, settings));
                candidate.inherit(live.learner().clone());
                return super::try_model::compare(
                    &cluster,
                    [live.learner().model(), candidate.model()],
                    threads,
                    settings,
                );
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

fn say_what_was_kept(inheritance: Option<Inheritance>) {
    let Some(Inheritance { communities, lessons, labels, replaced }) = inheritance else {
        return warn!("dropped all that the communities had learned: `askroute model rollback` brings it back");
    };
    info!(communities, lessons, labels, "kept what the communities have learned: --fresh would drop it");
    if replaced > 0 {
        warn!(communities = replaced, "the file holds learning of its own for some communities, which replaced theirs");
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
