//! One community's learner. It changes that community's part of the model, and nothing else.

use serde::{Deserialize, Serialize};

use super::corrections::Corrections;
use super::examples::{Contest, Example, Examples, Labelled};
use super::flood::Flood;
use super::guard::{Guard, SignalFault};
use super::head_fit::HeadFit;
use super::label_model::{LabelModel, Sources};
use super::ledger::{Claim, FingerprintedBag, Ledger, Weight};
use super::lesson::{Lesson, LessonSettings, Update};
use super::quality::{Opinions, Recent};
use super::sample::{Sample, Score};
use super::sections::Sections;
use super::{Conditions, adaptation};
use crate::contract::{Judge, Orientation, Signals};
use crate::model::{Evidence, Fusion, Heads, Inputs, Learned, TextScore, sigmoid};

/// The label model, the fusion and the guard are brought up to date after so many updates. Before that they are
/// whenever the number of updates has doubled, from the second number on.
const REVIEW_EVERY: u64 = 128;
const FIRST_REVIEW: u64 = 16;

/// With no labels, fewer lessons than this would add only noise to a base, so they leave its fusion as it is.
const MIN_LESSONS: f64 = 100.0;

/// The answers and signals are clear about a thread when they lean this far, in spreads of a text view.
const CLEAR_HINDSIGHT: f64 = 1.0;

/// About so many answers share a lesson's bag, while a decision takes the mean of their separate scores.
const ANSWERS_IN_BAG: u32 = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommunityLearner {
    /// What the community started with: the trained fusion and no heads, or what a model file held for it.
    pub start: Tiers,
    /// What it has learned since. Decisions use each part unless the guard holds it back.
    pub adapted: Tiers,
    /// Those of its latest lesson.
    pub settings: LessonSettings,
    /// Updates that were applied while not paused.
    pub updates: u64,
    pub flood: Flood,
    pub ledger: Ledger,
    pub labeller: LabelModel,
    pub sections: Sections,
    pub examples: Examples,
    pub corrections: Corrections,
    pub recent: Recent,
    pub guard: Guard,
}

/// The parts of the two tiers that are fitted, and not counted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tiers {
    pub fusion: Fusion,
    pub heads: Heads,
}

impl CommunityLearner {
    pub fn new(learned: &Learned, settings: LessonSettings, conditions: Conditions) -> Self {
        let (ledger, corrections, guard) = (Ledger::default(), Corrections::default(), Guard::default());
        let start = Tiers { fusion: learned.fusion.clone(), heads: learned.heads.clone() };
        Self {
            labeller: LabelModel::fit(&ledger.moments, sources(conditions, guard), start.fusion.question, &corrections),
            adapted: start.clone(),
            start,
            settings,
            updates: 0,
            flood: Flood::default(),
            ledger,
            sections: Sections::default(),
            examples: Examples::default(),
            corrections,
            recent: Recent::default(),
            guard,
        }
    }

    /// A pause stops teaching, but neither retraction nor the quality figures. Says whether the ledger has grown.
    pub fn apply(&mut self, update: &Update, learned: &mut Learned, conditions: Conditions) -> bool {
        let (thread, earlier) = (update.thread_hash(), update.earlier_bags().map(FingerprintedBag::new));
        let entries = self.ledger.len();
        let retracted = self.ledger.retract(thread, earlier, learned);
        let known = retracted.is_some() || update.retracts();
        let withdrawn = known.then(|| self.examples.withdraw(thread)).flatten();
        if let Some(lesson) = update.lesson() {
            let bags = match update.retracts() {
                true => [&lesson.question, &lesson.answers].map(FingerprintedBag::new),
                false => earlier,
            };
            // In a backlog a thread can settle before its answers are read, and then they are the news.
            let was_unanswered = retracted.is_some_and(|sample| Score::ANSWERED.of(&sample) == 0.0);
            let is_news = !known || was_unanswered && lesson.evidence.answers.is_some();
            self.study((thread, lesson, bags), is_news, learned, conditions);
        }
        let has_grown = self.ledger.len() > entries;

        // What was erased or taken back must leave the heads now, and not at the next regular fit.
        let standing = update.lesson().filter(|lesson| !conditions.is_paused && lesson.embedding.is_some());
        let must_forget =
            withdrawn.is_some_and(|old| old.had_embedding && standing.is_none_or(|it| it.label != old.label));
        if conditions.is_paused {
            if must_forget {
                self.fit_heads(conditions);
                self.publish(learned);
            }
            return has_grown;
        }
        self.updates += 1;
        if self.ledger.is_due_to_fade(conditions.learning.half_life) {
            self.ledger.fade(learned);
        }
        let has_doubled = self.updates >= FIRST_REVIEW && self.updates.is_power_of_two();
        let refits = must_forget || self.examples.are_stale();
        if refits || has_doubled || self.updates.is_multiple_of(REVIEW_EVERY) {
            self.review(refits, learned, conditions);
        }
        has_grown
    }

