//! A made-up platform whose truth is known. Its base is mediocre, and its words, answers and signals tell more.

use crate::contract::Orientation::{self, Objective, Subjective};
use crate::contract::{CommunityKey, Id};
use crate::model::learning::{Bag, Learner, Lesson, Taught, Update};
use crate::model::signals::{Share, Tally};
use crate::model::{Base, Evidence, Learned, Model, TextScore, sigmoid};
use crate::settings::Settings;

const WORDS: u32 = 2000;

pub struct Platform {
    random: fastrand::Rng,
    threads: u64,
    pub has_base: bool,
}

impl Platform {
    pub fn new() -> Self {
        Self { random: fastrand::Rng::with_seed(7), threads: 0, has_base: true }
    }

    pub fn learner(&self, settings: &str) -> Learner {
        // Lessons carry the base's scores, so its weights only have to exist.
        let base = if self.has_base { Base::quantise(|_, _| 1.0, 0.0, 0.0) } else { Base::default() };
        Learner::new(Model { base, ..Model::default() }, &Settings::from_toml(settings).unwrap())
    }

    pub fn thread(&mut self) -> (Lesson, Orientation) {
        let truth = if self.random.bool() { Subjective } else { Objective };
        self.threads += 1;
        let (question, answers) = (self.score(truth), Some(self.score(truth)));
        let evidence = Evidence { question, answers, tally: self.tally(truth), ..Evidence::default() };
        let lesson = Lesson {
            thread: Id::from(self.threads),
            question: self.bag(truth),
            answers: self.bag(truth),
            evidence,
            label: None,
            origin: Default::default(),
            first_p: sigmoid(question.base.into()) as f32,
            embedding: None,
            settings: None,
            section: Default::default(),
        };
        (lesson, truth)
    }

    /// Subjective threads draw more answers and fewer sources. Likes are the wrong way round.
    pub fn tally(&mut self, truth: Orientation) -> Tally {
        let subjective = truth == Subjective;
        let answers = self.random.u32(1..=if subjective { 7 } else { 3 });
        let outstanding = self.random.f64() < if subjective { 0.4 } else { 0.2 };
        Tally {
            answers,
            likes: Some(Share { best: 2, total: 2 }).filter(|_| outstanding && answers > 1),
            votes: None,
            rival_likes: Some(0),
            sourced: self.random.f64() < if subjective { 0.15 } else { 0.5 },
            poll: false,
        }
    }

    /// Teaches new threads, each after `change` has had its way with it.
    pub fn teach(
        &mut self,
        learner: &mut Learner,
        threads: usize,
        mut change: impl FnMut(&mut Lesson, Orientation, &Learner),
    ) {
        for _ in 0..threads {
            let (mut lesson, truth) = self.thread();
            change(&mut lesson, truth, learner);
            learner.apply(&Update::new(None, Some(lesson)).unwrap());
        }
    }

    /// From the question alone, on the same held-out threads each time.
    pub fn accuracy(&self, learner: &Learner) -> f64 {
        let mut held_out = Self { random: fastrand::Rng::with_seed(99), ..*self };
        let threads = (0..4000).map(|_| held_out.thread());
        threads.filter(|(lesson, truth)| Orientation::of(first_p(lesson, learner)) == *truth).count() as f64 / 4000.0
    }

    fn score(&mut self, truth: Orientation) -> TextScore {
        let noise = (0..12).map(|_| self.random.f32()).sum::<f32>() - 6.0;
        let base = if truth == Subjective { 1.0 } else { -1.0 } + 1.5 * noise;
        TextScore::new(base * f32::from(self.has_base), 0.0)
    }

    /// Odd words lean subjective.
    fn bag(&mut self, truth: Orientation) -> Bag {
        let word =
            |_| 2 * self.random.u32(..WORDS / 2) + u32::from((self.random.f64() < 0.62) == (truth == Subjective));
        Bag::new((0..40).map(word).collect())
    }
}

/// What the model in use makes of the question.
pub fn first_p(lesson: &Lesson, learner: &Learner) -> f64 {
    let community = lesson.thread.community();
    let own = learner.model().communities.get(&community);
    let learned = own.map_or(0.0, |own| own.question_counts.score([lesson.question.buckets()]));
    let evidence = Evidence { question: TextScore { learned, ..lesson.evidence.question }, ..Evidence::default() };
    learner.model().of(community).judge(&evidence, &learner.settings.signals()).p_subjective
}

/// What the threads that name no community have taught.
pub fn learned(learner: &Learner) -> Learned {
    learner.model().communities.get(&CommunityKey::UNNAMED).cloned().unwrap_or_default()
}

pub fn features_of(lesson: &Lesson) -> Taught {
    let Lesson { thread, question, answers, .. } = lesson.clone();
    Taught { thread, question, answers }
}
