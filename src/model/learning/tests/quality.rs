//! Learning helps, and bad streams do no harm.

use super::platform::{Platform, features_of, first_p, learned};
use crate::contract::Orientation::{self, Objective, Subjective};
use crate::contract::{LabelOrigin, Signal};
use crate::model::learning::{Bag, Guard, HoldBack, Learner, Lesson, SignalFault, Update};
use crate::model::signals::Tally;
use crate::model::{Evidence, Fusion};

const TEXT_ALONE: &str = "[learning]\nuse_answers = false\nuse_signals = false";

fn opposite(orientation: Orientation) -> Orientation {
    if orientation == Subjective { Objective } else { Subjective }
}

/// A learner after 3,000 threads, its accuracy, and the platform to go on with.
fn taught(settings: &str, change: impl FnMut(&mut Lesson, Orientation, &Learner)) -> (Learner, f64, Platform) {
    let mut platform = Platform::new();
    let mut learner = platform.learner(settings);
    platform.teach(&mut learner, 3000, change);
    let accuracy = platform.accuracy(&learner);
    (learner, accuracy, platform)
}

fn weight(learner: &Learner, signal: Signal) -> f64 {
    learner
        .report()
        .signals
        .iter()
        .find(|indicator| indicator.signal == signal && indicator.says == Objective)
        .unwrap()
        .weight
}

#[test]
fn text_alone_helps_and_answers_and_signals_help_more() {
    let (learner, full, platform) = taught("", |_, _, _| ());
    let base = platform.accuracy(&platform.learner(""));
    let (_, text, _) = taught(TEXT_ALONE, |_, _, _| ());
    assert!(text > base + 0.03 && full > text + 0.03, "{base} {text} {full}");
    assert_eq!(learner.report().guard, Guard::default());
}

#[test]
fn a_misleading_signal_loses_its_weight_and_a_good_one_keeps_it() {
    let (learner, _, platform) = taught("", |_, _, _| ());
    assert!(weight(&platform.learner(""), Signal::Like) > 0.3);
    assert_eq!(weight(&learner, Signal::Like), 0.0);
    assert!(weight(&learner, Signal::Source) > 0.5);
}

#[test]
fn two_signals_that_say_the_same_share_one_weight() {
    let (alone, ..) = taught("", |lesson, _, _| lesson.evidence.tally.likes = None);
    let (twinned, ..) = taught("", |lesson, _, _| {
        let tally = &mut lesson.evidence.tally;
        (tally.likes, tally.votes) =
            (None, tally.sourced.then_some(crate::model::signals::Share { best: 9, total: 9 }));
    });
    let (one, pair) = (weight(&alone, Signal::Source), [Signal::Source, Signal::Vote].map(|s| weight(&twinned, s)));
    assert!(pair[1] > 0.1 && (pair[0] + pair[1] - one).abs() < 0.1 * one, "{one} {pair:?}");
}

#[test]
fn a_busier_platform_needs_more_answers_to_call_them_many() {
    let (usual, ..) = taught("", |_, _, _| ());
    let (busy, ..) = taught("", |lesson, _, _| lesson.evidence.tally.answers += 1);
    let [usual, busy] = [usual, busy].map(|learner| learner.report().many_answers.unwrap());
    assert!(usual < busy, "{usual} {busy}");
}

#[test]
fn with_no_base_signals_alone_teach() {
    let mut platform = Platform::new();
    platform.has_base = false;
    let mut learner = platform.learner("");
    assert_eq!(first_p(&platform.thread().0, &learner), 0.5);
    platform.teach(&mut learner, 3000, |_, _, _| ());
    assert!(platform.accuracy(&learner) > 0.75, "{}", platform.accuracy(&learner));
}

#[test]
fn threads_that_settle_before_their_answers_are_read_still_teach() {
    let mut platform = Platform::new();
    platform.has_base = false;
    let (mut learner, mut updates) = (platform.learner(""), Vec::new());
    platform.teach(&mut learner, 3000, |lesson, _, _| {
        let whole = lesson.clone();
        (lesson.answers, lesson.evidence) = (Bag::default(), Evidence::default());
        updates.extend(Update::new(Some(features_of(lesson)), Some(whole)));
    });
    updates.iter().for_each(|update| learner.apply(update));
    assert!(platform.accuracy(&learner) > 0.7, "{}", platform.accuracy(&learner));
    let report = learner.report();
    assert!(
        report.signals.iter().any(|indicator| indicator.signal == Signal::Source && indicator.coverage > 0.25),
        "{report:?}"
    );
}

#[test]
fn an_assessment_outweighs_the_base() {
    for (assessment, taught_share) in [(None, 0.0), (Some(0.95), 1.0)] {
        let mut platform = Platform::new();
        let mut learner = platform.learner(TEXT_ALONE);
        platform.teach(&mut learner, 1, |lesson, _, _| {
            (lesson.evidence.question.base, lesson.evidence.assessment) = (-3.0, assessment);
        });
        assert_eq!(learner.report().subjective_share.taught, Some(taught_share));
    }
}

#[test]
fn the_guard_ignores_flipped_or_one_sided_signals_until_they_mend() {
    for fault in [SignalFault::Flipped, SignalFault::OneSided] {
        let (mut learner, before, mut platform) = taught("", |_, _, _| ());
        let mut other = Platform::new();
        platform.teach(&mut learner, 12_000, |lesson, truth, _| {
            lesson.evidence.tally = match fault {
                SignalFault::Flipped => other.tally(opposite(truth)),
                _ => Tally { answers: 12, poll: true, ..Tally::default() },
            };
        });
        assert_eq!(
            learner.report().guard,
            Guard { held_back: None, signals_ignored: Some(fault), heads_held_back: false }
        );
        assert!(platform.accuracy(&learner) > before - 0.01, "{fault:?}: {before} {}", platform.accuracy(&learner));
        platform.teach(&mut learner, 1500, |_, _, _| ());
        assert_eq!(learner.report().guard, Guard::default());
        assert!(weight(&learner, Signal::Source) > 0.3, "{fault:?}: {}", weight(&learner, Signal::Source));
    }
}

