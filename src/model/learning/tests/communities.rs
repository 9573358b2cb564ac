//! Each community learns alone, within bounds, and keeps what it has learned when another model is published.

use super::platform::{Platform, features_of, first_p, learned};
use crate::contract::{CommunityKey, Id, Orientation};
use crate::model::learning::{Bag, Learner, Lesson, LessonSettings, Section, SignalFault, Update};
use crate::model::signals::Tally;
use crate::model::text::{BUCKETS, Bucket};
use crate::model::{Base, Model};
use crate::settings::Settings;

fn move_to(community: u64, lesson: &mut Lesson) {
    lesson.thread = Id::of_thread(Some(&community.into()), &lesson.thread);
}

fn key(community: u64) -> CommunityKey {
    CommunityKey::of(Some(&community.into()))
}

#[test]
fn a_community_learns_the_same_whatever_else_is_in_the_log_and_a_small_one_routes_as_before() {
    let (mut platform, mut other) = (Platform::new(), Platform::new());
    let (mut alone, mut together) = (platform.learner(""), platform.learner(""));
    platform.teach(&mut alone, 1000, |lesson, _, _| {
        move_to(1, lesson);
        together.apply(&Update::new(None, Some(lesson.clone())).unwrap());
        // The other has the very same ids and words, and signals that always say subjective.
        other.teach(&mut together, 1, |lesson, _, _| {
            move_to(2, lesson);
            lesson.evidence.tally = Tally { answers: 12, ..Tally::default() };
        });
    });
    assert!(alone.model().communities[&key(1)] == together.model().communities[&key(1)]);
    let faults = [1, 2].map(|community| together.report_on(key(community)).guard.signals_ignored);
    assert_eq!((faults, together.report().guard.signals_ignored), ([None, Some(SignalFault::OneSided)], faults[1]));

    let (mut stranger, untaught) = (platform.thread().0, platform.learner(""));
    move_to(3, &mut stranger);
    platform.teach(&mut together, 99, |lesson, _, _| move_to(3, lesson));
    assert_eq!(first_p(&stranger, &together), first_p(&stranger, &untaught));
}

#[test]
fn endless_new_communities_level_off_and_displace_no_established_one() {
    let mut platform = Platform::new();
    let mut learner = platform.learner("");
    platform.teach(&mut learner, 300, |_, _, _| ());
    let (established, mut name) = (learned(&learner), 0);
    platform.teach(&mut learner, 12_000, |lesson, _, _| {
        name += 1;
        move_to(name, lesson);
    });
    let communities = learner.report().communities;
    assert!(communities.count < 10_240 && communities.count as u64 + communities.dropped == 12_001, "{communities:?}");
    assert!(learned(&learner) == established && communities.listed.len() == 20);
}

#[test]
fn the_ledgers_of_many_communities_level_off_together() {
    let mut platform = Platform::new();
    let (mut learner, mut random) = (platform.learner("learning.half_life = 100"), fastrand::Rng::with_seed(1));
    platform.teach(&mut learner, 4000, |lesson, _, _| move_to(random.u64(..50), lesson));
    assert!((1000..=1800).contains(&learner.report().lessons), "{}", learner.report().lessons);
}

#[test]
fn a_published_model_keeps_what_was_learned_and_it_can_still_be_taken_back() {
    let mut platform = Platform::new();
    let (mut earlier, mut lessons) = (platform.learner(""), Vec::new());
    platform.teach(&mut earlier, 1500, |lesson, _, _| lessons.push(features_of(lesson)));
    let model = Model { base: Base::quantise(|_, _| 2.0, 0.0, 0.0), ..Model::default() };
    let (mut published, accuracy) = (Learner::new(model, &Settings::default()), platform.accuracy(&earlier));
    assert!(platform.accuracy(&published) < accuracy - 0.05);
    assert_eq!(published.inheritance(&earlier).lessons, 1500);
    published.inherit(earlier);
    assert!(platform.accuracy(&published) > accuracy - 0.01);
    lessons.into_iter().for_each(|old| published.apply(&Update::new(Some(old), None).unwrap()));
    assert_eq!(learned(&published).question_counts.totals(), [0; 2]);
}

