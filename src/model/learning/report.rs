//! The learner's state in plain figures, for `askroute model show` and the metrics.

use serde::Serialize;
use strum::VariantArray;

use super::quality::Confusion;
use super::sample::{INDICATORS, Score};
use super::{Guard, HoldBack, Learner, SignalFault};
use crate::contract::{Orientation, Signal};
use crate::model::{Blend, rounded};
use crate::telemetry::{Alarm, Figure};

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub paused: bool,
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
        let [now, then] = [self, earlier].map(|Self { guard, .. }| {
            [
                Alarm::HeldBack(guard.held_back.map(Into::into)),
                Alarm::SignalsIgnored(guard.signals_ignored.map(Into::into)),
            ]
        });
        now.into_iter().filter(|alarm| !then.contains(alarm)).collect()
    }
}

impl Learner {
    pub fn report(&self) -> Report {
        let Self { recent, labeller, ledger, .. } = self;
        let has_base = !self.model.base.is_blank();
        let [base, learned] = recent.base_and_learned.subjective_shares().map(|share| share.map(rounded));
        let [label_wins, label_losses] = self.labels.wins_and_losses();
        let signal = |(indicator, (signal, says))| {
            let weight = labeller.social.weight(Score::indicator(indicator));
            let weight = if says == Orientation::Subjective { weight } else { 0.0 - weight };
            SignalReport {
                signal,
                says,
                coverage: rounded(recent.moments.mean(Score::indicator(indicator))),
                weight: rounded(weight),
            }
        };
        let shift = recent.moments.mean(Score::QUESTION_BASE) - ledger.moments.mean(Score::QUESTION_BASE);
        Report {
            paused: self.paused,
            guard: self.guard,
            lessons: ledger.len(),
            epoch: ledger.epoch,
            question_blend: self.model.fusion.question,
            answer_blend: self.model.fusion.answers,
            subjective_share: Mix {
                taught: self.model.question_counts.subjective_share().map(rounded),
                base: base.filter(|_| has_base),
                learned,
                routed: recent.routed_and_settled.subjective_shares()[0].map(rounded),
            },
            signals: (0..).zip(INDICATORS).map(signal).collect(),
            many_answers: labeller.many_answers(self.signals.theta),
            against_labels: self.labels.confusion().into(),
            against_hindsight: recent.hindsight_and_routed.into(),
            label_wins,
            label_losses,
            disagreement: recent.base_and_learned.disagreement().filter(|_| has_base).map(rounded),
            route_changes: recent.routed_and_settled.disagreement().map(rounded),
            drift: rounded(shift / labeller.spreads.question_base),
        }
    }
}
