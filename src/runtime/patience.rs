//! Whether holding a route for its second opinion is worth it: a circuit breaker on the reviewers.

use std::time::Duration;

use crate::contract::{Time, Wait};

/// A few late opinions are a hiccup. So many in a row mean that review is absent or behind.
const MAX_TIMEOUTS_IN_A_ROW: u32 = 20;

/// After a burst that review could not keep up with, the next live question should still wait.
const TRUST_AFTER_AN_ANSWER: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Patience {
    timeouts_in_a_row: u32,
    answered_at: Option<Time>,
}

impl Patience {
    /// Questions go to review even while nothing waits, so one timely opinion restores the waiting.
    pub fn note(&mut self, wait: Wait, now: Time) {
        match wait {
            Wait::Answered => *self = Self { timeouts_in_a_row: 0, answered_at: Some(now) },
            Wait::TimedOut => self.timeouts_in_a_row = self.timeouts_in_a_row.saturating_add(1),
            Wait::Skipped => {}
        }
    }

    pub fn lasts(&self, now: Time) -> bool {
        self.timeouts_in_a_row < MAX_TIMEOUTS_IN_A_ROW
            || self.answered_at.is_some_and(|at| now.since(at) < TRUST_AFTER_AN_ANSWER)
    }
}
