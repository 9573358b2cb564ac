//! When a change deserves a new revision, and who must act on it.

use anyhow::Result;

use super::merge::Edit;
use super::parts::{Life, Part, Phase, Published, Question, Summary};
use super::teach::Gist;
use super::{Engine, Output, Thread};
use crate::contract::{Decision, Orientation, Route, Stage, Time, Work};
use crate::model::{Evidence, Verdict};

/// How a thread stood before a change.
#[derive(Default)]
pub(super) struct Standing {
    /// Kept only once it has settled.
    settled_evidence: Option<Evidence>,
    gist: Option<Gist>,
}

impl Engine<'_> {
    pub(super) fn standing(&self, thread: &Thread) -> Standing {
        let settled_evidence = (thread.summary.phase() == Phase::Settled).then(|| thread.evidence()).flatten();
        Standing { settled_evidence, gist: self.gist(thread) }
    }

    /// Publishes whatever follows from a change.
    pub(super) fn conclude(&mut self, thread: &mut Thread, before: Standing, edit: Edit, at: Time) -> Result<()> {
        if thread.summary.life == Life::Deleted {
            self.erase(thread)?;
        } else {
            let gist = self.gist(thread);
            thread.notes.is_stale |= gist != before.gist || (edit.rewrote_text && gist.is_some());
        }
        let Some(decision) = self.revise(thread, &before, edit.reworded, at) else { return Ok(()) };
        let summary = &mut thread.summary;
        let (needs_routing, needs_review) = summary.needs(decision.route, decision.uncertain, edit.reworded);
        self.outputs.push(Output::Decision(decision.clone()));
        if needs_routing || needs_review {
            summary.paged = Some(decision.route);
            let question = edit.question.map_or_else(|| self.parts.load(&thread.id, Part::Question), Ok)?;
            let work = Box::new(work(decision, &question));
            self.outputs.extend(needs_review.then(|| Output::Review(work.clone())));
            self.outputs.extend(needs_routing.then_some(Output::Route(work)));
        }
        Ok(())
    }

    fn revise(&self, thread: &mut Thread, before: &Standing, reworded: bool, at: Time) -> Option<Decision> {
        let routing = &self.settings.routing;
        let last = thread.summary.published;
        let evidence = thread.evidence();
        let verdict = match evidence {
            Some(_) if last.is_none() && !thread.summary.asked?.has_text => return None,
            Some(evidence) => self.judge(&evidence),
            None => Verdict { p_subjective: last?.model_p, views: Default::default(), signals: Default::default() },
        };
        let stage = stage(thread, evidence.as_ref());
        let (p_subjective, route) = match (stage, thread.label(), last) {
            (Stage::Deleted, _, Some(last)) => (last.p_subjective, last.route),
            (_, Some(Orientation::Subjective), _) => (1.0, Route::Users),
            (_, Some(Orientation::Objective), _) => (0.0, Route::FactualQa),
            _ => (verdict.p_subjective, Route::at(verdict.p_subjective, self.threshold(stage, last))),
        };
        let uncertain = stage != Stage::Labelled && (p_subjective - routing.threshold).abs() < routing.uncertain_band;
        let has_work = thread.summary.needs(route, uncertain, reworded) != (false, false);
        if let Some(last) = last.filter(|last| !has_work && (last.stage, last.route) == (stage, route)) {
            let moved = (p_subjective - last.p_subjective).abs();
            // A settled thread follows its evidence exactly, so its last word does not depend on the order of arrival.
            let corrects = || {
                let earlier = before.settled_evidence.filter(|earlier| Some(*earlier) != evidence);
                earlier.is_some_and(|earlier| self.judge(&earlier).p_subjective != p_subjective)
            };
            if moved == 0.0 || (moved < routing.step && !corrects()) {
                return None;
            }
        }
        let revision = last.map_or(1, |last| last.revision + 1);
        let (model_p, first_p) = (verdict.p_subjective, last.map_or(verdict.p_subjective as f32, |last| last.first_p));
        thread.summary.published = Some(Published { revision, stage, route, p_subjective, model_p, first_p });
        Some(Decision {
            question_id: thread.id.clone(),
            revision,
            stage,
            orientation: Orientation::of(p_subjective),
            p_subjective,
            route,
            previous_route: last.map(|last| last.route),
            uncertain,
            views: verdict.views,
            signals: verdict.signals,
            model: self.scorer.name.into(),
            occurred_at: at,
        })
    }

    pub(super) fn judge(&self, evidence: &Evidence) -> Verdict {
        self.scorer.model.judge(evidence, &self.settings.signals)
    }

    /// While a thread is open, the threshold leans towards the route that the model last gave it.
    fn threshold(&self, stage: Stage, last: Option<Published>) -> f64 {
        let routing = &self.settings.routing;
        match last.filter(|last| matches!(stage, Stage::Question | Stage::Answers) && last.stage != Stage::Labelled) {
            Some(Published { route: Route::Users, .. }) => routing.threshold - routing.margin,
            Some(Published { route: Route::FactualQa, .. }) => routing.threshold + routing.margin,
            None => routing.threshold,
        }
    }
}

impl Summary {
    /// Whether this route still needs its work record, and whether new wording needs a review.
    fn needs(&self, route: Route, uncertain: bool, reworded: bool) -> (bool, bool) {
        // An assessment of the old wording may be all that makes the thread look certain.
        let is_doubtful = reworded && (uncertain || self.assessment.get().is_some() && self.label.value().is_none());
        let is_actionable =
            self.phase() == Phase::Open && self.asked.is_some_and(|asked| asked.fresh && asked.has_text);
        (is_actionable && self.paged != Some(route), is_actionable && is_doubtful)
    }
}

fn stage(thread: &Thread, evidence: Option<&Evidence>) -> Stage {
    match thread.summary.phase() {
        _ if thread.summary.life == Life::Deleted => Stage::Deleted,
        _ if thread.label().is_some() => Stage::Labelled,
        Phase::Settled | Phase::Stub => Stage::Resolved,
        Phase::Open if evidence.is_some_and(|evidence| evidence.tally.answers > 0) => Stage::Answers,
        Phase::Open => Stage::Question,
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
    }
}
