//! Keeps a run of bad signals from drowning what good ones teach, before or after it.

use serde::{Deserialize, Serialize};

use super::guard::SignalFault;

/// While the signals cannot be trusted, text alone teaches this many: enough to outweigh those from before the alarm.
const MAX_LESSONS: u32 = 4000;

/// Signals that have been one-sided for this share of a community's threads are simply how its platform works.
const LASTING_SHARE: f64 = 0.75;

/// Lessons in a row whose signals were flipped or one-sided.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Flood {
    pub lessons: u32,
    /// Those of them that were taught beyond [`MAX_LESSONS`].
    pub taught_beyond: u32,
}

impl Flood {
    /// Counts one more lesson of a community that has had `threads`, and says whether it is one too many to teach.
    pub fn note(&mut self, fault: Option<SignalFault>, threads: u64) -> bool {
        self.lessons = if fault.is_some() { self.lessons.saturating_add(1) } else { 0 };
        let is_lasting =
            fault == Some(SignalFault::OneSided) && f64::from(self.lessons) >= LASTING_SHARE * threads as f64;
        let is_beyond = self.lessons > MAX_LESSONS;
        self.taught_beyond = self.taught_beyond.saturating_add(u32::from(is_beyond && is_lasting));
        is_beyond && !is_lasting
    }

    /// Once the signals have mended: how often the counts must halve for the flood to weigh what a short one would.
    pub fn halvings_after(&mut self, half_life: u32) -> u32 {
        // Fading has already kept the counts to twice the half-life.
        let beyond = std::mem::take(&mut self.taught_beyond).min(2 * half_life);
        (1 + beyond / MAX_LESSONS).ilog2()
    }
}
