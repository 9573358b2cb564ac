//! Labels and hindsight correct the encoder's head, and biased labels do no harm.

use fastrand::Rng;

use super::platform::{Platform, features_of, learned};
use crate::contract::Orientation::{self, Objective, Subjective};
use crate::contract::{Embedding, LabelOrigin};
use crate::model::learning::{Learner, Lesson, Update};
use crate::model::{Evidence, Heads, sigmoid};

const ENCODER: u32 = 9;

/// A made-up encoder. Its head reads the first value, and misses the second, which in this community tells as much.
pub fn assess(lesson: &mut Lesson, truth: Orientation, random: &mut Rng) {
    let side = if truth == Subjective { 0.8 } else { -0.8 };
    let mut noise = || (0..12).map(|_| random.f32()).sum::<f32>() - 6.0;
    let values = [side + noise(), side + noise(), noise(), noise(), 3.0];
    let p_subjective = sigmoid(1.6 * f64::from(values[0])) as f32;
    (lesson.evidence.assessment, lesson.first_p) = (Some(p_subjective), p_subjective);
    lesson.embedding = Embedding::new(ENCODER, &values).ok();
}

/// Of the assessment with its correction, on the same held-out threads each time.
fn accuracy(learner: &Learner) -> f64 {
    let (mut platform, mut random, model) = (Platform::new(), Rng::with_seed(99), learner.model().unnamed());
    let is_right = |_: &usize| {
        let (mut lesson, truth) = platform.thread();
        assess(&mut lesson, truth, &mut random);
        let (assessment, correction) = (lesson.evidence.assessment, model.score_embedding(&lesson.embedding.unwrap()));
        let evidence = Evidence { assessment, correction, ..Evidence::default() };
        Orientation::of(model.judge(&evidence, &learner.settings.signals()).p_subjective) == truth
    };
    (0..2000).filter(is_right).count() as f64 / 2000.0
}

/// A learner after so many assessed threads with no answers, some of which `label` labels, and what it gained.
fn taught(threads: usize, mut label: impl FnMut(&mut Lesson, Orientation)) -> (Learner, f64) {
    let (mut platform, mut random) = (Platform::new(), Rng::with_seed(1));
    let mut learner = platform.learner("");
    let before = accuracy(&learner);
    platform.teach(&mut learner, threads, |lesson, truth, _| {
        lesson.evidence = lesson.evidence.question_alone();
        assess(lesson, truth, &mut random);
        label(lesson, truth);
    });
    let gain = accuracy(&learner) - before;
    (learner, gain)
}

fn is_mistaken(lesson: &Lesson, truth: Orientation) -> bool {
    Orientation::of(lesson.first_p.into()) != truth
}

#[test]
fn labels_teach_the_head_what_it_misses_and_only_for_their_own_encoder() {
    let (learner, gain) = taught(150, |lesson, truth| lesson.label = Some(truth));
    assert!(gain > 0.05, "{gain}");
    let score = |encoder| {
        learner.model().unnamed().score_embedding(&Embedding::new(encoder, &[0.0, 2.0, 0.0, 0.0, 3.0]).unwrap())
    };
    assert!(score(ENCODER) > 1.0 && score(ENCODER + 1) == 0.0);
}

#[test]
fn with_no_labels_answers_and_signals_teach_it() {
    let (mut platform, mut random) = (Platform::new(), Rng::with_seed(1));
    let mut learner = platform.learner("");
    let before = accuracy(&learner);
    platform.teach(&mut learner, 1200, |lesson, truth, _| assess(lesson, truth, &mut random));
    assert!(accuracy(&learner) > before + 0.02, "{before} {}", accuracy(&learner));
}

