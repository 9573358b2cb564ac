//! The learner's state in plain figures, for `askroute model show` and the metrics.

use serde::Serialize;
use strum::VariantArray;

use super::community::CommunityLearner;
use super::quality::Confusion;
use super::sample::{INDICATORS, Score};
use super::{Conditions, Guard, HoldBack, Learner, SignalFault};
use crate::contract::{CommunityKey, Id, Orientation, Signal};
use crate::model::{Blend, Learned, rounded};
use crate::telemetry::{Alarm, Figure};

/// A report lists so many communities at most.
const MAX_LISTED: usize = 20;

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub paused: bool,
    pub communities: Communities,
    /// The one that the figures from `epoch` on are about.
    pub community: Option<Id>,
    /// This and `lessons` cover all communities, unless one was asked for. An alarm shows if any of them has it.
    pub guard: Guard,
    /// Threads whose lesson can still be taken back.
    pub lessons: usize,
    /// How often the counts have been halved.
    pub epoch: u32,
    pub question_blend: Blend,
    pub answer_blend: Blend,
    pub subjective_share: Mix,
    pub signals: Vec<SignalReport>,
    /// From this many answers on, their number alone teaches subjective.
    pub many_answers: Option<u32>,
    /// First decisions against the latest labels. This is no accuracy, since moderators label mostly mistakes.
    pub against_labels: Agreement,
    /// First decisions against recent threads' answers and signals, where those were clear.
    pub against_hindsight: Agreement,
    /// Of the labelled questions on which the base and the learned model differed, those that the latter got right.
    pub label_wins: u32,
    pub label_losses: u32,
    /// The share of recent questions on which the base and the learned model differ.
    pub disagreement: Option<f64>,
    /// The share of recent threads that ended on another route than their first.
    pub route_changes: Option<f64>,
    /// How far the base's mean score for recent questions is from its long-run mean, in standard deviations.
    pub drift: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Communities {
    pub count: usize,
    /// How many were dropped to keep within the memory bound, and have had to start afresh.
    pub dropped: u64,
    /// Those with an alarm, and then those with the most lessons.
    pub listed: Vec<Listed>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Listed {
    pub community: Option<Id>,
    pub lessons: usize,
    pub labels: usize,
    pub guard: Guard,
}

#[derive(Clone, Debug, Serialize)]
pub struct Mix {
    /// Of the weight in the question counts.
    pub taught: Option<f64>,
    /// Of recent questions, by each opinion.
    pub base: Option<f64>,
    pub learned: Option<f64>,
    pub routed: Option<f64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct SignalReport {
    pub signal: Signal,
    pub says: Orientation,
    /// The share of recent threads on which it says so.
    pub coverage: f64,
    /// How far it moves a lesson's label its way, in standard deviations of the question's score.
    pub weight: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Agreement {
    pub threads: u64,
    pub agreement: Option<f64>,
    pub macro_f1: Option<f64>,
}

impl From<Confusion> for Agreement {
    fn from(confusion: Confusion) -> Self {
        Self {
            threads: confusion.count().round() as u64,
            agreement: confusion.agreement().map(rounded),
            macro_f1: confusion.macro_f1().map(rounded),
        }
    }
}

impl Report {
    pub fn figures(&self) -> Vec<(Figure, Option<f64>)> {
        let Self { guard, subjective_share: mix, .. } = self;
        let mut figures = vec![
            (Figure::Paused, Some(self.paused.into())),
            (Figure::Lessons, Some(self.lessons as f64)),
            (Figure::GuardLabels { outcome: "win" }, Some(self.label_wins.into())),
            (Figure::GuardLabels { outcome: "loss" }, Some(self.label_losses.into())),
            (Figure::CountsWeight { view: "question" }, Some(self.question_blend.learned.into())),
            (Figure::CountsWeight { view: "answers" }, Some(self.answer_blend.learned.into())),
            (Figure::Disagreement, self.disagreement),
            (Figure::SubjectiveShare { by: "taught" }, mix.taught),
            (Figure::SubjectiveShare { by: "base" }, mix.base),
            (Figure::SubjectiveShare { by: "learned" }, mix.learned),
            (Figure::SubjectiveShare { by: "routed" }, mix.routed),
            (Figure::ManyAnswers, self.many_answers.map(f64::from)),
            (Figure::RouteChanges, self.route_changes),
            (Figure::HeldBack { reason: "head_loss" }, Some(guard.heads_held_back.into())),
            (Figure::Drift, Some(self.drift)),
        ];
        for &reason in HoldBack::VARIANTS {
            figures.push((Figure::HeldBack { reason: reason.into() }, Some((guard.held_back == Some(reason)).into())));
        }
        for &reason in SignalFault::VARIANTS {
            let is_ignored = guard.signals_ignored == Some(reason);
            figures.push((Figure::SignalsIgnored { reason: reason.into() }, Some(is_ignored.into())));
        }
        for &SignalReport { signal, says, coverage, weight } in &self.signals {
            figures.push((Figure::SignalCoverage(signal, says), Some(coverage)));
            figures.push((Figure::SignalWeight(signal, says), Some(weight)));
        }
        for (against, found) in [("labels", &self.against_labels), ("hindsight", &self.against_hindsight)] {
            figures.push((Figure::QualityThreads { against }, Some(found.threads as f64)));
            figures.push((Figure::Agreement { against }, found.agreement));
            figures.push((Figure::MacroF1 { against }, found.macro_f1));
        }
        figures
    }

    /// How the guard's verdict has changed since an earlier report.
    pub fn alarms_since(&self, earlier: &Self) -> Vec<Alarm> {
        let [now, then] = [self, earlier].map(|Self { guard, communities, .. }| {
            [
                Alarm::HeldBack(guard.held_back.map(Into::into)),
                Alarm::SignalsIgnored(guard.signals_ignored.map(Into::into)),
                Alarm::HeadsHeldBack(guard.heads_held_back),
                Alarm::CommunitiesDropped(communities.dropped),
            ]
        });
        now.into_iter().filter(|alarm| !then.contains(alarm)).collect()
    }
}

impl Learner {
    /// On the community with the most lessons, with the lessons and alarms of all.
    pub fn report(&self) -> Report {
        let learners = || self.members.values().map(|member| &member.learner);
        let busiest = self.members.iter().max_by_key(|(_, member)| member.learner.ledger.len());
        Report {
            guard: learners().map(|learner| learner.guard).fold(Guard::default(), Guard::or),
            lessons: learners().map(|learner| learner.ledger.len()).sum(),
            ..self.report_on(busiest.map_or(CommunityKey::UNNAMED, |(&key, _)| key))
        }
    }

    pub fn report_on(&self, community: CommunityKey) -> Report {
        let untaught = Learned { fusion: self.model.fusion.clone(), ..Learned::default() };
        let own = self.model.communities.get(&community).unwrap_or(&untaught);
        let new = CommunityLearner::new(own, self.settings, Conditions::new(&self.learning, &self.model, self.paused));
        let learner = self.members.get(&community).map_or(&new, |member| &member.learner);
        let CommunityLearner { recent, labeller, ledger, examples, .. } = learner;
        let has_base = !self.model.base.is_blank();
        let [base, learned] = recent.base_and_learned.subjective_shares().map(|share| share.map(rounded));
        let [label_wins, label_losses] = examples.wins_and_losses(|it| Some(it.fast)).map(|sum| sum.round() as u32);
        let signal = |(signal, says)| {
            let weight = labeller.social.weight(Score::signal(signal, says));
            let weight = if says == Orientation::Subjective { weight } else { 0.0 - weight };
            SignalReport {
                signal,
                says,
                coverage: rounded(recent.moments.mean(Score::signal(signal, says))),
                weight: rounded(weight),
            }
        };
        let shift = recent.moments.mean(Score::QUESTION_BASE) - ledger.moments.mean(Score::QUESTION_BASE);
        Report {
            paused: self.paused,
            communities: self.communities(),
            community: own.name.clone(),
            guard: learner.guard,
            lessons: ledger.len(),
            epoch: ledger.epoch,
            question_blend: own.fusion.question,
            answer_blend: own.fusion.answers,
            subjective_share: Mix {
                taught: own.question_counts.subjective_share().map(rounded),
                base: base.filter(|_| has_base),
                learned,
                routed: recent.routed_and_settled.subjective_shares()[0].map(rounded),
            },
            signals: INDICATORS.map(signal).into(),
            many_answers: labeller.many_answers(learner.settings.theta),
            against_labels: examples.confusion().into(),
            against_hindsight: recent.hindsight_and_routed.into(),
            label_wins,
            label_losses,
            disagreement: recent.base_and_learned.disagreement().filter(|_| has_base).map(rounded),
            route_changes: recent.routed_and_settled.disagreement().map(rounded),
            drift: rounded(shift / labeller.spreads.question_base),
        }
    }

    fn communities(&self) -> Communities {
        let mut all = Vec::from_iter(self.members.iter().map(|(key, member)| (key, &member.learner)));
        all.sort_by_key(|(_, learner)| (learner.guard == Guard::default(), std::cmp::Reverse(learner.ledger.len())));
        let listed = all.into_iter().take(MAX_LISTED).filter_map(|(key, learner)| {
            let (lessons, labels) = (learner.ledger.len(), learner.examples.labelled.len());
            Some(Listed {
                community: self.model.communities.get(key)?.name.clone(),
                lessons,
                labels,
                guard: learner.guard,
            })
        });
        Communities { count: self.members.len(), dropped: self.bounds.dropped, listed: listed.collect() }
    }
}
