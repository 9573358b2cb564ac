//! Online learning, as a fold over the lesson log: the same updates in the same order give the same bytes.

mod lesson;

pub use lesson::{Bag, Lesson, Update};

use std::collections::BTreeMap;
use std::sync::LazyLock;

use prometheus::{IntGauge, register_int_gauge};
use serde::{Deserialize, Serialize};

use crate::contract::{Id, Orientation};
use crate::model::{Counts, Model};
use crate::settings::{LearningSettings, Settings, SignalSettings};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Learner {
    model: Model,
    learning: LearningSettings,
    signals: SignalSettings,
    paused: bool,
    taught: BTreeMap<Id, (u64, Orientation)>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub paused: bool,
    pub lessons: u64,
}

impl Learner {
    pub fn new(model: Model, settings: &Settings) -> Self {
        let (learning, signals) = (settings.learning.clone(), settings.signals.clone());
        Self { model, paused: !learning.enabled, learning, signals, taught: BTreeMap::new() }
    }

    pub fn apply(&mut self, update: &Update) {
        if let Some(&(print, orientation)) = self.taught.get(update.thread()) {
            let bags = update.earlier_bags();
            if print != fingerprint(bags) {
                return;
            }
            self.model.question_counts.subtract(bags[0].buckets(), orientation, Counts::UNIT);
            self.model.answer_counts.subtract(bags[1].buckets(), orientation, Counts::UNIT);
            self.taught.remove(update.thread());
        }
        let Some(lesson) = update.lesson().filter(|_| !self.paused) else { return };
        let mut evidence = lesson.evidence;
        evidence.question.learned = 0.0;
        evidence.answers.iter_mut().for_each(|score| score.learned = 0.0);
        let p = self.model.judge(&evidence, &self.signals).p_subjective;
        let Some(orientation) = lesson.label.or(((p - 0.5).abs() > 0.2).then(|| Orientation::of(p))) else { return };
        self.model.question_counts.add(lesson.question.buckets(), orientation, Counts::UNIT);
        self.model.answer_counts.add(lesson.answers.buckets(), orientation, Counts::UNIT);
        self.model.fusion.question.learned = 0.3;
        self.taught.insert(lesson.thread.clone(), (fingerprint([&lesson.question, &lesson.answers]), orientation));
    }

    pub fn set_paused(&mut self, paused: bool) {
        self.paused = paused;
    }

    pub fn is_paused(&self) -> bool {
        self.paused
    }

    /// What decisions use.
    pub fn model(&self) -> &Model {
        &self.model
    }

    pub fn report(&self) -> Report {
        Report { paused: self.paused, lessons: self.taught.len() as u64 }
    }

    pub fn export_metrics(&self) {
        static LESSONS: LazyLock<IntGauge> = LazyLock::new(|| {
            register_int_gauge!("askroute_learning_lessons", "Lessons in the model").expect("the name is unique")
        });
        LESSONS.set(self.taught.len() as i64);
    }
}

fn fingerprint(bags: [&Bag; 2]) -> u64 {
    let buckets = bags.into_iter().flat_map(Bag::buckets);
    buckets.fold(0, |hash: u64, &bucket| hash.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(bucket.into()))
}
