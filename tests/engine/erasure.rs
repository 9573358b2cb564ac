//! Deletion, restoration, and producers whose clocks are wrong.

use std::time::Duration;

use askroute::runtime::Topic;
use fastrand::Rng;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::traffic::{FACT, OPINION, event, question};
use crate::world::{DAY, World};

fn dated(mut event: Value, time: impl serde::Serialize) -> Value {
    event["occurred_at"] = json!(time);
    event
}

fn holds(world: &World, text: &str) -> bool {
    let has = |value: &[u8]| memchr::memmem::find(value, text.as_bytes()).is_some();
    let (in_changelog, on_disk) =
        (world.live_state().iter().any(|record| has(record.value.as_ref().unwrap())), world.state_folder_holds(text));
    assert_eq!(in_changelog, on_disk, "{text}");
    in_changelog
}

#[test]
fn a_question_dated_ahead_still_takes_its_edits_and_labels() {
    let mut world = World::new("", 1, 0);
    let in_an_hour = world.broker.borrow().now + Duration::from_secs(3600);
    assert_ne!(world.send(dated(question("q", OPINION), in_an_hour)).unwrap()["occurred_at"], json!(in_an_hour));
    assert_eq!(world.send(question("q", FACT)).unwrap()["route"], "factual_qa");
    world.send(dated(event("label", "q", json!({"orientation": "subjective"})), "2077-01-01"));
    assert_eq!(world.send(event("label", "q", json!({"orientation": "none"}))).unwrap()["reason"], "model");
}

#[test]
fn edits_with_no_usable_time_count_in_their_order_within_one_millisecond() {
    for time in [json!("2077-01-01"), Value::Null] {
        let mut world = World::new("", 1, 0);
        [OPINION, FACT].into_iter().for_each(|title| world.publish(&dated(question("q", title), &time), None));
        world.drain();
        assert_eq!(world.new_decisions().pop().unwrap()["route"], "factual_qa", "{time}");
    }
}

#[test]
fn a_deleted_answer_comes_back_with_a_newer_body_and_not_with_a_repeat() {
    let answer = |body: &str| event("answer", "q", json!({"answer_id": 1, "body": body}));
    let deletion = dated(event("deleted", "q", json!({"answer_id": 1})), "2026-06-01");
    let mut world = World::new("", 1, 0);
    for event in [
        question("q", OPINION),
        dated(answer("secret"), "2077-01-01"),
        deletion.clone(),
        dated(answer("secret"), "2077-01-01"),
    ] {
        world.send(event);
    }
    world.wait(Duration::from_secs(10));
    assert!(!holds(&world, "secret"));
    world.send(answer("recovered"));
    world.send(deletion);
    world.wait(Duration::from_secs(10));
    assert!(holds(&world, "recovered"));
}

#[test]
fn a_restored_thread_is_routed_again_once_its_text_is_sent_again() {
    let asked =
        dated(event("question", "q", json!({"title": OPINION, "metadata": {"by": "secret"}})), "2026-12-31T10:00:00Z");
    let [deleted, restored] = ["deleted", "restored"].map(|kind| event(kind, "q", json!({})));
    let mut world = World::new("", 1, 0);
    world.send(asked.clone());
    world.send(dated(deleted.clone(), "2026-12-31T12:00:00Z"));
    for stale in [asked.clone(), dated(restored.clone(), "2026-12-31T11:00:00Z"), asked.clone()] {
        assert_eq!(world.send(stale), None);
    }
    assert_eq!(world.send(dated(restored.clone(), "2026-12-31T13:00:00Z")), None);
    world.wait(Duration::from_secs(10));
    assert!(!holds(&world, "espresso") && !holds(&world, "secret"));
    let again = world.send(asked.clone()).unwrap();
    assert_eq!(json!([again["revision"], again["stage"]]), json!([3, "question"]));
    assert_eq!(world.send(dated(deleted.clone(), "2026-12-31T12:00:00Z")), None, "a repeat of the undone deletion");
    assert_eq!([Topic::Users, Topic::Withdrawn].map(|topic| world.records(topic).len()), [2, 1]);

    // With no times of their own, and in one millisecond, they count in the order of arrival.
    [&deleted, &restored, &asked, &deleted].into_iter().for_each(|event| world.publish(event, None));
    world.drain();
    let stages = Vec::from_iter(world.new_decisions().iter().map(|decision| decision["stage"].clone()));
    assert_eq!(stages, ["deleted", "question", "deleted"]);
}

