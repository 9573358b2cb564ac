//! The model as a fold over the lesson log. Every instance applies the same entries, and so holds the same bytes.

use anyhow::Result;
use parking_lot::{RwLock, RwLockUpgradableReadGuard, RwLockWriteGuard};
use serde::{Deserialize, Serialize};

use super::stray;
use crate::engine::Scorer;
use crate::model::learning::{Audit, Audits, Learner, Report, Update, lesson_1};
use crate::model::{Model, version_1};
use crate::settings::Settings;
use crate::stored::{Format, RecordFormat};
use crate::telemetry::Accuracy;

const ENTRY: RecordFormat = RecordFormat { name: "lesson log entry", version: 2 };
const SNAPSHOT: Format = Format { name: "askroute snapshot", version: 2 };

/// A record of the lesson log.
#[derive(Serialize, Deserialize)]
pub enum LessonRecord {
    Lesson(Box<Update>),
    /// Replaces everything with a snapshot.
    Adopt {
        snapshot: u64,
        reason: SnapshotKind,
    },
    Pause,
    Resume,
    Audit(Audit),
}

#[derive(Deserialize)]
enum LessonRecord1 {
    Lesson(Box<lesson_1::Update>),
    Adopt { snapshot: u64, reason: SnapshotKind },
    Pause,
    Resume,
}

impl From<LessonRecord1> for LessonRecord {
    fn from(old: LessonRecord1) -> Self {
        match old {
            LessonRecord1::Lesson(update) => Self::Lesson(Box::new((*update).into())),
            LessonRecord1::Adopt { snapshot, reason } => Self::Adopt { snapshot, reason },
            LessonRecord1::Pause => Self::Pause,
            LessonRecord1::Resume => Self::Resume,
        }
    }
}

/// Why a snapshot was written.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SnapshotKind {
    /// The state at a version, from which an instance can start.
    Checkpoint,
    /// A cluster's first model. If several instances offer one, the first counts.
    Start,
    Publish,
    Rollback,
}

impl LessonRecord {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        ENTRY.encode(self)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        ENTRY.decode_migrating::<_, LessonRecord1>(bytes)
    }

    /// Nothing if another program wrote it.
    pub fn unless_stray(bytes: &[u8]) -> Result<Option<Self>> {
        stray::unless_stray(&ENTRY, bytes, Self::from_bytes)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ModelReplica {
    learner: Learner,
    /// The offset after the last entry that was applied.
    version: u64,
    /// The version at which the model was last replaced.
    era: u64,
    /// A checksum of the model that learning started from.
    base: u32,
    name: String,
    audits: Audits,
}

/// For `askroute model show` and `/v1/model`.
#[derive(Serialize)]
pub struct Description {
    model: String,
    version: u64,
    paused: bool,
    /// Equal on instances that hold the same state.
    checksum: String,
    /// Of first routes, from the audit sample.
    accuracy: Vec<Accuracy>,
    learning: Report,
}

impl ModelReplica {
    pub fn new(model: Model, settings: &Settings) -> Result<Self> {
        let base = checksum(&model)?;
        let mut replica = Self {
            learner: Learner::new(model, settings),
            version: 0,
            era: 0,
            base,
            name: String::new(),
            audits: Audits::default(),
        };
        replica.reach(0);
        Ok(replica)
    }

    /// What decisions call a model before it has learned anything.
    pub fn first_name(model: &Model) -> Result<String> {
        Ok(name(checksum(model)?, 0))
    }

    /// Applies the entry at `offset`. One that replaces the model needs [`Self::adopt`] instead.
    pub fn apply(&mut self, offset: u64, entry: &LessonRecord) {
        match entry {
            LessonRecord::Lesson(update) => self.learner.apply(update),
            LessonRecord::Pause => self.learner.set_paused(true),
            LessonRecord::Resume => self.learner.set_paused(false),
            LessonRecord::Audit(audit) => self.audits.apply(audit),
            LessonRecord::Adopt { .. } => {}
        }
        self.reach(offset + 1);
    }

    /// Moves past a stray record.
    pub fn skip(&mut self, offset: u64) {
        self.reach(offset + 1);
    }

    /// Locks it for long enough to serialise it. A writer that waited for a plain read lock would hold up every
    /// worker, while [`Self::lock_to_change`] waits for this one and holds up nobody.
    pub fn lock_to_study(lock: &RwLock<Self>) -> RwLockUpgradableReadGuard<'_, Self> {
        lock.upgradable_read()
    }

    pub fn lock_to_change(lock: &RwLock<Self>) -> RwLockWriteGuard<'_, Self> {
        RwLockUpgradableReadGuard::upgrade(lock.upgradable_read())
    }

    /// Becomes `snapshot`, as the entry at `offset` says. Whoever paused learning before a rollback wants it to stay so.
    pub fn adopt(&mut self, offset: u64, snapshot: Self) {
        let is_paused = self.learner.is_paused();
        // Audits say how questions were routed, which no change of model undoes.
        *self = Self { audits: std::mem::take(&mut self.audits), ..snapshot.adopted_at(offset) };
        self.learner.set_paused(is_paused);
    }

    /// This state, as the result of the entry at `offset`.
    pub fn adopted_at(mut self, offset: u64) -> Self {
        self.reach(offset + 1);
        self.era = self.version;
        self
    }

    fn reach(&mut self, version: u64) {
        self.version = version;
        self.name = name(self.base, version);
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn learner(&self) -> &Learner {
        &self.learner
    }

    pub fn audits(&self) -> &Audits {
        &self.audits
    }

    pub fn scorer(&self) -> Scorer<'_> {
        Scorer { model: self.learner.model(), name: &self.name, era: self.era }
    }

    pub fn describe(&self) -> Result<Description> {
        Ok(Description {
            model: self.name.clone(),
            version: self.version,
            paused: self.learner.is_paused(),
            checksum: format!("{:08x}", checksum(&self.learner)?),
            accuracy: self.audits.accuracies(),
            learning: self.learner.report(),
        })
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        SNAPSHOT.encode(self)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        // A snapshot opens with its model, and ends with its audits.
        let migrate = |old: &[u8]| Ok(postcard::to_extend(&Audits::default(), version_1::add_literacy(old)?)?);
        SNAPSHOT.decode_migrating(bytes, &[migrate as crate::stored::Migration])
    }
}

fn name(base: u32, version: u64) -> String {
    format!("{base:08x}-{version}")
}

fn checksum(value: &impl Serialize) -> Result<u32> {
    Ok(crc32fast::hash(&postcard::to_stdvec(value)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lesson_that_waits_for_a_long_reader_holds_up_no_worker() {
        let replica = RwLock::new(ModelReplica::new(Model::default(), &Settings::from_toml("").unwrap()).unwrap());
        std::thread::scope(|scope| {
            let _studied = ModelReplica::lock_to_study(&replica);
            scope.spawn(|| ModelReplica::lock_to_change(&replica).skip(0));
            for _ in 0..200 {
                std::thread::sleep(std::time::Duration::from_millis(1));
                assert_eq!(replica.try_read().map(|replica| replica.version()), Some(0));
            }
        });
        assert_eq!(replica.read().version(), 1);
    }
}
