//! A community's latest lessons without their words, from which its corrections and heads are fitted afresh. So a
//! lesson that is withdrawn leaves nothing in them.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::Section;
use super::quality::Confusion;
use crate::contract::{Embedding, Judge, LabelOrigin, Orientation, Signals};
use crate::model::{Evidence, Fusion, Inputs};
use crate::settings::SignalSettings;

/// So many are kept with a label, and so many without.
const KEPT: usize = 1000;

/// A fit is due once the labels have changed by one part in this many.
const LABELS_PER_CHANGE: usize = 16;

/// The unlabelled lessons matter less. A fit is due once half of them have changed, and at least this many.
const MIN_UNLABELLED_CHANGES: usize = 32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Example {
    /// The hash of the thread's id.
    pub thread: u64,
    pub section: Section,
    pub evidence: Evidence,
    pub embedding: Option<Embedding>,
    /// Where the first decision sent the question.
    pub routed: Orientation,
}

/// Each label is scored before it teaches, so all of them are held out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Labelled {
    pub example: Example,
    pub label: Orientation,
    pub origin: LabelOrigin,
    /// The fast model's opinions of the question, and those with the assessment if it had an embedding.
    pub fast: Contest,
    pub assessed: Option<Contest>,
}

/// What one tier made of a question, without and with what the community had learned.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Contest {
    pub shipped: Orientation,
    pub learned: Orientation,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Examples {
    /// Both have the oldest first.
    pub labelled: VecDeque<Labelled>,
    pub unlabelled: VecDeque<Example>,
    /// How many were added or withdrawn since the last fit.
    labelled_changes: usize,
    unlabelled_changes: usize,
    embedding_bytes: usize,
}

/// What a withdrawn example had.
#[derive(Clone, Copy, PartialEq)]
pub struct Withdrawn {
    pub label: Option<Orientation>,
    pub had_embedding: bool,
}

impl Example {
    pub fn inputs(&self, fusion: &Fusion, settings: &SignalSettings) -> Inputs {
        Inputs::new(&fusion.blend(&self.evidence), &self.evidence.tally.signals(settings))
    }

    /// What the base and any assessment make of the question, with nothing that was learned.
    pub fn shipped_log_odds(&self) -> f64 {
        Inputs::new(&Fusion::default().blend(&self.evidence), &Signals::default()).question
    }

    fn embedding_bytes(&self) -> usize {
        self.embedding.as_ref().map_or(0, |embedding| embedding.space().width)
    }
}

impl Examples {
    pub fn add_labelled(&mut self, labelled: Labelled) {
        self.embedding_bytes += labelled.example.embedding_bytes();
        let dropped = push_bounded(&mut self.labelled, labelled);
        self.embedding_bytes -= dropped.map_or(0, |dropped| dropped.example.embedding_bytes());
        self.labelled_changes += 1;
    }

    pub fn add_unlabelled(&mut self, example: Example) {
        self.embedding_bytes += example.embedding_bytes();
        let dropped = push_bounded(&mut self.unlabelled, example);
        self.embedding_bytes -= dropped.map_or(0, |dropped| dropped.embedding_bytes());
        self.unlabelled_changes += 1;
    }

    pub fn withdraw(&mut self, thread: u64) -> Option<Withdrawn> {
        let (example, label) = match self.labelled.iter().rposition(|labelled| labelled.example.thread == thread) {
            Some(index) => self.labelled.remove(index).map(|labelled| (labelled.example, Some(labelled.label)))?,
            None => (self.unlabelled.remove(self.unlabelled.iter().rposition(|it| it.thread == thread)?)?, None),
        };
        self.embedding_bytes -= example.embedding_bytes();
        self.labelled_changes += usize::from(label.is_some());
        Some(Withdrawn { label, had_embedding: example.embedding.is_some() })
    }

    /// Whether enough has changed to be worth a fit.
    pub fn are_stale(&self) -> bool {
        let has_uses = !self.labelled.is_empty() || self.embedding_bytes > 0;
        self.labelled_changes > self.labelled.len() / LABELS_PER_CHANGE
            || has_uses && self.unlabelled_changes >= MIN_UNLABELLED_CHANGES.max(self.unlabelled.len() / 2)
    }

    pub fn mark_fitted(&mut self) {
        (self.labelled_changes, self.unlabelled_changes) = (0, 0);
    }

    /// Roughly what they take in memory.
    pub fn size_bytes(&self) -> usize {
        /// A queue is about two thirds full. The sizes are not the compiler's, which instances need not share.
        const EXAMPLE_BYTES: usize = 220;
        (self.labelled.len() + self.unlabelled.len()) * EXAMPLE_BYTES + self.embedding_bytes
    }

    /// The first decisions against people's labels.
    pub fn confusion(&self) -> Confusion {
        let mut confusion = Confusion::default();
        let by_people = self.labelled.iter().filter(|labelled| labelled.origin.judge() == Judge::Person);
        by_people.for_each(|labelled| confusion.add(labelled.label, labelled.example.routed));
        confusion
    }
}

/// Gives back the one that had to make room.
fn push_bounded<T>(queue: &mut VecDeque<T>, new: T) -> Option<T> {
    let dropped = if queue.len() >= KEPT { queue.pop_front() } else { None };
    queue.push_back(new);
    dropped
}