#[test]
fn no_restoration_blocks_a_later_deletion_or_brings_back_a_deleted_answer() {
    let [deleted, restored] = ["deleted", "restored"].map(|kind| event(kind, "q", json!({})));
    let answer = dated(event("answer", "q", json!({"answer_id": 1, "body": "secret"})), "2024-01-01");
    for restored in [dated(restored.clone(), "2099-01-01"), dated(restored, "2026-01-01")] {
        let mut world = World::new("", 1, 0);
        let first = [question("q", OPINION), answer.clone(), event("deleted", "q", json!({"answer_id": 1}))];
        let again = [dated(deleted.clone(), "2024-01-02"), restored.clone(), question("q", OPINION), answer.clone()];
        first.into_iter().chain(again).for_each(|event| drop(world.send(event)));
        world.wait(Duration::from_secs(10));
        assert!(holds(&world, "espresso") && !holds(&world, "secret"));
        assert_eq!(world.send(dated(deleted.clone(), "2023-01-01")).unwrap()["stage"], "deleted");
        assert_eq!([restored, question("q", OPINION)].map(|repeat| world.send(repeat)), [None, None]);
        world.wait(366 * DAY);
        assert_eq!(world.live_state(), []);
    }
}

#[test]
fn a_restoration_may_overtake_its_deletion() {
    let mut world = World::new("", 1, 0);
    world.send(question("q", OPINION));
    for (kind, time) in [("restored", "2026-06-02"), ("deleted", "2026-06-01")] {
        assert_eq!(world.send(dated(event(kind, "q", json!({})), time)), None);
    }
}

/// No time, or one from a clock that is right, or wrong by seconds, days or decades either way.
fn with_any_clock(event: Value, world: &World, rng: &mut Rng) -> Value {
    let (now, off) = (world.broker.borrow().now, Duration::from_millis(rng.u64(..10_u64.pow(rng.clone().u32(1..13)))));
    match rng.u8(..3) {
        0 => event,
        1 => dated(event, now + off),
        _ => dated(event, now - off),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(13), failure_persistence: None, ..ProptestConfig::default() })]

    /// An answer's body that arrives after its deletion may be a recovery, so each deletion is last for its answer.
    #[test]
    fn in_any_order_and_with_any_clocks_deleted_text_goes_and_only_a_deletion_takes_a_thread(seed: u64) {
        let (mut world, mut rng) = (World::new("", 1, seed), Rng::with_seed(seed));
        let (threads, answers) = (0..6, 0..3);
        let (mut events, mut gone) = (Vec::new(), Vec::new());
        for id in threads.clone().map(|thread| format!("t{thread}")) {
            for edit in 0..3 {
                events.push(event("question", &id, json!({"title": format!("asked-{id}-{edit}?"), "metadata": {"m": format!("asked-{id}")}})));
                for answer in answers.clone() {
                    let text = format!("answered-{id}-{answer}-{edit}");
                    events.push(event("answer", &id, json!({"answer_id": answer, "body": text, "sources": [text], "likes": edit})));
                    events.extend((edit == 0 && rng.bool()).then(|| event("deleted", &id, json!({"answer_id": answer}))));
                }
            }
            events.extend(["resolved", "reopened"].map(|kind| event(kind, &id, json!({}))));
            events.push(event("label", &id, json!({"orientation": "subjective"})));
            events.extend((rng.u8(..3) == 0).then(|| event("deleted", &id, json!({}))));
        }
        rng.shuffle(&mut events);
        for event in events {
            let id = event["question_id"].as_str().unwrap();
            let text = event["answer_id"].as_u64().map_or(format!("-{id}"), |answer| format!("-{id}-{answer}-"));
            let is_recovery = event["type"] == "answer" && gone.contains(&text);
            gone.extend((event["type"] == "deleted").then_some(text));
            if !is_recovery {
                world.turn_clock(Duration::from_millis(rng.u64(..2)));
                world.publish(&with_any_clock(event, &world, &mut rng), None);
            }
            if rng.u8(..8) == 0 {
                world.step(0);
            }
        }
        world.drain();
        world.wait(DAY);
        for id in threads.map(|thread| format!("-t{thread}")) {
            let is_deleted = gone.contains(&id);
            prop_assert_eq!(holds(&world, &format!("asked{id}")), !is_deleted, "{}", id);
            for text in answers.clone().map(|answer| format!("{id}-{answer}-")) {
                prop_assert_eq!(holds(&world, &format!("answered{text}")), !is_deleted && !gone.contains(&text), "{}", text);
            }
        }
    }
}
