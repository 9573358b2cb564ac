//! A lesson counts once and leaves no trace, and the fold is the same everywhere.

use super::platform::{Platform, features_of, learned};
use crate::contract::Orientation::{Objective, Subjective};
use crate::contract::{CommunityKey, Embedding, Id};
use crate::model::learning::sample::Moments;
use crate::model::learning::{Bag, Learner, Lesson, Update};
use crate::model::signals::{Share, Tally};
use crate::model::text::{BUCKETS, Bucket};
use crate::model::{Counts, Evidence, TextScore};
use crate::settings::Settings;

const QUICK_FADING: &str = "learning.half_life = 100";

fn apply(learner: &mut Learner, old: Option<&Lesson>, new: Option<&Lesson>) {
    let bytes = postcard::to_stdvec(&Update::new(old.map(features_of), new.cloned()).unwrap()).unwrap();
    learner.apply(&postcard::from_bytes(&bytes).unwrap());
}

/// A labelled lesson in words that the platform never uses.
fn marked(platform: &mut Platform) -> Lesson {
    let (question, answers) = (Bag::new(vec![9001, 9002, 9002]), Bag::new(vec![9003]));
    Lesson { question, answers, label: Some(Subjective), ..platform.thread().0 }
}

fn traces(learner: &Learner, lesson: &Lesson) -> [f32; 2] {
    let model = learned(learner);
    [model.question_counts.score([lesson.question.buckets()]), model.answer_counts.score([lesson.answers.buckets()])]
}

fn totals(learner: &Learner) -> [[u64; 2]; 2] {
    learned(learner).counts_mut().map(|counts| counts.totals())
}

#[test]
fn retracting_every_lesson_after_fading_leaves_nothing() {
    let mut platform = Platform::new();
    let (mut learner, mut lessons) = (platform.learner(QUICK_FADING), Vec::new());
    platform.teach(&mut learner, 750, |lesson, _, _| lessons.push(lesson.clone()));
    assert_eq!(learner.report().epoch, 7);
    assert!(totals(&learner).as_flattened().iter().all(|&total| total > 0));
    lessons.iter().for_each(|lesson| apply(&mut learner, Some(lesson), None));
    assert_eq!((totals(&learner), learner.report().lessons), ([[0; 2]; 2], 0));
    assert_eq!(learner.members[&CommunityKey::UNNAMED].learner.ledger.moments, Moments::default());
}

#[test]
fn a_pause_stops_teaching_but_not_retraction() {
    let mut platform = Platform::new();
    let (mut learner, lesson) = (platform.learner(""), marked(&mut platform));
    platform.teach(&mut learner, 50, |_, _, _| ());
    let before = totals(&learner);
    apply(&mut learner, None, Some(&lesson));
    assert!(traces(&learner, &lesson).iter().all(|&score| score > 0.0));
    learner.set_paused(true);
    let paused = learner.model().clone();
    platform.teach(&mut learner, 300, |_, _, _| ());
    assert!(*learner.model() == paused);
    apply(&mut learner, Some(&lesson), Some(&Lesson { label: Some(Objective), ..lesson.clone() }));
    assert_eq!((totals(&learner), traces(&learner, &lesson)), (before, [0.0; 2]));
}

#[test]
fn a_lesson_that_a_pause_rollback_or_publish_left_out_is_not_subtracted() {
    let mut platform = Platform::new();
    let (mut learner, lesson) = (platform.learner(""), marked(&mut platform));
    apply(&mut learner, None, Some(&Lesson { thread: Id::from(0), ..lesson.clone() }));
    let (rolled_back, mut paused) = (learner.clone(), learner.clone());
    paused.set_paused(true);
    apply(&mut paused, None, Some(&lesson));
    let published = Learner::new(learner.model().clone(), &Settings::default());
    for mut other in [rolled_back, paused, published] {
        apply(&mut other, Some(&lesson), None);
        assert_eq!(totals(&other), totals(&learner));
    }
}

#[test]
fn an_edit_that_a_rollback_undid_neither_counts_twice_nor_takes_from_others() {
    let mut platform = Platform::new();
    let (mut learner, first) = (platform.learner(""), marked(&mut platform));
    apply(&mut learner, None, Some(&first));
    let before = totals(&learner);
    let undone = Lesson { answers: Bag::new(vec![9003, 9004]), ..first.clone() };
    apply(&mut learner, Some(&undone), Some(&Lesson { label: Some(Objective), ..undone.clone() }));
    assert_eq!(totals(&learner), [[before[0][1], 0], before[1]]);
}

