//! Online learning, as a fold over the lesson log: the same updates in the same order give the same bytes.
//!
//! Each community has a learner of its own, which starts from the model as it was trained.

mod adaptation;
mod audit;
mod bounds;
mod community;
mod corrections;
mod examples;
mod flood;
mod guard;
mod head_fit;
mod label_model;
mod ledger;
mod lesson;
pub mod lesson_1;
mod quality;
mod report;
mod sample;
mod sections;
mod selection;
mod stored_settings;
#[cfg(test)]
mod tests;
pub mod version_1;

pub use audit::{Audit, Audits};
pub use guard::{Guard, HoldBack, SignalFault};
pub use lesson::{Bag, Lesson, LessonSettings, Taught, Update};
pub use quality::Confusion;
pub use report::Report;
pub use sections::Section;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::contract::CommunityKey;
use crate::model::{Learned, Model};
use crate::settings::{LearningSettings, Settings};
use bounds::{Account, Bounds};
use community::CommunityLearner;

/// The version of the rules by which a log is folded. Raise it with any change that folds the same log into other
/// bytes. Entries and snapshots carry their writer's, and an instance stops at the first that is newer than its own.
pub const RULES: u32 = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Learner {
    model: Model,
    #[serde(with = "stored_settings::StoredLearning")]
    learning: LearningSettings,
    /// For a community until its first lesson brings its own.
    settings: LessonSettings,
    paused: bool,
    /// One for each community of the model, and for any that has had lessons only during a pause.
    members: BTreeMap<CommunityKey, Member>,
    bounds: Bounds,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Member {
    learner: CommunityLearner,
    account: Account,
}

/// What every community learns under.
#[derive(Clone, Copy)]
struct Conditions<'a> {
    learning: &'a LearningSettings,
    has_base: bool,
    is_paused: bool,
}

/// What a newly published model took over from the one before it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Inheritance {
    pub communities: usize,
    pub lessons: usize,
    pub labels: usize,
    /// Communities for which the new model brought learning of its own, which took the place of theirs.
    pub replaced: usize,
}

impl Learner {
    /// Each community goes on from whatever the model holds for it.
    pub fn new(model: Model, settings: &Settings) -> Self {
        let (learning, paused) = (settings.learning.clone(), !settings.learning.enabled);
        let conditions = Conditions::new(&learning, &model, paused);
        let settings = LessonSettings::new(settings, CommunityKey::UNNAMED);
        let members = model.communities.iter().map(|(&key, learned)| (key, Member::new(learned, settings, conditions)));
        let mut learner =
            Self { members: members.collect(), model, learning, settings, paused, bounds: Bounds::default() };
        learner.reopen_accounts();
        learner
    }

    /// A pause stops teaching, but neither retraction nor the quality figures.
    pub fn apply(&mut self, update: &Update) {
        let (key, conditions) =
            (update.thread().community(), Conditions::new(&self.learning, &self.model, self.paused));
        if !update.teaches() && !self.members.contains_key(&key) {
            return;
        }
        let Model { communities, fusion, .. } = &mut self.model;
        let untaught = || Learned { name: update.thread().split().0, fusion: fusion.clone(), ..Learned::default() };
        let is_new = !communities.contains_key(&key);
        let learned = communities.entry(key).or_insert_with(untaught);
        let member = self.members.entry(key).or_insert_with(|| Member::new(learned, self.settings, conditions));
        let has_grown = member.learner.apply(update, learned, conditions);
        self.bounds.update(&mut member.account, &member.learner, learned);
        if is_new && self.paused {
            communities.remove(&key);
        }
        self.keep_within_bounds(has_grown);
    }

    /// What [`Self::inherit`] would take over.
    pub fn inheritance(&self, earlier: &Self) -> Inheritance {
        let kept = Vec::from_iter(earlier.members.iter().filter(|(key, _)| self.inherits(key, earlier)));
        Inheritance {
            communities: kept.len(),
            lessons: kept.iter().map(|(_, member)| member.learner.ledger.len()).sum(),
            labels: kept.iter().map(|(_, member)| member.learner.examples.labelled.len()).sum(),
            replaced: earlier.members.len() - kept.len(),
        }
    }

    /// Takes over what the communities have learned under an earlier model. Their lessons can still be taken back.
    pub fn inherit(&mut self, mut earlier: Self) {
        let conditions = Conditions::new(&self.learning, &self.model, self.paused);
        let is_same = self.model.base == earlier.model.base && self.model.fusion == earlier.model.fusion;
        for (key, mut member) in std::mem::take(&mut earlier.members) {
            let is_inherited = self.inherits(&key, &earlier);
            let Some(mut learned) = earlier.model.communities.remove(&key).filter(|_| is_inherited) else { continue };
            if !is_same {
                member.learner.rebase(&self.model.fusion, !earlier.model.base.is_blank(), &mut learned, conditions);
            }
            self.model.communities.insert(key, learned);
            self.members.insert(key, member);
        }
        self.reopen_accounts();
    }

    /// Whoever publishes a model that holds other learning for a community means that to be used.
    fn inherits(&self, key: &CommunityKey, earlier: &Self) -> bool {
        self.model.communities.get(key).is_none_or(|own| earlier.model.communities.get(key) == Some(own))
    }

    pub fn set_paused(&mut self, paused: bool) {
        self.paused = paused;
    }

    pub fn is_paused(&self) -> bool {
        self.paused
    }

    /// What decisions use, with any hold-back in effect.
    pub fn model(&self) -> &Model {
        &self.model
    }
}

impl Member {
    fn new(learned: &Learned, settings: LessonSettings, conditions: Conditions) -> Self {
        Self { learner: CommunityLearner::new(learned, settings, conditions), account: Account::default() }
    }
}

impl<'a> Conditions<'a> {
    fn new(learning: &'a LearningSettings, model: &Model, is_paused: bool) -> Self {
        Self { learning, has_base: !model.base.is_blank(), is_paused }
    }
}
