//! Whose label counts for what, and the live figure that audits give.

use askroute::contract::{LabelOrigin, Orientation, Route};
use askroute::intake::{Decoded, decode};
use askroute::model::Model;
use askroute::runtime::{LessonRecord, ModelReplica, Replay, Topic};
use askroute::settings::Settings;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::traffic::{FACT, OPINION, event, question};
use crate::world::{DAY, World};

fn label(id: &str, orientation: &str, origin: &str) -> Value {
    event("label", id, json!({"orientation": orientation, "origin": origin}))
}

fn log(world: &World) -> Vec<LessonRecord> {
    let entries = world.records(Topic::Lessons).into_iter().filter_map(|record| record.value);
    entries.map(|entry| LessonRecord::from_bytes(&entry).unwrap()).collect()
}

/// The label in the newest lesson.
fn taught(world: &World) -> Option<(Orientation, LabelOrigin)> {
    let newest = log(world).into_iter().rev().find_map(|entry| match entry {
        LessonRecord::Lesson(update) => Some(update),
        _ => None,
    })?;
    newest.lesson().and_then(|lesson| Some((lesson.label?, lesson.origin)))
}

/// Each figure's community, judge, threads and accuracy.
fn figures(world: &World) -> Value {
    let mut replica = ModelReplica::new(Model::default(), &world.shared.settings).unwrap();
    (0..).zip(log(world)).for_each(|(offset, entry)| replica.apply(offset, &entry));
    let figures = replica.audits().accuracies().into_iter();
    figures.map(|it| json!([it.community, it.audited_by, it.threads, it.accuracy])).collect()
}

#[test]
fn a_teachers_label_teaches_but_moves_no_route_and_yields_to_a_persons() {
    let mut world = World::new("", 1, 0);
    world.send(question("q", OPINION));
    assert_eq!(world.send(label("q", "objective", "teacher")), None);
    assert_eq!(taught(&world), Some((Orientation::Objective, LabelOrigin::Teacher)));
    assert!(world.json(Topic::FactualQa).is_empty());

    assert_eq!(world.send(label("q", "subjective", "picked")).unwrap()["reason"], "label");
    assert_eq!(world.send(label("q", "objective", "teacher_audit")), None);
    assert_eq!(taught(&world), Some((Orientation::Subjective, LabelOrigin::Picked)));
    world.send(event("label", "q", json!({"orientation": "none"})));
    assert_eq!(taught(&world), Some((Orientation::Objective, LabelOrigin::TeacherAudit)));
}

#[test]
fn a_teachers_label_neither_outlasts_an_edit_nor_wakes_a_thread() {
    let mut world = World::new("", 1, 0);
    world.send(question("q", OPINION));
    world.send(event("label", "q", json!({"orientation": "subjective", "origin": "teacher", "revision": 1})));
    world.send(question("q", FACT));
    assert!(world.live_lessons().is_empty());
    world.wait(8 * DAY);
    assert_eq!(world.send(label("q", "objective", "teacher")), None);
    assert_eq!(taught(&world), Some((Orientation::Objective, LabelOrigin::Teacher)));
}

#[test]
fn a_label_that_answers_an_earlier_wording_counts_for_nothing() {
    let mut world = World::new("", 1, 0);
    world.send(question("q", OPINION));
    let revision = world.send(question("q", FACT)).unwrap()["revision"].clone();
    let answering = |revision| event("label", "q", json!({"orientation": "subjective", "revision": revision}));
    assert_eq!(world.send(answering(json!(1))), None);
    assert_eq!(world.send(answering(revision)).unwrap()["reason"], "label");
    assert_eq!(taught(&world), Some((Orientation::Subjective, LabelOrigin::Moderator)));
}

#[test]
fn only_audits_move_the_live_figure() {
    let mut world = World::new("", 1, 0);
    let ids = Vec::from_iter((0..10).map(|id| id.to_string()));
    for id in &ids {
        world.send(question(id, OPINION));
    }
    for (id, orientation) in ids.iter().zip(["subjective", "subjective", "subjective", "objective"]) {
        world.send(label(id, orientation, "audit"));
    }
    world.send(label("0", "objective", "teacher_audit"));
    let audited = json!([[null, "person", 4, 0.75], [null, "teacher", 1, 0.0]]);
    assert_eq!(figures(&world), audited);
    for id in &ids {
        world.send(event("label", id, json!({"orientation": "objective"})));
    }
    assert_eq!(figures(&world), audited, "ten corrections, of audited threads too");

    world.send(label("9", "objective", "audit"));
    assert_eq!(
        figures(&world)[0],
        json!([null, "person", 5, 0.6]),
        "the first route counts, and not the corrected one"
    );
    world.send(label("9", "none", "audit"));
    assert_eq!(figures(&world), audited);
}

#[test]
fn an_audit_that_comes_before_its_question_judges_the_models_route() {
    let mut world = World::new("", 1, 0);
    for mut event in [label("q", "objective", "audit"), question("q", OPINION)] {
        event["community"] = "forum".into();
        world.send(event);
    }
    assert_eq!(figures(&world), json!([["forum", "person", 1, 0.0]]));
}

/// One run of a community with its own share of mistakes, whose moderators correct most mistakes and nothing else.
/// Says whether the interval covers the share of all first routes that were right.
fn interval_covers_the_truth(replay: &mut Replay, run: u64) -> bool {
    const THREADS: usize = 200;
    const AUDITS: usize = 30;
    let (mut random, community) = (Rng::with_seed(run), run.to_string());
    let mut send = |mut event: Value| {
        event["community"] = community.as_str().into();
        let Ok(Decoded::Event(event)) = decode(event.to_string().as_bytes()) else { panic!("{event}") };
        replay.apply(event).unwrap();
        replay.decisions().last()
    };
    let (misleading, mut right, mut labels) = (0.05 + 0.3 * random.f64(), 0, Vec::new());
    let audited = random.choose_multiple(0..THREADS, AUDITS);
    for number in 0..THREADS {
        let (id, seems_subjective) = (number.to_string(), random.bool());
        let is_subjective = seems_subjective != (random.f64() < misleading);
        let truth = if is_subjective { "subjective" } else { "objective" };
        let route = send(question(&id, if seems_subjective { OPINION } else { FACT })).unwrap().route;
        let is_right = (route == Route::Users) == is_subjective;
        right += u32::from(is_right);
        labels.extend((!is_right && random.f64() < 0.8).then(|| label(&id, truth, "moderator")));
        labels.extend(audited.contains(&number).then(|| label(&id, truth, "audit")));
        // Labels come late and in any order, and teach while later questions are routed.
        if labels.len() > 5 {
            send(labels.swap_remove(random.usize(..labels.len())));
        }
    }
    labels.into_iter().for_each(|label| drop(send(label)));
    let figures = replay.replica().audits().accuracies();
    let figure =
        figures.iter().find(|it| it.community.as_ref().is_some_and(|name| name.as_str() == community)).unwrap();
    assert_eq!(figure.threads, AUDITS);
    (figure.low..=figure.high).contains(&(f64::from(right) / THREADS as f64))
}

#[test]
fn the_interval_covers_the_true_accuracy_though_moderators_correct_only_mistakes() {
    let settings = Settings::from_toml("encoder.review = false").unwrap();
    let mut replay = Replay::new(Model::load(None).unwrap(), &settings).unwrap();
    let covered = (0..100).filter(|&run| interval_covers_the_truth(&mut replay, run)).count();
    println!("covered in {covered} of 100 runs");
    assert!(covered >= 90, "covered in {covered} of 100 runs");
}
