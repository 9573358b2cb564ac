//! The model as a fold over the lesson log. Every instance applies the same entries, and so holds the same bytes.

use anyhow::{Result, ensure};
use parking_lot::{RwLock, RwLockUpgradableReadGuard, RwLockWriteGuard};
use serde::{Deserialize, Serialize};

use super::stray;
use crate::contract::CommunityKey;
use crate::engine::Scorer;
use crate::model::Model;
use crate::model::learning::{Audit, Audits, Inheritance, Learner, RULES, Report, Update, lesson_1, version_1};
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

/// A record or a snapshot, behind the version of the [`RULES`] by which its writer folds the log.
#[derive(Serialize, Deserialize)]
struct Ruled<T>(u32, T);

impl<T> Ruled<T> {
    /// To go on would give this instance another model than the newer ones, under the same name.
    fn unless_newer(self) -> Result<T> {
        let Self(rules, value) = self;
        ensure!(
            rules <= RULES,
            "the cluster learns by version {rules} of the rules, and this build by {RULES}: upgrade askroute"
        );
        Ok(value)
    }
}

impl From<LessonRecord1> for Ruled<LessonRecord> {
    fn from(old: LessonRecord1) -> Self {
        Self(1, old.into())
    }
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
        ENTRY.encode(&Ruled(RULES, self))
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::decode(bytes)?.unless_newer()
    }

    /// Nothing if another program wrote it.
    pub fn unless_stray(bytes: &[u8]) -> Result<Option<Self>> {
        stray::unless_stray(&ENTRY, bytes, Self::decode)?.map(Ruled::unless_newer).transpose()
    }

    fn decode(bytes: &[u8]) -> Result<Ruled<Self>> {
        ENTRY.decode_migrating::<_, LessonRecord1>(bytes)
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
    /// Set only in a snapshot that is being published: it takes over what the communities have learned.
    inherits: bool,
}

/// For `askroute model show` and `/v1/model`.
#[derive(Serialize)]
pub struct Description {
    model: String,
    version: u64,
    paused: bool,
    /// Equal on instances that hold the same state.
    checksum: String,
    /// The version of the rules by which this build folds the log.
    rules: u32,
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
            inherits: false,
        };
        replica.reach(0);
        Ok(replica)
    }

    /// Makes it take over what the communities have learned, when it is adopted. Says what that is in `present`.
    pub fn succeed(&mut self, present: &Self) -> Inheritance {
        self.inherits = true;
        self.learner.inheritance(&present.learner)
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
        let Self { learner: earlier, audits, .. } = std::mem::replace(self, snapshot.adopted_at(offset));
        // Audits say how questions were routed, which no change of model undoes.
        self.audits = audits;
        self.learner.set_paused(earlier.is_paused());
        // This happens here and not in the command, so that no lesson or erasure since the command's reading is lost.
        if std::mem::take(&mut self.inherits) {
            self.learner.inherit(earlier);
        }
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
        self.describe_with(self.learner.report())
    }

    pub fn describe_community(&self, community: CommunityKey) -> Result<Description> {
        self.describe_with(self.learner.report_on(community))
    }

    fn describe_with(&self, learning: Report) -> Result<Description> {
        Ok(Description {
            model: self.name.clone(),
            version: self.version,
            paused: self.learner.is_paused(),
            checksum: format!("{:08x}", checksum(&self.learner)?),
            rules: RULES,
            accuracy: self.audits.accuracies(),
            learning,
        })
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        SNAPSHOT.encode(&Ruled(RULES, self))
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        SNAPSHOT.decode_migrating::<Ruled<Self>>(bytes, &[snapshot_from_version_1])?.unless_newer()
    }
}

fn snapshot_from_version_1(body: &[u8]) -> Result<Vec<u8>> {
    let (learner, version, era, base, name): (version_1::Learner, _, _, _, _) = postcard::from_bytes(body)?;
    let (learner, audits) = (learner.migrate()?, Audits::default());
    Ok(postcard::to_stdvec(&Ruled(1, ModelReplica { learner, version, era, base, name, audits, inherits: false }))?)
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
    fn an_entry_or_a_snapshot_under_newer_rules_is_refused_and_not_passed_over() {
        let entry = ENTRY.encode(&Ruled(RULES + 1, LessonRecord::Pause)).unwrap();
        let replica = ModelReplica::new(Model::default(), &Settings::default()).unwrap();
        let snapshot = SNAPSHOT.encode(&Ruled(RULES + 1, replica)).unwrap();
        for error in [LessonRecord::unless_stray(&entry).err(), ModelReplica::from_bytes(&snapshot).err()] {
            assert!(error.unwrap().to_string().contains("of the rules"));
        }
    }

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
