//! Online learning, as a fold over the lesson log: the same updates in the same order give the same bytes.

mod adaptation;
mod audit;
mod guard;
mod label_model;
mod labels;
mod ledger;
mod lesson;
pub mod lesson_1;
mod quality;
mod report;
mod sample;
mod stored_settings;
#[cfg(test)]
mod tests;

pub use audit::{Audit, Audits};
pub use guard::{Guard, HoldBack, SignalFault};
pub use lesson::{Bag, Lesson, Taught, Update};
pub use quality::Confusion;
pub use report::Report;

use serde::{Deserialize, Serialize};

use crate::contract::{Orientation, Signals};
use crate::model::{Evidence, Fusion, Inputs, Model, TextScore, sigmoid};
use crate::settings::{LearningSettings, Settings, SignalSettings};
use label_model::{LabelModel, Sources};
use labels::{Labelled, Labels};
use ledger::{Claim, FingerprintedBag, Ledger, Weight};
use quality::{Opinions, Recent};
use sample::{Sample, Score};

/// The label model, the fusion and the guard are brought up to date after so many updates, and more often at first.
const REVIEW_EVERY: u64 = 128;
const REFIT_LABELS_EVERY: u64 = 32 * REVIEW_EVERY;

/// While the signals cannot be trusted, text alone teaches this many: enough to outweigh those from before the alarm.
const MAX_LESSONS_IN_FLOOD: u32 = 4000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Learner {
    model: Model,
    /// The fusion that the model came with.
    start: Fusion,
    /// The fusion as learned. It is the model's too, unless the guard holds it back.
    adapted: Fusion,
    #[serde(with = "stored_settings::StoredLearning")]
    learning: LearningSettings,
    #[serde(with = "stored_settings::StoredSignals")]
    signals: SignalSettings,
    threshold: f64,
    paused: bool,
    /// Updates that were applied while not paused.
    updates: u64,
    /// Lessons in a row whose signals were flipped or one-sided.
    flood: u32,
    ledger: Ledger,
    labeller: LabelModel,
    labels: Labels,
    recent: Recent,
    guard: Guard,
}

impl Learner {
    /// Goes on from any counts that the model has.
    pub fn new(model: Model, settings: &Settings) -> Self {
        let (ledger, labels, guard) = (Ledger::default(), Labels::default(), Guard::default());
        let sources = sources(&model, &settings.learning, guard);
        Self {
            labeller: LabelModel::fit(&ledger.moments, sources, model.fusion.question, &labels.corrections),
            start: model.fusion.clone(),
            adapted: model.fusion.clone(),
            model,
            learning: settings.learning.clone(),
            signals: settings.signals.clone(),
            threshold: settings.routing.threshold,
            paused: !settings.learning.enabled,
            updates: 0,
            flood: 0,
            ledger,
            labels,
            recent: Recent::default(),
            guard,
        }
    }

    /// A pause stops teaching, but neither retraction nor the quality figures.
    pub fn apply(&mut self, update: &Update) {
        let (thread, earlier) = (update.thread_hash(), update.earlier_bags().map(FingerprintedBag::new));
        let retracted = self.ledger.retract(thread, earlier, &mut self.model);
        let known = retracted.is_some() || update.retracts();
        if known {
            self.labels.withdraw(thread);
        }
        if let Some(lesson) = update.lesson() {
            let bags = if update.retracts() {
                [&lesson.question, &lesson.answers].map(FingerprintedBag::new)
            } else {
                earlier
            };
            // In a backlog a thread can settle before its answers are read, and then they are the news.
            let was_unanswered = retracted.is_some_and(|sample| Score::ANSWERED.of(&sample) == 0.0);
            self.study(thread, lesson, bags, !known || was_unanswered && lesson.evidence.answers.is_some());
        }
        if !self.paused {
            self.updates += 1;
            self.ledger.fade(self.learning.half_life, &mut self.model);
            if self.updates.is_multiple_of(REVIEW_EVERY) || self.updates.is_power_of_two() {
                self.review();
            }
        }
    }

    /// Whether it has these settings' threshold and signals. It keeps those that it was made with.
    pub fn agrees_with(&self, settings: &Settings) -> bool {
        self.threshold == settings.routing.threshold && self.signals == settings.signals
    }

    pub fn set_paused(&mut self, paused: bool) {
        self.paused = paused;
    }

    pub fn is_paused(&self) -> bool {
        self.paused
    }

