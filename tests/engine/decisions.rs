//! What each event does to a decision.

use askroute::model::Model;
use askroute::runtime::{ModelReplica, Topic};
use serde_json::{Value, json};

use crate::traffic::{FACT, OPINION, event, question};
use crate::world::{DAY, World};

fn world(settings: &str) -> World {
    World::new(settings, 1, 0)
}

fn answer(id: u32, mut fields: Value) -> Value {
    fields["answer_id"] = id.into();
    event("answer", "q", fields)
}

fn label(orientation: &str) -> Value {
    event("label", "q", json!({"orientation": orientation}))
}

fn p(decision: &Value) -> f64 {
    decision["p_subjective"].as_f64().unwrap()
}

#[test]
fn revision_1_waits_for_text_and_counts_the_answers_that_came_first() {
    let mut world = world("");
    assert_eq!(world.send(answer(1, json!({"body": "I love mine."}))), None);
    assert_eq!(world.send(event("question", "q", json!({"tags": ["coffee"]}))), None);
    let first = world.send(question("q", OPINION)).unwrap();
    assert_eq!([&first["revision"], &first["stage"], &first["route"]], [&json!(1), &json!("answers"), &json!("users")]);
    assert_eq!(world.json(Topic::Users)[0]["tags"], json!(["coffee"]));
}

#[test]
fn an_absent_field_is_kept_an_empty_one_is_cleared_and_an_older_one_loses() {
    let mut world = world("");
    world.send(event("question", "q", json!({"title": OPINION, "category": "Home", "tags": ["a"], "body": "new"})));
    world.send(event("question", "q", json!({"title": null, "category": "", "tags": []})));
    world.send(event("question", "q", json!({"body": "old", "occurred_at": "2026-12-31T00:00:00Z"})));
    world.send(label("objective"));
    let work = &world.json(Topic::FactualQa)[0];
    assert_eq!(json!([work["title"], work["body"], work["category"], work["tags"]]), json!([OPINION, "new", "", []]));
}

#[test]
fn signals_follow_likes_up_and_down_and_answers_in_and_out() {
    let mut world = world("routing.step = 0.0");
    world.send(question("q", FACT));
    world.send(answer(1, json!({"body": "373", "likes": 1})));
    let mut signals = |event| world.send(event).unwrap()["signals"].clone();
    let sourced = json!({"body": "See [this](https://a.example).", "body_format": "markdown", "likes": 9});
    assert_eq!(signals(answer(2, sourced)), json!({"like": "objective", "vote": "objective", "source": "objective"}));
    assert_eq!(signals(answer(2, json!({"likes": -4}))), json!({"like": "objective"}));
    assert_eq!(
        signals(event("deleted", "q", json!({"answer_id": 1}))),
        json!({"like": "subjective", "source": "objective"})
    );
    assert_eq!(world.send(answer(1, json!({"likes": 50}))), None, "a late like does not bring an answer back");
}

#[test]
fn an_automated_answer_is_no_evidence() {
    let mut world = world("routing.step = 0.0");
    world.send(question("q", OPINION));
    let bot = json!({"body": "It is 373 K.", "sources": ["https://a.example"], "likes": 9, "automated": true});
    assert_eq!(world.send(answer(1, bot)), None);
}

#[test]
fn an_open_route_changes_only_past_the_margin_and_a_settled_one_at_the_threshold() {
    let assess = |p: f64| event("assessment", "q", json!({"p_subjective": p, "source": "test"}));
    let mut probe = world("");
    probe.send(question("q", OPINION));
    let [near, far] = [0.3, 0.02].map(|opinion| p(&probe.send(assess(opinion)).unwrap()));

    let mut world = world(&format!("routing.threshold = {}\nrouting.margin = {}", near + 0.01, (near - far) / 2.0));
    world.send(question("q", OPINION));
    assert_eq!(world.send(assess(0.3)).unwrap()["route"], "users");
    assert_eq!(world.send(event("resolved", "q", json!({}))).unwrap()["route"], "factual_qa");
    assert!(world.json(Topic::FactualQa).is_empty(), "nobody is paged for a resolved thread");
    world.send(event("reopened", "q", json!({})));
    assert_eq!(world.json(Topic::FactualQa).len(), 1);
    assert_eq!(world.send(assess(0.999)).unwrap()["route"], "users");
    assert_eq!(world.send(assess(0.02)).unwrap()["route"], "factual_qa");
    assert_eq!([world.json(Topic::Users).len(), world.json(Topic::FactualQa).len()], [2, 2]);
}

#[test]
fn a_label_decides_the_route_and_teaches_until_it_is_withdrawn() {
    let mut world = world("");
    let first = world.send(question("q", OPINION)).unwrap();
    let labelled = world.send(label("objective")).unwrap();
    assert_eq!(
        json!([labelled["stage"], labelled["route"], labelled["previous_route"]]),
        json!(["labelled", "factual_qa", "users"])
    );
    assert_eq!(world.live_lessons(), ["q"]);
    let withdrawn = world.send(label("none")).unwrap();
    assert_eq!((p(&withdrawn), &withdrawn["stage"]), (p(&first), &first["stage"]));
    assert!(world.live_lessons().is_empty());
}

