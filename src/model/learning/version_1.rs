//! The learner as version 1 of the snapshot laid it out, when one served all threads.

use anyhow::Result;
use serde::Deserialize;

use super::community::{CommunityLearner, Tiers};
use super::corrections::Corrections;
use super::examples::{Contest, Example, Examples};
use super::flood::Flood;
use super::guard::{HoldBack, SignalFault};
use super::label_model::LabelModel;
use super::ledger::Ledger;
use super::lesson::LessonSettings;
use super::quality::Recent;
use super::stored_settings::StoredLearning;
use super::{Member, examples};
use crate::contract::{CommunityKey, LabelOrigin, Orientation};
use crate::model::{Evidence, Fusion, Heads, version_1};
use crate::settings::LearningSettings;

#[derive(Deserialize)]
pub struct Learner {
    model: version_1::Model,
    start: Fusion,
    adapted: Fusion,
    #[serde(with = "StoredLearning")]
    learning: LearningSettings,
    signals: Signals,
    threshold: f64,
    paused: bool,
    updates: u64,
    flood: u32,
    ledger: Ledger,
    labeller: LabelModel,
    labels: Vec<Labelled>,
    _label_changes: usize,
    corrections: Corrections,
    recent: Recent,
    held_back: Option<HoldBack>,
    signals_ignored: Option<SignalFault>,
}

#[derive(Deserialize)]
struct Signals {
    alpha: f64,
    beta: f64,
    gamma: f64,
    min_votes: u64,
    theta: u32,
    _poll_tags: Vec<String>,
    _own_hosts: Vec<String>,
}

#[derive(Deserialize)]
struct Labelled {
    thread: u64,
    evidence: Evidence,
    label: Orientation,
    routed: Orientation,
    fast: Contest,
}

impl Learner {
    /// All that it has learned goes to the threads that name no community.
    pub fn migrate(self) -> Result<super::Learner> {
        let Signals { alpha, beta, gamma, min_votes, theta, .. } = self.signals;
        let settings = LessonSettings { threshold: self.threshold, alpha, beta, gamma, min_votes, theta };
        let mut examples = Examples::default();
        for Labelled { thread, evidence, label, routed, fast } in self.labels {
            let example = Example { thread, section: Default::default(), evidence, embedding: None, routed };
            let origin = LabelOrigin::Moderator;
            examples.add_labelled(examples::Labelled { example, label, origin, fast, assessed: None });
        }
        let tiers = |fusion| Tiers { fusion, heads: Heads::default() };
        let learner = CommunityLearner {
            start: tiers(self.start),
            adapted: tiers(self.adapted),
            settings,
            updates: self.updates,
            flood: Flood { lessons: self.flood, ..Flood::default() },
            ledger: self.ledger,
            labeller: self.labeller,
            sections: Default::default(),
            examples,
            corrections: self.corrections,
            recent: self.recent,
            guard: super::Guard {
                held_back: self.held_back,
                signals_ignored: self.signals_ignored,
                heads_held_back: false,
            },
        };
        let model = self.model.migrate()?;
        let members = [(CommunityKey::UNNAMED, Member { learner, account: Default::default() })].into();
        let (learning, paused) = (self.learning, self.paused);
        let mut migrated = super::Learner { model, learning, settings, paused, members, bounds: Default::default() };
        migrated.reopen_accounts();
        Ok(migrated)
    }
}
