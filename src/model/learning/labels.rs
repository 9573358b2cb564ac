//! The latest human labels. Each is scored before it teaches, so all of them are held out.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::quality::Confusion;
use crate::contract::Orientation;
use crate::model::regression::{self, Point};
use crate::model::{Evidence, Fusion, Inputs};
use crate::settings::SignalSettings;

const KEPT: usize = 1000;

/// It takes about a hundred labels to move a weight half of the way that they point.
const RIDGE: f64 = 20.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Labelled {
    pub thread: u64,
    pub evidence: Evidence,
    pub label: Orientation,
    /// Where the first decision sent it.
    pub routed: Orientation,
    /// What the base alone, and the base with the counts, made of the question.
    pub by_base: Orientation,
    pub by_learned: Orientation,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Labels {
    latest: VecDeque<Labelled>,
    /// Labels added or withdrawn since the corrections were fitted.
    changes: usize,
    pub corrections: Corrections,
}

/// What the labels add to a fusion that was adapted without them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Corrections {
    /// To the question's blend: base, learned and bias.
    pub question: [f64; 3],
    pub fusion: [f64; Inputs::COUNT],
}

impl Corrections {
    pub fn apply(&self, mut fusion: Fusion) -> Fusion {
        let blend = &mut fusion.question;
        let weights = [&mut blend.base, &mut blend.learned, &mut blend.bias].into_iter().chain(&mut fusion.weights);
        weights.zip(self.question.iter().chain(&self.fusion)).for_each(|(weight, &by)| *weight += by as f32);
        fusion
    }
}

impl Labels {
    pub fn add(&mut self, labelled: Labelled) {
        if self.latest.len() == KEPT {
            self.latest.pop_front();
        }
        self.latest.push_back(labelled);
        self.changes += 1;
    }

    pub fn withdraw(&mut self, thread: u64) {
        if let Some(index) = self.latest.iter().rposition(|labelled| labelled.thread == thread) {
            self.latest.remove(index);
            self.changes += 1;
        }
    }

    /// Whether enough has changed to be worth a fit before the next regular one.
    pub fn is_stale(&self) -> bool {
        self.latest.len() < KEPT && self.changes > self.latest.len() / 4
    }

    /// Logistic regression on top of `fusion`: first the question's calibration, then the other views.
    pub fn fit(&mut self, fusion: &Fusion, settings: &SignalSettings) {
        fn point<const N: usize>(labelled: &Labelled, offset: f64, inputs: [f64; N]) -> Point<N> {
            Point { offset, inputs, target: f64::from(labelled.label == Orientation::Subjective), weight: 1.0 }
        }
        let questions = self.latest.iter().map(|labelled| {
            let score = labelled.evidence.question;
            point(labelled, fusion.question.apply(score).log_odds(), [score.base.into(), score.learned.into(), 1.0])
        });
        let mut corrections =
            Corrections { question: regression::fit(&Vec::from_iter(questions), RIDGE), ..Corrections::default() };
        let fusion = corrections.apply(fusion.clone());
        let threads = self.latest.iter().map(|labelled| {
            let inputs = Inputs::new(&fusion.blend(&labelled.evidence), &labelled.evidence.tally.signals(settings));
            point(labelled, fusion.log_odds(&inputs), inputs.values)
        });
        corrections.fusion = regression::fit(&Vec::from_iter(threads), RIDGE);
        (self.corrections, self.changes) = (corrections, 0);
    }

    /// The first decisions against the labels.
    pub fn confusion(&self) -> Confusion {
        let mut confusion = Confusion::default();
        self.latest.iter().for_each(|labelled| confusion.add(labelled.label, labelled.routed));
        confusion
    }

    /// How often only the learned model was right, and how often only the base.
    pub fn wins_and_losses(&self) -> [u32; 2] {
        let mut outcomes = [0; 2];
        for labelled in self.latest.iter().filter(|labelled| labelled.by_base != labelled.by_learned) {
            outcomes[usize::from(labelled.by_base == labelled.label)] += 1;
        }
        outcomes
    }
}