#[test]
fn a_thread_has_one_lesson_which_follows_its_changes() {
    let mut world = world("");
    world.send(question("q", OPINION));
    world.send(answer(1, json!({"body": "Mine.", "likes": 5})));
    let mut lessons = |event| {
        world.send(event);
        (world.records(Topic::Lessons).len(), world.live_lessons().len())
    };
    assert_eq!(lessons(event("resolved", "q", json!({}))), (1, 1));
    assert_eq!(lessons(answer(1, json!({"likes": 6}))), (1, 1), "no signal changed");
    assert_eq!(lessons(answer(1, json!({"likes": 1}))), (2, 1));
    assert_eq!(lessons(question("q", FACT)), (3, 1));
    assert_eq!(lessons(event("reopened", "q", json!({}))), (4, 0));
    assert_eq!(lessons(event("resolved", "q", json!({}))), (5, 1));
    assert_eq!(lessons(event("deleted", "q", json!({}))), (6, 0));
}

#[test]
fn only_an_uncertain_fresh_question_is_offered_for_review() {
    for (band, age, offers) in [(1.0, 6, 1), (0.0, 6, 0), (1.0, 8, 0)] {
        let mut world = world(&format!("routing.uncertain_band = {band:?}"));
        let created_at = world.broker.borrow().now - age * DAY;
        world.send(event("question", "q", json!({"title": OPINION, "created_at": created_at})));
        world.send(answer(1, json!({"body": "Mine."})));
        assert_eq!(world.json(Topic::Review).len(), offers);
        assert_eq!(world.json(Topic::Users).len(), usize::from(age < 7));
    }
}

#[test]
fn a_replaced_model_scores_the_whole_thread_again() {
    let mut world = world("");
    world.send(question("q", OPINION));
    world.send(answer(1, json!({"body": "I love mine."})));
    let blank = ModelReplica::new(Model::default(), &world.shared.settings).unwrap();
    world.shared.replica.get().unwrap().write().adopt(5, blank);
    let decision = world.send(answer(1, json!({"likes": 1}))).unwrap();
    assert_eq!([&decision["views"]["question"], &decision["views"]["answers"]], [0.5, 0.5]);
}

#[test]
fn a_like_on_a_huge_thread_rewrites_one_small_record() {
    let mut world = world("threads.max_answers = 10000");
    world.send(question("q", OPINION));
    (0..10_001).for_each(|id| world.publish(&answer(id, json!({"body": "I love mine.", "likes": 1})), None));
    world.drain();
    let reason =
        &world.records(Topic::DeadLetters)[0].headers.iter().find(|header| header.0 == "reason").unwrap().1.clone();
    assert!(reason.starts_with(b"too_many_answers"));
    assert!(world.live_state().iter().all(|record| record.value.as_ref().unwrap().len() < 200));

    world.new_decisions();
    world.send(answer(7, json!({"likes": 2})));
    let written = |world: &World| world.broker.borrow().changelogs.iter().map(Vec::len).sum::<usize>();
    let before = written(&world);
    (3..500).for_each(|likes| world.publish(&answer(7, json!({"likes": likes})), None));
    world.drain();
    assert_eq!(written(&world), before + 1);
}

#[test]
fn edits_cannot_add_up_to_a_record_that_kafka_would_refuse() {
    let (mut world, long) = (world(""), "word ".repeat(80_000));
    world.send(event("question", "q", json!({"title": long})));
    world.send(event("question", "q", json!({"body": long})));
    assert_eq!(world.records(Topic::DeadLetters).len(), 1);
    assert!(world.live_state().iter().all(|record| record.value.as_ref().unwrap().len() < 600_000));
}

#[test]
fn small_edits_of_a_large_post_do_not_swell_one_transaction() {
    let mut world = world("");
    world.send(event("question", "q", json!({"title": OPINION, "body": "word ".repeat(80_000)})));
    let edit = |n: u64| event("question", "q", json!({"tags": [n.to_string()], "occurred_at": 1_798_761_000 + n}));
    (0..60).for_each(|n| world.publish(&edit(n), None));
    let written = |world: &World| world.broker.borrow().changelogs.iter().map(Vec::len).sum::<usize>();
    let before = written(&world);
    world.step(0);
    assert!(written(&world) - before < 30);

    world.workers[0] = None;
    world.drain();
    world.send(label("objective"));
    assert_eq!(world.json(Topic::FactualQa)[0]["tags"], json!(["59"]), "the rest of the poll was not skipped");
}

#[test]
fn a_route_that_changed_while_resolved_gets_its_work_on_reopening() {
    let mut world = world("");
    for event in [question("q", FACT), event("resolved", "q", json!({})), label("subjective")] {
        world.send(event);
    }
    assert!(world.json(Topic::Users).is_empty());
    world.send(event("reopened", "q", json!({})));
    assert_eq!(world.json(Topic::Users).len(), 1);
}

#[test]
fn new_wording_is_reviewed_again_but_new_tags_and_blanked_text_are_not() {
    let mut world = world("routing.uncertain_band = 1.0\nrouting.step = 1.0");
    let mut reviews = |fields| {
        world.send(event("question", "q", fields));
        world.json(Topic::Review).len()
    };
    assert_eq!(reviews(json!({"title": OPINION, "created_at": ""})), 1);
    assert_eq!(reviews(json!({"tags": ["coffee"]})), 1);
    assert_eq!(reviews(json!({"body": "I like mine."})), 2);
    assert_eq!(reviews(json!({"title": "", "body": ""})), 2);
}

#[test]
fn a_lesson_does_not_keep_the_order_of_the_words() {
    assert_eq!(askroute::model::learning::Bag::new(vec![3, 1, 2]).buckets(), [1, 2, 3]);
}
