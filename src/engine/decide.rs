//! When a change deserves a new revision.

use anyhow::Result;

use super::merge::Edit;
use super::state::{Life, Phase, Published};
use super::teach::LessonKey;
use super::{Engine, Output, Thread};
use crate::contract::{Decision, Orientation, Reason, Route, Stage, Time};
use crate::engine::routing::{Grounds, Ruling};

/// How a thread stood before a change.
#[derive(Default)]
pub(super) struct Before {
    /// Kept only once it has settled.
    settled_grounds: Option<Grounds>,
    lesson_key: Option<LessonKey>,
}

impl Engine<'_> {
    pub(super) fn before(&self, thread: &Thread) -> Before {
        let settled_grounds = thread.summary.is_settled().then(|| thread.grounds()).flatten();
        Before { settled_grounds, lesson_key: self.lesson_key(thread) }
    }

    /// Publishes whatever follows from a change.
    pub(super) fn conclude(&mut self, thread: &mut Thread, before: Before, edit: Edit, at: Time) -> Result<()> {
        if thread.summary.life == Life::Deleted {
            self.erase(thread, at)?;
        } else {
            let lesson_key = self.lesson_key(thread);
            thread.lesson_cache.is_stale |=
                lesson_key != before.lesson_key || (edit.rewrote_text && lesson_key.is_some());
        }
        // The opinion that a question was waiting for sets its route afresh, as if it had been there from the start.
        let leans = !(edit.answered_review && thread.summary.sent.is_none());
        let Some((decision, ruling)) = self.next_decision(thread, leans, at) else { return Ok(()) };
        let plan = self.plan(thread, &decision, &edit);
        if plan.has_work() || self.is_news(thread, &decision, &before) {
            self.publish(thread, &decision, &ruling);
        }
        self.carry_out(thread, plan, decision, edit.question)
    }

    /// What the next revision would say. Nothing before the question has text, or after a deletion until it has again.
    pub(super) fn next_decision(&self, thread: &Thread, leans: bool, at: Time) -> Option<(Decision, Ruling)> {
        let (last, grounds) = (thread.summary.published, thread.grounds());
        let has_text = thread.summary.asked.is_some_and(|asked| asked.has_text);
        if !has_text && last.is_none_or(|last| last.stage == Stage::Deleted) {
            return None;
        }
        let ruling = match grounds {
            Some(grounds) => self.judge(&grounds),
            None => last?.ruling(self.settings.routing.threshold_in(thread.id.community())),
        };
        let stage = stage(thread, grounds.as_ref());
        let (p_subjective, route, reason) = match (stage, thread.label(), last) {
            (Stage::Deleted, _, Some(last)) => (last.p_subjective, last.route, last.reason),
            (_, Some(Orientation::Subjective), _) => (1.0, Route::Users, Reason::Label),
            (_, Some(Orientation::Objective), _) => (0.0, Route::FactualQa, Reason::Label),
            _ => {
                let threshold = ruling.threshold + self.lean(stage, last.filter(|_| leans));
                let route = Ruling { threshold, ..ruling }.route();
                (ruling.p_subjective, route, ruling.basis.reason())
            }
        };
        let (community, question_id) = thread.id.split();
        let decision = Decision {
            question_id,
            community,
            revision: last.map_or(1, |last| last.revision + 1),
            stage,
            orientation: Orientation::of(p_subjective),
            p_subjective,
            route,
            reason,
            previous_route: last.map(|last| last.route),
            uncertain: stage != Stage::Labelled && ruling.uncertain,
            views: ruling.views,
            signals: ruling.signals,
            model: self.scorer.name.into(),
            occurred_at: at,
        };
        Some((decision, ruling))
    }

    fn is_news(&self, thread: &Thread, next: &Decision, before: &Before) -> bool {
        let Some(last) = thread.summary.published.filter(|last| last.has_outcome_of(next)) else { return true };
        let moved = (next.p_subjective - last.p_subjective).abs();
        // A settled thread follows its evidence exactly, so its last word does not depend on the order of arrival.
        let corrects = || {
            let earlier = before.settled_grounds.filter(|earlier| Some(*earlier) != thread.grounds());
            earlier.is_some_and(|earlier| self.judge(&earlier).p_subjective != next.p_subjective)
        };
        moved > 0.0 && (moved >= self.settings.routing.step || corrects())
    }

    pub(super) fn publish(&mut self, thread: &mut Thread, decision: &Decision, ruling: &Ruling) {
        let &Decision { revision, stage, route, reason, p_subjective, .. } = decision;
        let (summary, model_p, basis) = (&mut thread.summary, ruling.p_subjective, ruling.basis);
        // The first route is the one that people act on, which for a held question is not that of revision 1.
        let (first_p, first_route) = match summary.published.filter(|_| summary.held.is_none()) {
            Some(last) => (last.first_p, last.first_route),
            None if reason == Reason::Label => (model_p as f32, Some(ruling.route())),
            None => (model_p as f32, Some(route)),
        };
        summary.published =
            Some(Published { revision, stage, route, reason, p_subjective, model_p, basis, first_p, first_route });
        summary.held.iter_mut().for_each(|hold| hold.follow(decision));
        self.outputs.push(Output::Decision(decision.clone()));
    }

    pub(super) fn judge(&self, grounds: &Grounds) -> Ruling {
        grounds.judge(self.scorer.model, self.settings)
    }

    /// While a thread is open, the threshold leans towards the route that the model last gave it.
    fn lean(&self, stage: Stage, last: Option<Published>) -> f64 {
        let margin = self.settings.routing.margin;
        match last.filter(|last| matches!(stage, Stage::Question | Stage::Answers) && last.leads_by_model()) {
            Some(Published { route: Route::Users, .. }) => -margin,
            Some(Published { route: Route::FactualQa, .. }) => margin,
            None => 0.0,
        }
    }
}

impl Published {
    pub(super) fn has_outcome_of(&self, next: &Decision) -> bool {
        (self.stage, self.route, self.reason) == (next.stage, next.route, next.reason)
    }

    fn leads_by_model(&self) -> bool {
        self.reason == Reason::Model && self.stage != Stage::Deleted
    }

    /// All that a stub knows.
    fn ruling(&self, threshold: f64) -> Ruling {
        let (views, signals) = Default::default();
        Ruling { p_subjective: self.model_p, threshold, basis: self.basis, uncertain: false, views, signals }
    }
}

fn stage(thread: &Thread, grounds: Option<&Grounds>) -> Stage {
    match thread.summary.life {
        Life::Deleted => Stage::Deleted,
        _ if thread.label().is_some() => Stage::Labelled,
        _ if thread.summary.is_settled() || thread.summary.phase() == Phase::Stub => Stage::Resolved,
        _ if grounds.is_some_and(|grounds| grounds.tally.answers > 0) => Stage::Answers,
        _ => Stage::Question,
    }
}