#[test]
fn learning_that_a_published_file_holds_replaces_only_that_communitys() {
    let mut platform = Platform::new();
    let mut live = platform.learner("");
    platform.teach(&mut live, 20, |_, _, _| ());
    let (mut published, exported) = (Learner::new(live.model().clone(), &Settings::default()), learned(&live));
    platform.teach(&mut live, 20, |_, _, _| ());
    platform.teach(&mut live, 20, |lesson, _, _| move_to(1, lesson));
    let inheritance = published.inheritance(&live);
    published.inherit(live);
    assert_eq!((inheritance.communities, inheritance.replaced, published.report().lessons), (1, 1, 20));
    assert!(learned(&published) == exported);
}

#[test]
fn the_learner_follows_the_settings_that_lessons_carry() {
    let mut platform = Platform::new();
    let mut learner = platform.learner("");
    let changed = Settings::from_toml("routing.threshold = 0.0\nsignals.theta = 1").unwrap();
    platform.teach(&mut learner, 50, |lesson, _, _| {
        lesson.settings = Some(LessonSettings::new(&changed, CommunityKey::UNNAMED));
    });
    let report = learner.report();
    assert_eq!((report.subjective_share.routed, report.signals.last().unwrap().coverage), (Some(1.0), 1.0));
}

#[test]
fn a_platform_whose_signals_are_always_one_sided_goes_on_learning() {
    let mut platform = Platform::new();
    let mut learner = platform.learner("");
    let one_sided = Tally { answers: 1, sourced: true, ..Tally::default() };
    platform.teach(&mut learner, 5000, |lesson, _, _| lesson.evidence.tally = one_sided);
    let new_word = [BUCKETS as Bucket - 1];
    platform.teach(&mut learner, 200, |lesson, truth, _| {
        lesson.evidence.tally = one_sided;
        if truth == Orientation::Subjective {
            lesson.question = Bag::new([lesson.question.buckets(), &new_word].concat());
        }
    });
    assert_eq!(learner.report().guard.signals_ignored, Some(SignalFault::OneSided));
    assert!(learned(&learner).question_counts.score([&new_word[..]]) > 1.0);
}

#[test]
fn with_no_base_meaningless_poll_tags_lose_their_weight() {
    let (mut platform, mut random) = (Platform::new(), fastrand::Rng::with_seed(4));
    platform.has_base = false;
    let mut learner = platform.learner("");
    platform.teach(&mut learner, 3000, |lesson, _, _| lesson.evidence.tally.poll = random.f64() < 0.4);
    assert!(platform.accuracy(&learner) > 0.72, "{}", platform.accuracy(&learner));
    let poll = learner.report().signals.into_iter().find(|it| it.signal == crate::contract::Signal::Poll).unwrap();
    assert!(poll.weight < 0.3, "{poll:?}");
}

#[test]
fn unlike_sites_in_one_community_do_not_teach_their_own_words_as_a_class() {
    let score_of_site_word = |has_prefix: bool| {
        let (mut platform, word) = (Platform::new(), |site: Bucket| BUCKETS as Bucket - 1 - site);
        let (mut learner, mut random) = (platform.learner(""), fastrand::Rng::with_seed(2));
        platform.teach(&mut learner, 1500, |lesson, truth, _| {
            // Site 1 has nine in ten of the subjective questions, and site 0 of the objective ones.
            let site = Bucket::from((truth == Orientation::Subjective) == (random.f64() < 0.9));
            lesson.question = Bag::new([lesson.question.buckets(), &[word(site)]].concat());
            let id = Id::new(if has_prefix { format!("site{site}:7") } else { "7".into() }).unwrap();
            lesson.section = Section::of(&id, "");
        });
        learned(&learner).question_counts.score([&[word(1)][..]])
    };
    let (with, without) = (score_of_site_word(true), score_of_site_word(false));
    assert!(without > 1.0 && with.abs() < 0.3, "{with} {without}");
}

/// If this fails, two releases would fold one log into different models: raise `RULES`, and then change the checksum.
#[test]
fn the_rules_are_pinned_to_their_version() {
    let (mut platform, mut random) = (Platform::new(), fastrand::Rng::with_seed(6));
    let mut learner = platform.learner("learning.half_life = 200");
    platform.teach(&mut learner, 700, |lesson, truth, _| {
        move_to(random.u64(..2), lesson);
        super::heads::assess(lesson, truth, &mut random);
        lesson.label = Some(truth).filter(|_| random.f64() < 0.1);
    });
    let checksum = crc32fast::hash(&postcard::to_stdvec(learner.model()).unwrap());
    assert_eq!((super::super::RULES, checksum), (2, 3_043_698_534));
}
