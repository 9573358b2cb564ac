//! What a thread teaches, and the record of a change to it. Neither holds text.

use std::borrow::Cow;

use serde::de::{self, Deserializer};
use serde::{Deserialize, Serialize, Serializer};

use super::Section;
use crate::contract::{CommunityKey, Embedding, Id, LabelOrigin, Orientation};
use crate::model::Evidence;
use crate::model::text::{BUCKETS, Bucket};
use crate::settings::{Settings, SignalSettings};

/// A stored bucket's bytes.
const WIDTH: usize = 3;

/// The features of one view.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bag(Vec<Bucket>);

impl Bag {
    /// Keeps a lesson to a few kilobytes, however long the posts.
    pub const MAX_FEATURES: usize = 512;

    /// Takes features in reading order, so that a long post loses its end.
    pub fn new(mut buckets: Vec<Bucket>) -> Self {
        buckets.truncate(Self::MAX_FEATURES);
        // In reading order, the hashes and a dictionary would give the text back.
        buckets.sort_unstable();
        Self(buckets)
    }

    pub fn buckets(&self) -> &[Bucket] {
        &self.0
    }

    pub(super) fn fingerprint(&self) -> u64 {
        let mix = |hash: u64, word: u64| (hash.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        // Three buckets fit one word, which saves two multiplications in three.
        let (triples, rest) = self.0.as_chunks::<3>();
        let words = triples.iter().map(|&[a, b, c]| u64::from(a) << 42 | u64::from(b) << 21 | u64::from(c));
        rest.iter().map(|&bucket| u64::from(bucket)).fold(words.fold(self.0.len() as u64, mix), mix)
    }
}

impl Serialize for Bag {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let pack = |bucket: &Bucket| std::array::from_fn(|byte| bucket.to_le_bytes()[byte]);
        serializer.serialize_bytes(Vec::<[u8; WIDTH]>::from_iter(self.0.iter().map(pack)).as_flattened())
    }
}

impl<'de> Deserialize<'de> for Bag {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes: Cow<[u8]> = serde_bytes::deserialize(deserializer)?;
        let (packed, rest) = bytes.as_chunks::<WIDTH>();
        let buckets = Vec::from_iter(packed.iter().map(|&[a, b, c]| Bucket::from_le_bytes([a, b, c, 0])));
        let highest = buckets.iter().fold(0, |highest, &bucket| bucket.max(highest));
        let valid = rest.is_empty() && buckets.len() <= Self::MAX_FEATURES && (highest as usize) < BUCKETS;
        if valid { Ok(Self(buckets)) } else { Err(de::Error::custom("a lesson's features are damaged")) }
    }
}

/// A settled or labelled thread. The learner decides what label and weight it gets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lesson {
    pub thread: Id,
    pub question: Bag,
    /// The three earliest answers.
    pub answers: Bag,
    pub evidence: Evidence,
    /// A person's judgement, or else a teacher's.
    pub label: Option<Orientation>,
    /// Where the label came from. Without a label it means nothing.
    pub origin: LabelOrigin,
    /// The probability in the thread's first decision.
    pub first_p: f32,
    /// The one that came with the assessment in `evidence`, if any did.
    pub embedding: Option<Embedding>,
    /// Lessons of version 1 have none, and go by those of the lesson before.
    pub settings: Option<LessonSettings>,
    pub section: Section,
}

/// The settings that a lesson is to be read under. They travel with it, so that the learner follows a change of
/// settings at the same lesson on every instance, whatever each instance's own are.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LessonSettings {
    pub(super) threshold: f64,
    pub(super) alpha: f64,
    pub(super) beta: f64,
    pub(super) gamma: f64,
    pub(super) min_votes: u64,
    pub(super) theta: u32,
}

impl LessonSettings {
    pub fn new(settings: &Settings, community: CommunityKey) -> Self {
        let SignalSettings { alpha, beta, gamma, min_votes, theta, .. } = settings.signals;
        Self { threshold: settings.routing.threshold_in(community), alpha, beta, gamma, min_votes, theta }
    }

    /// Tags and hosts were already applied when the lesson's tally was made.
    pub(super) fn signals(self) -> SignalSettings {
        let Self { alpha, beta, gamma, min_votes, theta, .. } = self;
        SignalSettings { alpha, beta, gamma, min_votes, theta, poll_tags: Vec::new(), own_hosts: Vec::new() }
    }
}

/// What it takes to retract a lesson.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Taught {
    pub thread: Id,
    pub question: Bag,
    pub answers: Bag,
}

/// A record of the lesson log. It repeats the features that it takes back, since the learner keeps none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Update(pub(super) Action);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Action {
    Teach(Lesson),
    /// A view of the old lesson is left out where the new one has the same.
    Replace {
        question: Option<Bag>,
        answers: Option<Bag>,
        new: Lesson,
    },
    Retract(Taught),
}

impl Update {
    /// Nothing, if there is no lesson before or after.
    pub fn new(old: Option<Taught>, new: Option<Lesson>) -> Option<Self> {
        Some(Self(match (old, new) {
            (None, new) => Action::Teach(new?),
            (Some(old), None) => Action::Retract(old),
            (Some(old), Some(new)) => Action::Replace {
                question: (old.question != new.question).then_some(old.question),
                answers: (old.answers != new.answers).then_some(old.answers),
                new,
            },
        }))
    }

    pub fn thread(&self) -> &Id {
        match &self.0 {
            Action::Teach(new) | Action::Replace { new, .. } => &new.thread,
            Action::Retract(old) => &old.thread,
        }
    }

    pub fn retracts(&self) -> bool {
        !matches!(self.0, Action::Teach(_))
    }

    pub fn teaches(&self) -> bool {
        self.lesson().is_some()
    }

    pub(super) fn thread_hash(&self) -> u64 {
        thread_hash(self.thread())
    }

    pub fn lesson(&self) -> Option<&Lesson> {
        match &self.0 {
            Action::Teach(new) | Action::Replace { new, .. } => Some(new),
            Action::Retract(_) => None,
        }
    }

    /// The features with which the thread was taught before, if it was. A repeated first lesson has the same ones.
    pub fn earlier_bags(&self) -> [&Bag; 2] {
        match &self.0 {
            Action::Teach(new) => [&new.question, &new.answers],
            Action::Replace { question, answers, new } => {
                [question.as_ref().unwrap_or(&new.question), answers.as_ref().unwrap_or(&new.answers)]
            }
            Action::Retract(old) => [&old.question, &old.answers],
        }
    }
}

pub(super) fn thread_hash(thread: &Id) -> u64 {
    murmur2::murmur64a(thread.as_str().as_bytes(), 0)
}
