//! Everything between the engine and a log: batches, the order of a commit, restore, timers and the live model.

mod backup;
mod batch;
pub mod clock;
mod decoded;
mod inbox;
mod log;
mod patience;
mod records;
mod replay;
mod replica;
mod restorer;
mod shard;
mod shards;
mod standby;
pub mod store;
pub mod stray;
mod threads;
mod worker;

pub use backup::{BackupWriter, read_backup};
pub use log::{
    Assignment, Changelog, Extent, Fault, Fetched, Header, Headers, Incoming, Log, Origin, Outbox, Outgoing, Polled,
    Topic, Transient, Visitor, header,
};
pub use records::Records;
pub use replay::{Assess, Replay};
pub use replica::{LessonRecord, ModelReplica, SnapshotKind};
pub use shard::HEARTBEAT;
pub use standby::Standby;
pub use worker::Worker;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, RwLock};

use crate::contract::Time;
use crate::intake::Sources;
use crate::settings::Settings;
use crate::telemetry::Health;

/// What the threads of one daemon share.
pub struct Shared {
    pub settings: Settings,
    pub sources: Sources,
    /// The cluster's model, once it has been read.
    pub replica: OnceLock<RwLock<ModelReplica>>,
    /// Every event that was published before this time has been handled, here or elsewhere.
    pub watermark: Mutex<Option<Time>>,
    pub health: Health,
    /// Whether this instance takes the snapshots, which the owner of shard 0 does.
    pub is_keeper: AtomicBool,
    stopping: AtomicBool,
}

impl Shared {
    pub fn new(settings: Settings) -> Self {
        Self {
            health: Health::new(settings.daemon.stall_timeout),
            settings,
            sources: Sources::default(),
            replica: OnceLock::new(),
            watermark: Mutex::new(None),
            is_keeper: AtomicBool::new(false),
            stopping: AtomicBool::new(false),
        }
    }

    /// For a process that reads the input topics.
    pub fn with_sources(settings: Settings) -> anyhow::Result<Self> {
        Ok(Self { sources: Sources::load(&settings)?, ..Self::new(settings) })
    }

    pub fn stop(&self) {
        self.stopping.store(true, Ordering::Relaxed);
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Relaxed)
    }
}