#[test]
fn counts_that_lose_on_labels_are_held_back_until_they_win_again() {
    let (mut learner, _, mut platform) = taught("", |_, _, _| ());
    platform.teach(&mut learner, 200, |lesson, _, _| lesson.label = Some(Orientation::of(lesson.first_p.into())));
    assert_eq!(learner.report().guard.held_back, Some(HoldBack::LabelLoss));
    assert_eq!(learned(&learner).fusion, Fusion::default());
    platform.teach(&mut learner, 1200, |lesson, truth, _| lesson.label = Some(truth));
    assert_eq!(learner.report().guard.held_back, None);
}

#[test]
fn counts_that_leave_the_bounds_are_held_back() {
    let (learner, accuracy, platform) = taught("learning.max_disagreement = 0.05", |_, _, _| ());
    assert_eq!(learner.report().guard.held_back, Some(HoldBack::Disagreement));
    assert_eq!(accuracy, platform.accuracy(&platform.learner("")));

    let (mut learner, _, mut platform) = taught("learning.max_mix_shift = 0.2", |_, _, _| ());
    assert_eq!(learner.report().guard.held_back, None);
    platform.teach(&mut learner, 600, |lesson, _, _| {
        lesson.question = Bag::new(lesson.question.buckets().iter().map(|word| word | 1).collect());
        lesson.evidence.question.base = -0.5;
    });
    assert_eq!(learner.report().guard.held_back, Some(HoldBack::ClassMix));
    assert!(learner.report().drift < -0.1);
}

#[test]
fn routes_that_shape_the_answers_do_not_harden_mistakes() {
    let (_, text_alone, _) = taught(TEXT_ALONE, |_, _, _| ());
    let mut random = fastrand::Rng::with_seed(5);
    let mut shape = |lesson: &mut Lesson, _, learner: &Learner| {
        lesson.first_p = first_p(lesson, learner) as f32;
        let tally = &mut lesson.evidence.tally;
        match lesson.first_p >= 0.5 {
            true => tally.answers += random.u32(1..=3),
            false => (tally.answers, tally.sourced) = (1, true),
        }
    };
    let (mut learner, early, mut platform) = taught("", &mut shape);
    platform.teach(&mut learner, 9000, shape);
    let late = platform.accuracy(&learner);
    assert!(late >= early && late > text_alone - 0.01, "{text_alone} {early} {late}");
    assert_eq!(learner.report().guard.signals_ignored, Some(SignalFault::Shaped));
}

#[test]
fn labels_calibrate_an_overconfident_base() {
    let overconfident = |lesson: &mut Lesson| lesson.evidence.question.base = 4.0 * lesson.evidence.question.base + 5.0;
    let log_loss = |labelled: bool| {
        let (learner, _, mut platform) = taught("", |lesson, truth, _| {
            overconfident(lesson);
            lesson.origin = LabelOrigin::Audit;
            lesson.label = Some(truth).filter(|_| labelled && lesson.thread.as_str().ends_with('0'));
        });
        let losses = (0..2000).map(|_| platform.thread()).map(|(mut lesson, truth)| {
            overconfident(&mut lesson);
            -(first_p(&lesson, &learner) - f64::from(truth == Objective)).abs().max(1e-4).ln()
        });
        losses.sum::<f64>() / 2000.0
    };
    let (without, with) = (log_loss(false), log_loss(true));
    assert!(with < 0.9 * without, "{without} {with}");
}

#[test]
fn live_quality_scores_the_first_decision_and_reaches_the_metrics() {
    let mut platform = Platform::new();
    let mut learner = platform.learner("learning.enabled = false");
    let mut cases = [(0.9, Subjective), (0.9, Objective), (0.1, Objective), (0.1, Objective)].into_iter();
    platform.teach(&mut learner, 4, |lesson, _, _| {
        (lesson.first_p, lesson.label) = cases.next().map(|(p, label)| (p, Some(label))).unwrap();
    });
    let report = learner.report();
    assert_eq!((report.against_labels.agreement, report.against_labels.macro_f1), (Some(0.75), Some(0.7333)));
    assert_eq!((report.route_changes, report.subjective_share.routed), (Some(0.25), Some(0.5)));
    report.figures().into_iter().for_each(|(figure, value)| figure.record(value));
    let text = prometheus::TextEncoder.encode_to_string(&prometheus::gather()).unwrap();
    assert!(text.contains("askroute_quality_macro_f1{against=\"labels\"} 0.7333"), "{text}");
}

#[test]
fn a_flood_leaves_room_for_the_good_lessons_after_it() {
    let (mut platform, mut other) = (Platform::new(), Platform::new());
    let mut learner = platform.learner("");
    platform.teach(&mut learner, 10_000, |lesson, truth, _| lesson.evidence.tally = other.tally(opposite(truth)));
    let after_flood = learner.report().lessons;
    assert!(after_flood < 6000, "{after_flood}");
    platform.teach(&mut learner, 6000, |_, _, _| ());
    assert!(learner.report().lessons > after_flood + 2000, "{}", learner.report().lessons);
}
