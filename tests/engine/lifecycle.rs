//! Settling, expiry and erasure.

use std::time::Duration;

use askroute::runtime::Topic;
use fastrand::Rng;
use serde_json::json;

use crate::traffic::{OPINION, event, question};
use crate::world::{DAY, World};

#[test]
fn a_thread_settles_after_seven_quiet_days_even_across_a_restore() {
    let mut world = World::new("", 1, 0);
    world.send(question("q", OPINION));
    world.send(event("answer", "q", json!({"answer_id": 1, "body": "Mine.", "likes": 5})));
    world.wait(5 * DAY);
    assert_eq!(world.send(event("answer", "q", json!({"answer_id": 1, "likes": 6}))), None);
    world.workers[0] = None;
    std::fs::remove_dir_all(world.state_dir(0)).unwrap();
    assert!(world.wait(6 * DAY).is_empty());
    assert_eq!(world.wait(DAY)[0]["stage"], "resolved");
    assert_eq!(world.live_lessons(), ["q"]);
}

#[test]
fn only_a_caught_up_input_lets_time_pass() {
    let mut world = World::new("", 1, 0);
    world.send(question("q", OPINION));
    world.wait(DAY);
    for time in [json!(5), json!("9999-01-01T00:00:00Z"), json!(9e18)] {
        world.send(event("question", "other", json!({"title": "When?", "occurred_at": time})));
    }
    world.turn_clock(40 * DAY);
    let decision = world.send(event("answer", "q", json!({"answer_id": 1, "body": "Mine."}))).unwrap();
    assert_eq!((&decision["revision"], &decision["stage"]), (&json!(2), &json!("answers")));
}

#[test]
fn a_stub_is_never_routed_again_but_takes_labels_and_deletion() {
    let mut world = World::new("", 1, 0);
    world.send(question("q", OPINION));
    let settled = world.wait(31 * DAY).remove(0);
    assert_eq!(world.live_state().len(), 1);
    assert_eq!(world.live_lessons(), ["q"], "expiry keeps what was learned");

    assert_eq!(world.send(question("q", "A new title?")), None);
    assert_eq!(world.send(event("label", "q", json!({"orientation": "objective"}))).unwrap()["route"], "factual_qa");
    let withdrawn = world.send(event("label", "q", json!({"orientation": "none"}))).unwrap();
    assert_eq!(withdrawn["p_subjective"], settled["p_subjective"]);
    assert_eq!(world.send(event("deleted", "q", json!({}))).unwrap()["stage"], "deleted");
    assert_eq!(world.send(question("q", OPINION)), None);
    assert_eq!([world.json(Topic::Users).len(), world.json(Topic::FactualQa).len()], [1, 0]);

    world.wait(366 * DAY);
    assert!(world.live_state().is_empty());
}

#[test]
fn a_question_that_arrives_after_its_deletion_is_neither_routed_nor_kept() {
    let mut world = World::new("", 1, 0);
    world.send(event("deleted", "q", json!({})));
    assert_eq!(world.send(question("q", OPINION)), None);
    assert_eq!(world.live_state().len(), 1);
}

#[test]
fn endless_new_ids_and_orphaned_answers_level_off() {
    let mut world = World::new("threads.forget_after = '60d'", 1, 0);
    let mut sizes = Vec::new();
    for month in 0..8 {
        for id in (0..100).map(|id| format!("{month}-{id:03}")) {
            world.publish(&question(&id, OPINION), None);
            world.publish(&event("answer", &format!("orphan-{id}"), json!({"answer_id": 1, "body": "Hello?"})), None);
        }
        world.drain();
        world.wait(31 * DAY);
        let files = std::fs::read_dir(world.state_dir(0)).unwrap();
        let disk: u64 = files.map(|file| file.unwrap().metadata().unwrap().len()).sum();
        sizes.push((world.live_state().len(), disk));
        if month == 4 {
            world.workers[0] = None;
        }
    }
    assert_eq!(sizes[7].0, 100);
    assert!(sizes[7].1 < sizes[3].1 * 3 / 2, "{sizes:?}");
}

/// Deleting rows makes the store move their neighbours, and no old copy of those may stay behind either.
#[test]
fn deleted_text_leaves_the_state_folder_and_the_changelog() {
    let (mut world, mut rng) = (World::new("daemon.cache = '1MiB'", 1, 0), Rng::with_seed(1));
    let mut ids: Vec<_> = (0..4000).collect();
    let text = |id: i32, rng: &mut Rng| {
        format!("{} ", if id % 4 == 0 { "keepsake" } else { "secret" }).repeat(rng.usize(1..150))
    };
    for round in 0..2 {
        rng.shuffle(&mut ids);
        for &id in &ids {
            let answer = json!({"answer_id": 1, "body": text(id, &mut rng)});
            world.publish(&question(&id.to_string(), &text(id, &mut rng)), None);
            world.publish(&event("answer", &id.to_string(), answer), None);
        }
        world.wait(Duration::from_secs(10 + round));
    }
    assert!(world.state_folder_holds("secret"));

    rng.shuffle(&mut ids);
    ids.iter()
        .filter(|&id| id % 4 != 0)
        .for_each(|id| world.publish(&event("deleted", &id.to_string(), json!({})), None));
    world.drain();
    world.wait(Duration::from_secs(1));
    assert!(world.state_folder_holds("keepsake"));
    assert!(!world.state_folder_holds("secret"));
    assert!(
        world
            .live_state()
            .iter()
            .all(|record| memchr::memmem::find(record.value.as_ref().unwrap(), b"secret").is_none())
    );
}

#[test]
fn a_thread_that_went_quiet_pages_nobody_when_it_is_woken() {
    let mut world = World::new("", 1, 0);
    world.send(question("q", OPINION));
    world.wait(20 * DAY);
    assert_eq!(world.send(event("label", "q", json!({"orientation": "objective"}))).unwrap()["route"], "factual_qa");
    assert!(world.json(Topic::FactualQa).is_empty());
}

#[test]
fn a_stub_remembers_the_answers_that_came_while_it_was_labelled() {
    let label = |orientation| event("label", "q", json!({"orientation": orientation}));
    let answer =
        event("answer", "q", json!({"answer_id": 1, "body": "It is 373 K.", "sources": ["https://a.example"]}));
    let [first, second] = [[label("objective"), answer.clone()], [answer, label("objective")]].map(|events| {
        let mut world = World::new("", 1, 0);
        world.send(question("q", OPINION));
        events.into_iter().for_each(|event| drop(world.send(event)));
        world.wait(31 * DAY);
        world.send(label("none")).unwrap()["p_subjective"].clone()
    });
    assert_eq!(first, second);
}