#[test]
fn corrections_of_mistakes_alone_help_beside_other_threads_and_do_no_harm_without_them() {
    let (_, gain) = taught(600, |lesson, truth| lesson.label = Some(truth).filter(|_| is_mistaken(lesson, truth)));
    assert!(gain > 0.04, "{gain}");

    let (mut platform, mut random) = (Platform::new(), Rng::with_seed(1));
    let mut learner = platform.learner("");
    let before = (accuracy(&learner), platform.accuracy(&learner));
    for (mut lesson, truth) in (0..600).map(|_| platform.thread()) {
        assess(&mut lesson, truth, &mut random);
        if is_mistaken(&lesson, truth) {
            learner.apply(&Update::new(None, Some(Lesson { label: Some(truth), ..lesson })).unwrap());
        }
    }
    let after = (accuracy(&learner), platform.accuracy(&learner));
    assert!(after.0 > before.0 - 0.01 && after.1 > before.1 - 0.01, "{before:?} {after:?}");
}

#[test]
fn a_moderator_who_labels_one_class_does_not_move_the_class_balance() {
    let (_, gain) = taught(600, |lesson, truth| lesson.label = Some(truth).filter(|_| truth == Subjective));
    assert!(gain > 0.0, "{gain}");
}

#[test]
fn a_community_that_overturns_sure_routes_is_believed() {
    let (mut platform, embedding) = (Platform::new(), |side| Embedding::new(ENCODER, &[side, 1.0]).unwrap());
    let mut learner = platform.learner("");
    platform.teach(&mut learner, 100, |lesson, truth, _| {
        let (side, p, label) = if truth == Subjective { (1.0, 0.97, Objective) } else { (-1.0, 0.03, Subjective) };
        (lesson.embedding, lesson.evidence.assessment) = (Some(embedding(side)), Some(p));
        (lesson.first_p, lesson.label) = (p, Some(label));
    });
    assert!(learner.model().unnamed().score_embedding(&embedding(1.0)) < -3.5);
}

#[test]
fn one_wrong_reply_of_a_teacher_moves_the_head_little() {
    let (mut learner, _) =
        taught(15, |lesson, truth| (lesson.label, lesson.origin) = (Some(truth), LabelOrigin::Teacher));
    let (mut lesson, _) = Platform::new().thread();
    assess(&mut lesson, Subjective, &mut Rng::with_seed(3));
    let embedding = lesson.embedding.clone().unwrap();
    let before = learner.model().unnamed().score_embedding(&embedding);
    (lesson.thread, lesson.label, lesson.origin) = (0.into(), Some(Objective), LabelOrigin::Teacher);
    // The second time, it replaces itself and makes a fit due.
    (0..2).for_each(|_| learner.apply(&Update::new(None, Some(lesson.clone())).unwrap()));
    let moved = before - learner.model().unnamed().score_embedding(&embedding);
    assert!(moved > 0.0 && moved < 0.75, "{moved}");
}

#[test]
fn an_erased_label_leaves_the_heads_at_once_even_in_a_pause() {
    let mut lessons = Vec::new();
    let (mut learner, _) = taught(40, |lesson, truth| {
        (lesson.label, lesson.origin) = (Some(truth), LabelOrigin::Audit);
        lessons.push(features_of(lesson));
    });
    learner.set_paused(true);
    for old in lessons {
        let before = learned(&learner).heads;
        learner.apply(&Update::new(Some(old), None).unwrap());
        assert_ne!(learned(&learner).heads, before);
    }
    assert_eq!(learned(&learner).heads, Heads::default());
}

#[test]
fn a_head_that_loses_on_labels_is_held_back() {
    let (mut learner, _) = taught(600, |lesson, truth| lesson.label = Some(truth));
    let (mut platform, mut random) = (Platform::new(), Rng::with_seed(8));
    let mut was_held_back = false;
    // From now on the shipped head is always right.
    platform.teach(&mut learner, 1000, |lesson, truth, learner| {
        assess(lesson, truth, &mut random);
        lesson.thread = crate::contract::Id::new(format!("later {}", lesson.thread)).unwrap();
        lesson.evidence.question = Default::default();
        lesson.label = Some(Orientation::of(lesson.first_p.into()));
        let is_held_back = learner.members.values().any(|member| member.learner.guard.heads_held_back);
        assert_eq!(is_held_back, !learner.model().unnamed().corrects_assessments());
        was_held_back |= is_held_back;
    });
    assert!(was_held_back);
}