    /// Goes on under a newly published base and fusion.
    pub fn rebase(&mut self, shared: &Fusion, had_base: bool, learned: &mut Learned, conditions: Conditions) {
        self.start.fusion.weights = shared.weights;
        // Any two trained bases score on one scale, but figures from with a base say nothing about going without.
        if had_base != conditions.has_base {
            self.ledger.forget_samples();
            (self.start.fusion, self.recent, self.guard) = (shared.clone(), Recent::default(), Guard::default());
        }
        self.review(true, learned, conditions);
    }

    /// Scores a lesson, and only then teaches it.
    fn study(
        &mut self,
        (thread, lesson, bags): (u64, &Lesson, [FingerprintedBag; 2]),
        is_news: bool,
        learned: &mut Learned,
        conditions: Conditions,
    ) {
        self.settings = lesson.settings.unwrap_or(self.settings);
        let fault = self.guard.signals_ignored.filter(|&fault| fault != SignalFault::Shaped);
        let is_surplus = self.flood.note(fault, self.recent.threads) && lesson.label.is_none();
        let claim = match conditions.is_paused || is_surplus {
            true => Claim::Refused,
            false => self.ledger.claim(bags, lesson.label.is_some() && lesson.origin.judge() == Judge::Person, learned),
        };
        let (evidence, first_p) = (rescore(lesson, learned), lesson.first_p);
        let signals = evidence.tally.signals(&self.settings.signals());
        let routed = at(first_p.into(), self.settings.threshold);
        let sample = Sample::new(&evidence, &signals, first_p, routed);
        let opinions = self.opinions(lesson, (&evidence, &signals, &sample), routed, &learned.fusion);
        if is_news && claim != Claim::Repeated {
            self.recent.add(&sample, &opinions);
        }

        // A label that arrives during a pause is kept for the quality figures, and must not reach the heads.
        let embedding = lesson.embedding.clone().filter(|_| claim != Claim::Refused);
        let example = Example { thread, section: lesson.section, evidence, embedding, routed };
        if let Some(label) = lesson.label {
            let fast = Contest { shipped: opinions.by_base, learned: opinions.by_learned };
            let assessed = lesson.embedding.as_ref().map(|embedding| {
                let log_odds = Inputs::new(&self.adapted.fusion.blend(&evidence), &signals).question;
                let corrected = log_odds + f64::from(self.adapted.heads.score(embedding));
                Contest { shipped: at(log_odds, 0.0), learned: at(corrected, 0.0) }
            });
            self.examples.add_labelled(Labelled { example, label, origin: lesson.origin, fast, assessed });
        } else if claim == Claim::Granted {
            let evidence = if self.guard.signals_ignored.is_some() { evidence.question_alone() } else { evidence };
            self.examples.add_unlabelled(Example { evidence, ..example });
        }

        if claim != Claim::Refused {
            // With no base to defer to, whatever tells the sections apart is worth learning.
            let shifts = match conditions.has_base {
                true => self.sections.shift(lesson.section, self.labeller.leans(&sample.without_poll())),
                false => [0.0; 2],
            };
            let leans = self.labeller.leans(&sample);
            let (mut weak, mut sample) = ([0, 1].map(|view| Weight::weak(leans[view] + shifts[view])), sample);
            if fault.is_some() {
                (weak, sample) = (weak.map(Weight::halved), sample.question_alone());
            }
            let weights = lesson.label.map_or(weak, |label| [Weight::labelled(label, lesson.origin.judge()); 2]);
            self.ledger.teach(thread, bags, weights, sample, learned);
        }
    }

