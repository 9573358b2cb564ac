//! What a thread teaches, and the record of a change to it. Neither holds text.

use serde::de::{self, Deserializer};
use serde::{Deserialize, Serialize, Serializer};

use crate::contract::{Id, Orientation};
use crate::model::Evidence;
use crate::text::{self, BUCKETS, Bucket};

/// Keeps a lesson to a few kilobytes, however long the post.
const MAX_FEATURES: usize = 2048;

/// The distinct features of one view, in order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bag(Vec<Bucket>);

impl Bag {
    /// Takes features in reading order, so that a long post loses its end.
    pub fn new(mut buckets: Vec<Bucket>) -> Self {
        buckets.truncate(MAX_FEATURES);
        text::sort_distinct(&mut buckets);
        Self(buckets)
    }

    pub fn buckets(&self) -> &[Bucket] {
        &self.0
    }
}

/// Stored as the gaps between buckets, which are short as varints.
impl Serialize for Bag {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut previous = 0;
        serializer.collect_seq(self.0.iter().map(|&bucket| bucket - std::mem::replace(&mut previous, bucket)))
    }
}

impl<'de> Deserialize<'de> for Bag {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut buckets = Vec::<Bucket>::deserialize(deserializer)?;
        let mut last: Bucket = 0;
        for gap in &mut buckets {
            last = last.saturating_add(*gap);
            *gap = last;
        }
        let valid = buckets.len() <= MAX_FEATURES && (last as usize) < BUCKETS && buckets.is_sorted_by(|a, b| a < b);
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
    /// A person's judgement.
    pub label: Option<Orientation>,
    /// The probability in the thread's first decision.
    pub first_p: f32,
}

/// A record of the lesson log. It repeats the features that it takes back, since the learner keeps none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Update(Change);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Change {
    Teach(Lesson),
    /// A view of the old lesson is left out where the new one has the same.
    Replace {
        question: Option<Bag>,
        answers: Option<Bag>,
        new: Lesson,
    },
    Retract {
        thread: Id,
        question: Bag,
        answers: Bag,
    },
}

impl Update {
    /// Nothing, if the lesson has not changed.
    pub fn new(old: Option<Lesson>, new: Option<Lesson>) -> Option<Self> {
        Some(Self(match (old, new) {
            (None, new) => Change::Teach(new?),
            (Some(Lesson { thread, question, answers, .. }), None) => Change::Retract { thread, question, answers },
            (Some(old), Some(new)) if old == new => return None,
            (Some(old), Some(new)) => Change::Replace {
                question: (old.question != new.question).then_some(old.question),
                answers: (old.answers != new.answers).then_some(old.answers),
                new,
            },
        }))
    }

    pub fn thread(&self) -> &Id {
        match &self.0 {
            Change::Teach(new) | Change::Replace { new, .. } => &new.thread,
            Change::Retract { thread, .. } => thread,
        }
    }

    pub fn retracts(&self) -> bool {
        !matches!(self.0, Change::Teach(_))
    }

    pub fn teaches(&self) -> bool {
        self.lesson().is_some()
    }

    pub(super) fn lesson(&self) -> Option<&Lesson> {
        match &self.0 {
            Change::Teach(new) | Change::Replace { new, .. } => Some(new),
            Change::Retract { .. } => None,
        }
    }

    /// The features with which the thread was taught before, if it was. A repeated first lesson has the same ones.
    pub(super) fn earlier_bags(&self) -> [&Bag; 2] {
        match &self.0 {
            Change::Teach(new) => [&new.question, &new.answers],
            Change::Replace { question, answers, new } => {
                [question.as_ref().unwrap_or(&new.question), answers.as_ref().unwrap_or(&new.answers)]
            }
            Change::Retract { question, answers, .. } => [question, answers],
        }
    }
}