    /// What decisions use, with any hold-back in effect.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Scores a lesson, and only then teaches it.
    fn study(&mut self, thread: u64, lesson: &Lesson, bags: [FingerprintedBag; 2], is_news: bool) {
        // A flood of bad signals must not drown what good ones teach, before or after it, nor the trust that they earn.
        let is_flooded = matches!(self.guard.signals_ignored, Some(SignalFault::Flipped | SignalFault::OneSided));
        self.flood = if is_flooded { self.flood.saturating_add(1) } else { 0 };
        let is_surplus = self.flood > MAX_LESSONS_IN_FLOOD && lesson.label.is_none();
        let claim = match self.paused || is_surplus {
            true => Claim::Refused,
            false => self.ledger.claim(bags, lesson.label.is_some(), &mut self.model),
        };
        let evidence = self.rescore(lesson);
        let signals = evidence.tally.signals(&self.signals);
        let routed = at(lesson.first_p.into(), self.threshold);
        let sample = Sample::new(&evidence, &signals, lesson.first_p, routed);
        let opinions = self.opinions(lesson, &evidence, &signals, &sample);
        if is_news && claim != Claim::Repeated {
            self.recent.add(&sample, &opinions);
        }
        if let Some(label) = lesson.label {
            let Opinions { routed, by_base, by_learned, .. } = opinions;
            self.labels.add(Labelled { thread, evidence, label, routed, by_base, by_learned });
        }
        if claim != Claim::Refused {
            let (mut weak, mut sample) = (self.labeller.label(&sample), sample);
            if is_flooded {
                (weak, sample) = (weak.map(Weight::halved), sample.question_alone());
            }
            let weights = lesson.label.map_or(weak, |label| [Weight::human(label); 2]);
            self.ledger.teach(thread, bags, weights, sample, &mut self.model);
        }
    }

    /// The lesson's evidence with scores from the counts as they are now, which hold nothing of this thread.
    fn rescore(&self, lesson: &Lesson) -> Evidence {
        let Lesson { question, answers, evidence, .. } = lesson;
        let score = |base: f32, learned| TextScore::new(if base.is_finite() { base } else { 0.0 }, learned);
        // About two answers share one bag here, while a decision takes the mean of their separate scores.
        let pooled = (evidence.tally.answers.clamp(1, 2) as f32).sqrt();
        let answers_learned = self.model.answer_counts.score([answers.buckets()]) / pooled;
        Evidence {
            question: score(evidence.question.base, self.model.question_counts.score([question.buckets()])),
            answers: evidence.answers.map(|answers| score(answers.base, answers_learned)),
            tally: evidence.tally,
            assessment: evidence.assessment.filter(|p| p.is_finite()),
        }
    }

    fn opinions(&self, lesson: &Lesson, evidence: &Evidence, signals: &Signals, sample: &Sample) -> Opinions {
        let fusion = &self.model.fusion;
        let settled = sigmoid(fusion.log_odds(&Inputs::new(&fusion.blend(evidence), signals)));
        let hindsight = self.labeller.hindsight.of(sample);
        Opinions {
            routed: at(lesson.first_p.into(), self.threshold),
            settled: lesson.label.unwrap_or(at(settled, self.threshold)),
            hindsight: (hindsight.abs() >= 1.0).then_some(at(hindsight, 0.0)),
            by_base: at(evidence.question.base.into(), 0.0),
            by_learned: at(self.adapted.question.apply(evidence.question).log_odds(), 0.0),
        }
    }

    fn review(&mut self) {
        // Counts that only signals have taught are no witness against them.
        let witness = (!self.model.base.is_blank()).then_some(self.labeller.text);
        self.guard.check_signals(&self.recent, &self.ledger.moments, witness);
        let (moments, sources) = (&self.ledger.moments, sources(&self.model, &self.learning, self.guard));
        self.labeller = LabelModel::fit(moments, sources, self.model.fusion.question, &self.labels.corrections);
        let unlabelled = adaptation::adapt(&self.start, &self.model, moments, &self.labeller, sources);
        if self.labels.is_stale() || self.updates.is_multiple_of(REFIT_LABELS_EVERY) {
            self.labels.fit(&unlabelled, &self.signals);
        }
        self.adapted = self.labels.corrections.apply(unlabelled);
        if sources.base {
            self.guard.check_counts(&self.recent, self.labels.wins_and_losses(), &self.learning);
        }
        self.model.fusion = match self.guard.held_back {
            Some(_) => Fusion { weights: self.start.weights, ..Fusion::default() },
            None => self.adapted.clone(),
        };
    }
}

fn at(value: f64, threshold: f64) -> Orientation {
    if value >= threshold { Orientation::Subjective } else { Orientation::Objective }
}

fn sources(model: &Model, settings: &LearningSettings, guard: Guard) -> Sources {
    Sources {
        base: !model.base.is_blank(),
        answers: settings.use_answers && guard.signals_ignored != Some(SignalFault::Shaped),
        signals: settings.use_signals && guard.signals_ignored.is_none(),
    }
}