#[test]
fn a_thread_counts_once_however_often_it_is_taught() {
    let mut platform = Platform::new();
    let (mut learner, first) = (platform.learner(""), marked(&mut platform));
    let edited = Lesson { question: Bag::new(vec![9005]), label: Some(Objective), ..first.clone() };
    apply(&mut learner, None, Some(&first));
    apply(&mut learner, None, Some(&first));
    apply(&mut learner, Some(&first), Some(&edited));
    assert_eq!(totals(&learner), [[2 * u64::from(Counts::UNIT), 0]; 2]);
    let report = learner.report();
    assert_eq!((report.lessons, report.against_labels.threads), (1, 1));
}

#[test]
fn copies_of_a_question_count_once_and_fade_nothing() {
    let mut platform = Platform::new();
    let (mut learner, mut spam) = (platform.learner("learning.half_life = 1000"), marked(&mut platform));
    (spam.label, spam.evidence.question.base) = (None, 20.0);
    platform.teach(&mut learner, 500, |_, _, _| ());
    let before = totals(&learner)[0];
    platform
        .teach(&mut learner, 3000, |lesson, _, _| *lesson = Lesson { thread: lesson.thread.clone(), ..spam.clone() });
    assert_eq!(totals(&learner)[0], [before[0], before[1] + 3 * u64::from(Counts::UNIT)]);
    assert_eq!((learner.report().lessons, learner.members[&CommunityKey::UNNAMED].learner.recent.threads), (501, 501));
}

#[test]
fn an_unlabelled_copy_does_not_displace_a_label() {
    let mut platform = Platform::new();
    let (mut learner, lesson) = (platform.learner(""), marked(&mut platform));
    apply(&mut learner, None, Some(&lesson));
    let before = totals(&learner);
    apply(&mut learner, None, Some(&Lesson { thread: Id::from(0), label: None, ..lesson }));
    assert_eq!(totals(&learner), before);
}

#[test]
fn counts_and_ledger_level_off() {
    let mut platform = Platform::new();
    let mut learner = platform.learner(QUICK_FADING);
    platform.teach(&mut learner, 3000, |lesson, truth, _| lesson.label = Some(truth));
    assert_eq!(learner.report().lessons, 700);
    let weight: u64 = totals(&learner)[0].iter().sum();
    assert!(weight <= 100 * 40 * 2 * u64::from(Counts::UNIT), "{weight}");
}

#[test]
fn a_learner_restored_from_its_bytes_stays_byte_identical() {
    let bytes = |learner: &Learner| postcard::to_stdvec(learner).unwrap();
    let mut platform = Platform::new();
    let mut learner = platform.learner(QUICK_FADING);
    platform.teach(&mut learner, 333, |lesson, truth, _| lesson.label = Some(truth).filter(|_| lesson.first_p > 0.8));
    let mut restored: Learner = postcard::from_bytes(&bytes(&learner)).unwrap();
    platform.teach(&mut learner, 900, |lesson, _, _| apply(&mut restored, None, Some(lesson)));
    assert!(bytes(&restored) == bytes(&learner));
}

#[test]
fn absurd_lessons_leave_a_sound_model() {
    let mut platform = Platform::new();
    let (mut learner, mut random) = (platform.learner(QUICK_FADING), fastrand::Rng::with_seed(3));
    platform.teach(&mut learner, 1500, |lesson, truth, _| {
        let mut odd = || [f32::NAN, f32::INFINITY, -f32::MAX, 0.0, 7.0][random.usize(..5)];
        let [question, answers] = [(); 2].map(|()| TextScore { base: odd(), learned: odd() });
        let likes = Some(Share { best: u32::MAX, total: 0 });
        let tally = Tally { answers: odd() as u32, likes, votes: likes, ..Tally::default() };
        lesson.evidence =
            Evidence { question, answers: Some(answers), tally, assessment: Some(odd()), correction: 0.0 };
        lesson.embedding = Embedding::new(odd() as u32, &[odd(), odd(), 1e-30]).ok();
        (lesson.first_p, lesson.label) = (odd(), Some(truth).filter(|_| odd() > 0.0));
        lesson.answers = Bag::new(vec![BUCKETS as Bucket - 1; odd().min(1e4) as usize]);
    });
    learner.model().check().unwrap();
    assert!(learner.report().drift.is_finite());
}

#[test]
fn a_damaged_update_is_refused_or_harmless() {
    let mut platform = Platform::new();
    let (mut learner, old, new) = (platform.learner(""), platform.thread().0, platform.thread().0);
    let bytes = postcard::to_stdvec(&Update::new(Some(features_of(&old)), Some(new)).unwrap()).unwrap();
    let damaged = (0..bytes.len()).map(|at| [&bytes[..at], &[!bytes[at]], &bytes[at + 1..]].concat());
    let updates = Vec::from_iter(damaged.filter_map(|bytes| postcard::from_bytes::<Update>(&bytes).ok()));
    assert!((1..bytes.len()).contains(&updates.len()));
    updates.iter().for_each(|update| learner.apply(update));
    learner.model().check().unwrap();
}
