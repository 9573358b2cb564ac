//! What quiet time and deletion do to a thread.

use std::time::Duration;

use anyhow::Result;

use super::merge::Edit;
use super::parts::{Life, Part, Phase, Summary};
use super::{Engine, Thread};
use crate::contract::Time;
use crate::settings::ThreadSettings;

impl Phase {
    /// The quiet time that ends this phase.
    pub fn length(self, settings: &ThreadSettings) -> Duration {
        match self {
            Self::Open => settings.settle_after,
            Self::Settled => settings.expire_after,
            Self::Stub => settings.forget_after,
        }
    }
}

impl Thread {
    pub(super) fn wake(&mut self, now: Time) {
        self.seen_at = self.seen_at.max(now);
        if self.summary.life == Life::Quiet {
            self.summary.life = Life::Active;
        }
    }
}

impl Engine<'_> {
    /// Moves a thread that has been quiet for long enough to its next phase.
    pub fn age(&mut self, thread: &mut Thread) -> Result<()> {
        match thread.summary.phase() {
            Phase::Open => {
                self.rescore_if_void(thread)?;
                let before = self.standing(thread);
                thread.summary.life = Life::Quiet;
                // A stray like may wake it weeks later, and nobody should be paged then.
                thread.summary.asked.iter_mut().for_each(|asked| asked.fresh = false);
                self.conclude(thread, before, Edit::default(), self.now)
            }
            Phase::Settled if thread.summary.published.is_some() => {
                self.teach(thread)?;
                if let (Some(evidence), Some(published)) = (thread.evidence(), &mut thread.summary.published) {
                    published.model_p = self.judge(&evidence).p_subjective;
                }
                thread.summary.life = Life::Expired;
                self.strip(thread)
            }
            // Without a decision there is nothing for a stub to protect.
            Phase::Settled | Phase::Stub => {
                self.strip(thread)?;
                self.parts.remove(&thread.id, Part::Summary)?;
                *thread = Thread::new(thread.id.clone());
                Ok(())
            }
        }
    }

    /// Retracts a deleted thread's lesson and drops its text.
    pub(super) fn erase(&mut self, thread: &mut Thread) -> Result<()> {
        thread.summary.label = Default::default();
        thread.notes.is_stale = true;
        self.teach(thread)?;
        self.strip(thread)
    }

    /// Leaves only the stub.
    fn strip(&mut self, thread: &mut Thread) -> Result<()> {
        for (id, answer) in thread.take_answers() {
            if answer.written.is_some() {
                self.parts.remove(&thread.id, Part::AnswerText(id.clone()))?;
            }
            self.parts.remove(&thread.id, Part::Answer(id))?;
        }
        let Summary { life, label, asked, published, .. } = std::mem::take(&mut thread.summary);
        if asked.is_some() {
            self.parts.remove(&thread.id, Part::Question)?;
        }
        thread.notes = Default::default();
        thread.summary = Summary { life, label, published, ..Summary::default() };
        Ok(())
    }
}
