//! What quiet time and deletion do to a thread.

use std::time::Duration;

use anyhow::Result;

use super::merge::Edit;
use super::parts::Part;
use super::state::{Answer, Life, Phase, Summary};
use super::{Engine, Thread};
use crate::contract::{Time, WithdrawalCause};
use crate::settings::Settings;

impl Phase {
    /// The time without an event, or without an opinion, that ends this phase.
    pub fn length(self, settings: &Settings) -> Duration {
        match self {
            Self::Held => settings.routing_wait(),
            Self::Open => settings.threads.settle_after,
            Self::Settled => settings.threads.expire_after,
            Self::Stub => settings.threads.forget_after,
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
            Phase::Held => self.release(thread),
            Phase::Open => {
                self.rescore_if_void(thread)?;
                let before = self.before(thread);
                thread.summary.life = Life::Quiet;
                // A stray like may wake it weeks later, and nobody should be paged then.
                thread.summary.asked.iter_mut().for_each(|asked| asked.fresh = false);
                self.conclude(thread, before, Edit::default(), self.now)
            }
            Phase::Settled if thread.summary.published.is_some() => {
                self.teach(thread)?;
                if let (Some(grounds), Some(published)) = (thread.grounds(), &mut thread.summary.published) {
                    let ruling = self.judge(&grounds);
                    (published.model_p, published.basis) = (ruling.p_subjective, ruling.basis);
                }
                thread.summary.life = Life::Expired;
                self.strip(thread)
            }
            // Without a decision there is nothing for a stub to protect.
            Phase::Settled | Phase::Stub => {
                thread.summary.life = Life::Expired;
                self.strip(thread)?;
                self.parts.remove(&thread.id, Part::Summary)?;
                *thread = Thread::new(thread.id.clone());
                Ok(())
            }
        }
    }

    /// Withdraws a deleted thread's work, retracts its lesson and drops its text.
    pub(super) fn erase(&mut self, thread: &mut Thread, at: Time) -> Result<()> {
        self.withdraw(thread, WithdrawalCause::Deleted, at);
        thread.summary.labels = None;
        thread.lesson_cache.is_stale = true;
        self.teach(thread)?;
        self.strip(thread)
    }

    /// Leaves only the stub.
    fn strip(&mut self, thread: &mut Thread) -> Result<()> {
        for (id, answer) in thread.take_answers() {
            if answer.written.is_some() {
                self.parts.remove(&thread.id, Part::AnswerText(id.clone()))?;
            }
            // Should the thread be restored, a repeat of this answer must still find it deleted.
            match answer.deletion.filter(|_| thread.summary.life == Life::Deleted && answer.written.is_none()) {
                deletion @ Some(_) => thread.change_answer(id, Answer { deletion, ..Answer::default() }),
                None => self.parts.remove(&thread.id, Part::Answer(id))?,
            }
        }
        self.replace_embedding(thread, None)?;
        let Summary { life, deletions, labels, asked, published, sent, .. } = std::mem::take(&mut thread.summary);
        if asked.is_some() {
            self.parts.remove(&thread.id, Part::Question)?;
        }
        thread.lesson_cache = Default::default();
        thread.summary = Summary { life, deletions, labels, published, sent, ..Summary::default() };
        Ok(())
    }
}