    fn opinions(
        &self,
        lesson: &Lesson,
        (evidence, signals, sample): (&Evidence, &Signals, &Sample),
        routed: Orientation,
        in_use: &Fusion,
    ) -> Opinions {
        let settled = sigmoid(in_use.log_odds(&Inputs::new(&in_use.blend(evidence), signals)));
        let hindsight = self.labeller.hindsight.of(sample);
        Opinions {
            routed,
            settled: lesson.label.unwrap_or(at(settled, self.settings.threshold)),
            hindsight: (hindsight.abs() >= CLEAR_HINDSIGHT).then_some(at(hindsight, 0.0)),
            by_base: at(evidence.question.base.into(), 0.0),
            by_learned: at(self.adapted.fusion.question.apply(evidence.question).log_odds(), 0.0),
        }
    }

    /// `refits` also fits the corrections and the heads afresh, which takes far longer than the rest.
    fn review(&mut self, refits: bool, learned: &mut Learned, conditions: Conditions) {
        let earlier_fault = self.guard.signals_ignored;
        // Counts that only signals have taught are no witness against them.
        let witness = conditions.has_base.then_some(self.labeller.text);
        self.guard.check_signals(&self.recent, &self.ledger.moments, witness);
        if self.guard.signals_ignored.is_none() {
            let halvings = self.flood.halvings_after(conditions.learning.half_life);
            (0..halvings).for_each(|_| self.ledger.fade(learned));
        }
        let (moments, sources) = (&self.ledger.moments, sources(conditions, self.guard));
        self.labeller = LabelModel::fit(moments, sources, learned.fusion.question, &self.corrections);
        let unlabelled = match sources.base && self.examples.labelled.is_empty() && moments.count() < MIN_LESSONS {
            true => self.start.fusion.clone(),
            false => adaptation::adapt(&self.start.fusion, learned, moments, &self.labeller, sources),
        };
        if refits {
            self.corrections = Corrections::fit(&self.examples.sample(|_| true), &unlabelled, &self.settings.signals());
        }
        self.adapted.fusion = self.corrections.apply(unlabelled);
        if refits || self.guard.signals_ignored != earlier_fault {
            self.fit_heads(conditions);
        }
        if refits {
            self.examples.mark_fitted();
        }
        if sources.base {
            let on_labels = self.examples.wins_and_losses(|labelled| Some(labelled.fast));
            self.guard.check_counts(&self.recent, on_labels, conditions.learning);
        }
        self.guard.check_heads(self.examples.wins_and_losses(|labelled| labelled.assessed), conditions.learning);
        self.publish(learned);
    }

    fn fit_heads(&mut self, conditions: Conditions) {
        let Sources { answers, signals, .. } = sources(conditions, self.guard);
        let (examples, fusion, uses_hindsight) = (&self.examples, &self.adapted.fusion, answers && signals);
        let fit = HeadFit { examples, fusion, signals: &self.settings.signals(), uses_hindsight };
        self.adapted.heads = fit.on_top_of(self.start.heads.clone());
    }

    /// Gives decisions whatever the guard does not hold back.
    fn publish(&self, learned: &mut Learned) {
        learned.fusion = match self.guard.held_back {
            Some(_) => self.start.fusion.without_counts(),
            None => self.adapted.fusion.clone(),
        };
        learned.heads = if self.guard.heads_held_back { Heads::default() } else { self.adapted.heads.clone() };
    }
}

/// The lesson's evidence with scores from the counts as they are now, which hold nothing of this thread.
fn rescore(lesson: &Lesson, learned: &Learned) -> Evidence {
    let Lesson { question, answers, evidence, .. } = lesson;
    let score = |base: f32, learned| TextScore::new(if base.is_finite() { base } else { 0.0 }, learned);
    let pooled = (evidence.tally.answers.clamp(1, ANSWERS_IN_BAG) as f32).sqrt();
    let answers_learned = || learned.answer_counts.score([answers.buckets()]) / pooled;
    Evidence {
        question: score(evidence.question.base, learned.question_counts.score([question.buckets()])),
        answers: evidence.answers.map(|answers| score(answers.base, answers_learned())),
        tally: evidence.tally,
        assessment: evidence.assessment.filter(|p| p.is_finite()),
        correction: 0.0,
    }
}

fn at(value: f64, threshold: f64) -> Orientation {
    if value >= threshold { Orientation::Subjective } else { Orientation::Objective }
}

fn sources(conditions: Conditions, guard: Guard) -> Sources {
    Sources {
        base: conditions.has_base,
        answers: conditions.learning.use_answers && guard.signals_ignored != Some(SignalFault::Shaped),
        signals: conditions.learning.use_signals && guard.signals_ignored.is_none(),
    }
}
