//! Who must act on a decision: a reviewer first if it is uncertain, then one route. Work that no longer stands is
//! withdrawn.

use anyhow::Result;

use super::merge::Edit;
use super::parts::Part;
use super::state::{Hold, Question, Sent};
use super::{Engine, Output, Thread};
use crate::contract::{Decision, Reason, Time, Wait, Withdrawal, WithdrawalCause, Work};

/// The records that a decision calls for.
#[derive(Default)]
pub(super) struct Plan {
    review: Option<Review>,
    /// Whether the route record waits, from now on or still.
    holds: bool,
    routes: bool,
    withdraws: Option<WithdrawalCause>,
}

#[derive(Clone, Copy, PartialEq)]
enum Review {
    Live,
    /// Nobody waits for this one.
    History,
}

impl Plan {
    /// Every work record carries a revision of its own.
    pub fn has_work(&self) -> bool {
        self.routes || self.review.is_some()
    }
}

impl Engine<'_> {
    pub(super) fn plan(&self, thread: &Thread, decision: &Decision, edit: &Edit) -> Plan {
        let summary = &thread.summary;
        let rerouted = summary.sent.filter(|sent| sent.route != decision.route).map(|_| WithdrawalCause::Rerouted);
        let (Some(asked), Some(grounds)) = (summary.asked, thread.grounds()) else {
            return Plan { withdraws: rerouted, ..Plan::default() };
        };
        // A question that is resolved while it is held still gets the record that it would have had at once.
        let is_live = asked.fresh && (!summary.is_settled() || summary.held.is_some());
        // An old question gets no new record, so a mended typo must not take its only one away.
        let is_reworded = asked.fresh && edit.reworded && summary.sent.is_some();
        let standing = summary.sent.filter(|_| !is_reworded);
        let is_undecided = grounds.opinion.is_none() && !matches!(decision.reason, Reason::Label | Reason::Rule);

        let is_due = edit.question.is_some() && asked.has_text && asked.reviewed_at.is_none() && is_undecided;
        // A label teaches the encoder only through the embedding that comes with an assessment. A teacher's label on
        // a settled thread goes without, since the assessment would wake it.
        let is_labelled = thread.label().is_some() || summary.taught_label().is_some() && !summary.is_settled();
        let lacks_embedding = is_labelled && asked.has_text && asked.reviewed_at.is_none() && grounds.opinion.is_none();
        let review = (is_due && grounds.wants_review(self.scorer.model, self.settings))
            .then_some(if is_live { Review::Live } else { Review::History })
            .or((lacks_embedding && self.settings.expects_review()).then_some(Review::History))
            .filter(|&review| review == Review::Live || self.settings.expects_review());
        let starts_waiting = review == Some(Review::Live) && standing.is_none() && self.waits;
        let still_waits = summary.held.is_some() && is_undecided && !edit.reworded;
        let holds = is_live && (starts_waiting || still_waits);

        let routes = is_live && asked.has_text && !holds && standing.is_none_or(|sent| sent.route != decision.route);
        let withdraws = is_reworded.then_some(WithdrawalCause::Reworded).or(rerouted);
        Plan { review, holds, routes, withdraws }
    }

    /// `question` saves reading it again, if the caller has it.
    pub(super) fn carry_out(
        &mut self,
        thread: &mut Thread,
        plan: Plan,
        decision: Decision,
        question: Option<Question>,
    ) -> Result<()> {
        if let Some(cause) = plan.withdraws {
            self.withdraw(thread, cause, decision.occurred_at);
        }
        let summary = &mut thread.summary;
        let hold = summary.held.take();
        summary.held = plan.holds.then(|| hold.unwrap_or_else(|| Box::new(Hold::new(self.now, &decision))));
        if !plan.has_work() {
            return Ok(());
        }
        let question = question.map_or_else(|| self.parts.load(&thread.id, Part::Question), Ok)?;
        let work = Box::new(work(decision, &question));
        if let Some((review, asked)) = plan.review.zip(summary.asked.as_mut()) {
            asked.reviewed_at = Some(self.now);
            let output = if review == Review::Live { Output::Review } else { Output::HistoryReview };
            self.outputs.push(output(work.clone()));
            let skips = review == Review::Live && plan.routes && !self.settings.routing_wait().is_zero();
            self.outputs.extend(skips.then_some(Output::Wait(Wait::Skipped)));
        }
        if plan.routes {
            summary.sent = Some(Sent { route: work.decision.route, revision: work.decision.revision });
            self.outputs.push(Output::Route(work));
        }
        Ok(())
    }

    /// Routes a held question whose second opinion has not come in time.
    pub(super) fn release(&mut self, thread: &mut Thread) -> Result<()> {
        let (Some(hold), Some(last)) = (thread.summary.held.take(), thread.summary.published) else { return Ok(()) };
        let Some((mut decision, ruling)) = self.next_decision(thread, true, self.now) else { return Ok(()) };
        if last.has_outcome_of(&decision) && last.p_subjective == decision.p_subjective {
            let Hold { previous_route, model, occurred_at, .. } = *hold;
            decision = Decision { revision: last.revision, previous_route, model, occurred_at, ..decision };
        } else {
            self.publish(thread, &decision, &ruling);
        }
        self.outputs.push(Output::Wait(Wait::TimedOut));
        self.carry_out(thread, Plan { routes: true, ..Plan::default() }, decision, None)
    }

    /// Does nothing if no work stands.
    pub(super) fn withdraw(&mut self, thread: &mut Thread, cause: WithdrawalCause, occurred_at: Time) {
        if let Some(Sent { route, revision }) = thread.summary.sent.take() {
            let (community, question_id) = thread.id.split();
            self.outputs.push(Output::Withdrawal(Withdrawal {
                question_id,
                community,
                route,
                revision,
                cause,
                occurred_at,
            }));
        }
    }
}

impl Hold {
    fn new(since: Time, decision: &Decision) -> Self {
        let &Decision { previous_route, ref model, occurred_at, .. } = decision;
        Self { since, previous_route, model: model.clone(), occurred_at }
    }

    pub(super) fn follow(&mut self, decision: &Decision) {
        *self = Self::new(self.since, decision);
    }
}

fn work(decision: Decision, question: &Question) -> Work {
    Work {
        decision,
        title: question.title.value(),
        body: question.body.value(),
        body_format: question.body_format.value(),
        category: question.category.value(),
        tags: question.tags.value(),
        metadata: question.metadata.value(),
    }
}
