//! How right first routes have been, by community, from the random audit sample alone.
//!
//! No other label can tell: moderators correct only mistakes, and picked questions are the hard ones. Communities are
//! never pooled, since each may be audited at its own rate.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::lesson::thread_hash;
use crate::contract::{Id, Judge};
use crate::model::rounded;
use crate::telemetry::Accuracy;

/// The latest audits that count, for each community and judge. So many give an interval of about 4 points each way.
const WINDOW: usize = 400;

/// Past this many windows, the one that was added to longest ago is dropped.
const MAX_WINDOWS: usize = 4096;

/// The normal quantile of a two-sided 95% interval.
const Z: f64 = 1.959_964;

/// A record of the lesson log: how one thread's first route stands against a random audit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Audit {
    pub thread: Id,
    pub judge: Judge,
    /// Nothing withdraws an earlier audit.
    pub was_right: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Audits {
    windows: BTreeMap<(Option<Id>, Judge), Window>,
    applied: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Window {
    /// Each thread's hash and whether its first route was right, oldest first.
    outcomes: VecDeque<(u64, bool)>,
    /// [`Audits::applied`] at its last change.
    changed_at: u64,
}

impl Audits {
    pub fn apply(&mut self, audit: &Audit) {
        let (key, thread) = ((audit.thread.split().0, audit.judge), thread_hash(&audit.thread));
        self.applied += 1;
        let window = self.windows.entry(key.clone()).or_default();
        window.changed_at = self.applied;
        window.outcomes.retain(|&(known, _)| known != thread);
        window.outcomes.extend(audit.was_right.map(|was_right| (thread, was_right)));
        if window.outcomes.len() > WINDOW {
            window.outcomes.pop_front();
        }
        if window.outcomes.is_empty() {
            self.windows.remove(&key);
        } else if self.windows.len() > MAX_WINDOWS {
            let oldest = self.windows.values().map(|window| window.changed_at).min();
            self.windows.retain(|_, window| Some(window.changed_at) != oldest);
        }
    }

    /// The most audited come first.
    pub fn accuracies(&self) -> Vec<Accuracy> {
        let mut all = Vec::from_iter(self.windows.iter().map(|((community, judge), Window { outcomes, .. })| {
            let threads = outcomes.len();
            let share = outcomes.iter().filter(|(_, was_right)| *was_right).count() as f64 / threads as f64;
            let [low, high] = wilson(share, threads as f64).map(rounded);
            Accuracy { community: community.clone(), audited_by: *judge, threads, accuracy: rounded(share), low, high }
        }));
        all.sort_by_key(|accuracy| std::cmp::Reverse(accuracy.threads));
        all
    }
}

/// Wilson's (1927) score interval, which unlike the usual one holds for small samples and for shares near 0 or 1.
fn wilson(share: f64, trials: f64) -> [f64; 2] {
    let added = Z * Z / trials;
    let reach = (added * share * (1.0 - share) + added * added / 4.0).sqrt();
    [-reach, reach].map(|side| ((share + added / 2.0 + side) / (1.0 + added)).clamp(0.0, 1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn audit(community: u64, question: u64, was_right: bool) -> Audit {
        let thread = Id::of_thread(Some(&community.into()), &question.into());
        Audit { thread, judge: Judge::Person, was_right: Some(was_right) }
    }

    #[test]
    fn the_interval_is_wilsons() {
        // The usual worked examples, which R's prop.test(correct = FALSE) gives too.
        for (right, trials, expected) in [(81.0, 263.0, [0.2553, 0.3662]), (0.0, 20.0, [0.0, 0.1611])] {
            let found = wilson(right / trials, trials);
            assert!(found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-4), "{found:?}");
        }
    }

    #[test]
    fn only_the_latest_audits_and_communities_are_kept() {
        let mut audits = Audits::default();
        (0..2 * WINDOW as u64).for_each(|question| audits.apply(&audit(0, question, question >= WINDOW as u64)));
        assert_eq!((audits.accuracies()[0].threads, audits.accuracies()[0].accuracy), (WINDOW, 1.0));
        (1..=MAX_WINDOWS as u64).for_each(|community| audits.apply(&audit(community, 0, true)));
        assert_eq!((audits.accuracies().len(), audits.accuracies()[0].threads), (MAX_WINDOWS, 1));
    }
}
