//! Bounds the memory of all communities together. Every instance drops the same ones, at the same lesson.

use serde::{Deserialize, Serialize};

use super::community::CommunityLearner;
use super::{Learner, Member};
use crate::model::{Counts, Learned};

/// For the counts, examples and heads. It holds about 30 of the largest communities, or 10,000 of the smallest.
const MAX_BYTES: usize = 160 << 20;

/// Dropping goes on down to this, so that it is seldom needed.
const BYTES_AFTER_DROPPING: usize = MAX_BYTES / 8 * 7;

/// What a community takes before it has learned anything.
const COMMUNITY_BYTES: usize = 16 << 10;

/// A label cost a person's time, so it is worth as much as this many counted features: about a hundred lessons.
const LABEL_WORTH: u64 = 10_000;

/// A community halves its counts at least once in this many half-lives of the whole deployment's threads. That
/// bounds all ledgers together, and lets what an idle community has counted fade away.
const HALF_LIVES_PER_ROUND: u32 = 2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bounds {
    bytes: usize,
    /// The greatest priority that was dropped so far.
    floor: u64,
    /// The threads that all ledgers have gained in this round.
    threads: u32,
    /// How many communities were dropped for want of memory.
    pub dropped: u64,
}

/// One community's place within the bounds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Account {
    bytes: usize,
    /// Its worth on top of the floor at its last lesson, as in LFU with dynamic ageing (Arlitt et al., 2000). So a
    /// stream of new names displaces only other small communities, while a large one that has gone idle goes in the end.
    priority: u64,
    /// Its ledger's epoch when this round began. A community that is new in this round has none.
    epoch: Option<u32>,
}

impl Bounds {
    /// Must follow every change to a community.
    pub fn update(&mut self, account: &mut Account, learner: &CommunityLearner, learned: &Learned) {
        let counts = learned.question_counts.size_bytes() + learned.answer_counts.size_bytes();
        let bytes = COMMUNITY_BYTES + counts + learner.examples.size_bytes();
        self.bytes = self.bytes + bytes - std::mem::replace(&mut account.bytes, bytes);
        let features = learned.question_counts.totals().iter().sum::<u64>() / u64::from(Counts::UNIT);
        account.priority = self.floor + features + LABEL_WORTH * learner.examples.labelled.len() as u64;
    }
}

impl Learner {
    /// `has_grown` says that a ledger has just gained a thread.
    pub(super) fn keep_within_bounds(&mut self, has_grown: bool) {
        self.bounds.threads += u32::from(has_grown);
        if self.bounds.threads >= HALF_LIVES_PER_ROUND * self.learning.half_life {
            self.end_round();
        }
        if self.bounds.bytes > MAX_BYTES {
            self.drop_the_least();
        }
    }

    /// Sums the accounts afresh, after communities were moved in from elsewhere.
    pub(super) fn reopen_accounts(&mut self) {
        (self.bounds.bytes, self.bounds.floor) = (0, 0);
        for (key, Member { learner, account }) in &mut self.members {
            account.bytes = 0;
            self.model.communities.get(key).inspect(|learned| self.bounds.update(account, learner, learned));
        }
        self.keep_within_bounds(false);
    }

    fn end_round(&mut self) {
        self.bounds.threads = 0;
        for (key, Member { learner, account }) in &mut self.members {
            let Some(learned) = self.model.communities.get_mut(key) else { continue };
            if account.epoch == Some(learner.ledger.epoch) {
                learner.ledger.fade(learned);
                let priority = account.priority;
                self.bounds.update(account, learner, learned);
                // Fading is no sign of life.
                account.priority = account.priority.min(priority);
            }
            account.epoch = Some(learner.ledger.epoch);
        }
    }

    fn drop_the_least(&mut self) {
        let mut by_priority = Vec::from_iter(self.members.iter().map(|(&key, member)| (member.account.priority, key)));
        by_priority.sort_unstable();
        for (priority, key) in by_priority {
            if self.bounds.bytes <= BYTES_AFTER_DROPPING {
                break;
            }
            self.model.communities.remove(&key);
            self.bounds.bytes -= self.members.remove(&key).map_or(0, |member| member.account.bytes);
            (self.bounds.floor, self.bounds.dropped) = (priority, self.bounds.dropped + 1);
        }
    }
}
