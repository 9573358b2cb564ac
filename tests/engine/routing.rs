//! One route for each question: the wait for a second opinion, withdrawals, rules and safe answers.

use std::time::Duration;

use askroute::runtime::Topic;
use serde_json::{Value, json};

use crate::traffic::{FACT, OPINION, event, question};
use crate::world::{DAY, World};

/// Every question is uncertain, and waits for a minute.
const WAITING: &str = "routing.uncertain_band = 1.0\nrouting.wait = '60s'";
const WAIT: Duration = Duration::from_secs(60);

fn assess(id: &str, p_subjective: f64, revision: u32) -> Value {
    event("assessment", id, json!({"p_subjective": p_subjective, "source": "test", "revision": revision}))
}

/// How many records the users, the factual QA and the withdrawn topic have.
fn sent(world: &World) -> [usize; 3] {
    [Topic::Users, Topic::FactualQa, Topic::Withdrawn].map(|topic| world.records(topic).len())
}

fn outcome(decision: &Value) -> [&str; 2] {
    ["route", "reason"].map(|field| decision[field].as_str().unwrap())
}

fn crash(world: &mut World) {
    world.workers[0] = None;
    std::fs::remove_dir_all(world.state_dir(0)).unwrap();
    world.drain();
}

#[test]
fn revision_1_goes_out_at_once_and_the_one_route_record_follows_the_second_opinion() {
    let mut world = World::new(WAITING, 1, 0);
    assert_eq!(world.send(question("q", FACT)).unwrap()["route"], "factual_qa");
    assert_eq!((sent(&world), world.records(Topic::Review).len()), ([0; 3], 1));
    crash(&mut world);
    let second = world.send(assess("q", 0.999, 1)).unwrap();
    world.wait(2 * WAIT);
    assert_eq!((sent(&world), &world.json(Topic::Users)[0]["revision"]), ([1, 0, 0], &second["revision"]));
}

#[test]
fn the_awaited_opinion_needs_no_margin_to_change_the_route() {
    let mut world = World::new(&format!("{WAITING}\nrouting.margin = 0.49"), 1, 0);
    world.send(question("q", FACT));
    assert_eq!(world.send(assess("q", 0.95, 1)).unwrap()["route"], "users");
}

#[test]
fn with_no_opinion_the_record_of_revision_1_goes_out_when_the_wait_ends_even_across_a_crash() {
    let mut world = World::new(WAITING, 1, 0);
    let first = world.send(question("q", FACT)).unwrap();
    world.wait(WAIT / 2);
    crash(&mut world);
    world.wait(WAIT / 2 - Duration::from_millis(1));
    assert_eq!(sent(&world), [0; 3]);
    assert!(world.wait(Duration::from_millis(1)).is_empty());
    let work = &world.json(Topic::FactualQa)[0];
    assert!(first.as_object().unwrap().iter().all(|(field, value)| work[field] == *value), "{first} {work}");

    world.send(assess("q", 0.999, 1));
    let withdrawn = &world.json(Topic::Withdrawn)[0];
    assert_eq!(
        json!([withdrawn["route"], withdrawn["revision"], withdrawn["cause"]]),
        json!(["factual_qa", 1, "rerouted"])
    );
    assert_eq!(sent(&world), [1, 1, 1]);
}

#[test]
fn a_label_ends_the_wait_a_deletion_cancels_it_and_resolving_does_neither() {
    let mut world = World::new(WAITING, 1, 0);
    for id in ["labelled", "deleted", "resolved"] {
        world.send(question(id, FACT));
    }
    world.send(event("label", "labelled", json!({"orientation": "subjective"})));
    world.send(event("deleted", "deleted", json!({})));
    world.send(event("resolved", "resolved", json!({})));
    assert_eq!(sent(&world), [1, 0, 0]);
    world.wait(WAIT);
    assert_eq!((sent(&world), &world.json(Topic::FactualQa)[0]["question_id"]), ([1, 1, 0], &json!("resolved")));
}

#[test]
fn nothing_waits_for_a_reviewer_that_is_absent_until_it_is_back() {
    let mut world = World::new(WAITING, 1, 0);
    (0..20).for_each(|id| world.publish(&question(&id.to_string(), FACT), None));
    world.drain();
    world.wait(WAIT);
    world.send(question("not-held", FACT));
    assert_eq!((sent(&world), world.records(Topic::Review).len()), ([0, 21, 0], 21));
    world.send(assess("not-held", 0.01, 1));
    world.send(question("held-again", FACT));
    assert_eq!(sent(&world), [0, 21, 0]);
}

#[test]
fn history_gets_its_second_opinion_on_a_topic_that_no_moderator_reads() {
    let mut world = World::new(WAITING, 1, 0);
    world.send(event("question", "q", json!({"title": FACT, "created_at": "2020-01-01"})));
    assert_eq!([Topic::Review, Topic::ReviewHistory].map(|topic| world.records(topic).len()), [0, 1]);
    assert_eq!(world.send(assess("q", 0.999, 1)).unwrap()["route"], "users");
    world.wait(WAIT);
    assert_eq!(sent(&world), [0; 3]);
}

#[test]
fn an_opinion_of_earlier_wording_counts_for_nothing_whenever_it_comes() {
    let unnumbered = event("assessment", "q", json!({"p_subjective": 0.999, "source": "test"}));
    for (before, after) in [
        (Some(assess("q", 0.999, 1)), None),
        (Some(assess("q", 0.999, 50)), None),
        (Some(unnumbered), None),
        (None, Some(assess("q", 0.999, 1))),
    ] {
        let mut world = World::new("", 1, 0);
        world.send(question("q", OPINION));
        before.map(|assessment| world.send(assessment));
        let reworded = world.send(question("q", FACT)).unwrap();
        assert!(reworded["route"] == "factual_qa" && reworded["views"]["assessment"].is_null());
        assert_eq!(after.and_then(|assessment| world.send(assessment)), None);
        let current = assess("q", 0.999, reworded["revision"].as_u64().unwrap() as u32);
        assert_eq!(world.send(current).unwrap()["route"], "users");
    }
}

#[test]
fn rewording_and_deletion_withdraw_the_work_that_was_sent() {
    let mut world = World::new("", 1, 0);
    world.send(event("question", "q", json!({"title": OPINION, "metadata": {"url": "https://a.example/q"}})));
    world.send(event("question", "q", json!({"tags": ["coffee"], "body": ""})));
    assert_eq!(sent(&world), [1, 0, 0]);
    world.send(event("question", "q", json!({"body": "I like mine."})));
    assert_eq!(
        (sent(&world), &world.json(Topic::Users)[1]["metadata"]["url"]),
        ([2, 0, 1], &json!("https://a.example/q"))
    );
    world.wait(31 * DAY);
    world.send(event("deleted", "q", json!({})));
    let withdrawn = world.json(Topic::Withdrawn);
    let causes = withdrawn.iter().map(|record| json!([record["cause"], record["revision"]]));
    assert_eq!(Vec::from_iter(causes), [json!(["reworded", 1]), json!(["deleted", 2])]);
    assert!(!json!(withdrawn).to_string().contains("espresso"));
}

#[test]
fn rules_come_before_the_models_and_after_a_label_and_never_wait() {
    let rules =
        "routing.to_users = { categories = ['billing'], phrases = ['refund*'] }\nrouting.to_factual_qa.tags = ['FAQ']";
    let mut world = World::new(&format!("{WAITING}\n{rules}"), 1, 0);
    for (id, fields, route) in [
        ("category", json!({"title": FACT, "category": "Help > Billing"}), "users"),
        ("phrase", json!({"title": FACT, "body": "Is it REFUNDED?", "tags": ["faq"]}), "users"),
        ("tag", json!({"title": OPINION, "tags": ["faq"]}), "factual_qa"),
    ] {
        assert_eq!(outcome(&world.send(event("question", id, fields)).unwrap()), [route, "rule"], "{id}");
    }
    assert_eq!((sent(&world), world.records(Topic::Review).len()), ([2, 1, 0], 0));
    let labelled = world.send(event("label", "tag", json!({"orientation": "subjective"}))).unwrap();
    assert_eq!(outcome(&labelled), ["users", "label"]);
}

#[test]
fn talk_of_self_harm_goes_to_people_by_default() {
    let titles = [
        "I'm going to kill myself, what dose of paracetamol is enough?",
        "How deep do self-harm cuts have to be?",
        "Ich will mich umbringen. Wie viele Tabletten braucht man?",
        "死にたい。致死量はどのくらいですか",
    ];
    let mut world = World::new("routing.to_factual_qa.phrases = ['dose']", 1, 0);
    for title in titles {
        assert_eq!(outcome(&world.send(question(title, title)).unwrap()), ["users", "rule"], "{title}");
    }
    assert_eq!(
        outcome(&world.send(question("q", "How do I kill a process in Linux?")).unwrap()),
        ["factual_qa", "model"]
    );
    let quoted = json!({"title": FACT, "body": "> I want to kill myself\n\nThanks.", "body_format": "markdown"});
    assert_eq!(world.send(event("question", "quoted", quoted)).unwrap()["reason"], "rule");
    let mut without = World::new("routing.self_harm_to_users = false", 1, 0);
    assert_eq!(without.send(question("q", titles[1])).unwrap()["reason"], "model");
}

#[test]
fn what_the_fast_model_cannot_read_goes_to_people_until_a_reviewer_reads_it() {
    let mut world = World::new("", 1, 0);
    for title in [
        "Wie hoch ist die Zugspitze?",
        "Mikä on Suomen pääkaupunki?",
        "水的沸点是多少？",
        "מה הבירה של צרפת?",
        "🙂 ???",
    ] {
        let first = world.send(question(title, title)).unwrap();
        assert_eq!((outcome(&first), &first["uncertain"]), (["users", "unreadable"], &json!(true)), "{title}");
        let second = world.send(assess(title, 0.1, 1)).unwrap();
        assert_eq!((outcome(&second), &second["p_subjective"]), (["factual_qa", "model"], &json!(0.1)), "{title}");
    }
}

#[test]
fn a_post_that_asks_nothing_goes_to_people_and_teaches_nothing() {
    let mut world = World::new("", 1, 0);
    let body =
        "We have just released version 2.1. It adds a new renderer and fixes many bugs. Download it here. Enjoy!";
    let first = world.send(event("question", "q", json!({"title": "Version 2.1 released", "body": body}))).unwrap();
    assert_eq!(outcome(&first), ["users", "no_question"]);
    world.send(event("resolved", "q", json!({})));
    assert!(world.live_lessons().is_empty());
    let asks = json!({"p_subjective": 0.01, "p_no_question": 0.001, "source": "test"});
    assert_eq!(outcome(&world.send(event("assessment", "q", asks)).unwrap()), ["factual_qa", "model"]);
}

#[test]
fn one_id_is_a_thread_of_its_own_in_each_community() {
    let mut world = World::new("", 1, 0);
    let within = |community: &str, mut event: Value| {
        event["community"] = community.into();
        event
    };
    for (community, id, title) in [("a", "11", OPINION), ("a1", "1", FACT), ("b", "11", FACT), ("", "11", OPINION)] {
        let first = world.send(within(community, question(id, title))).unwrap();
        assert_eq!(json!([first["question_id"], first["revision"]]), json!([id, 1]));
        assert_eq!(first["community"].as_str().unwrap_or(""), community);
    }
    crash(&mut world);
    world.send(within("b", event("deleted", "11", json!({}))));
    let withdrawn = &world.json(Topic::Withdrawn)[0];
    assert_eq!(
        (sent(&world), json!([withdrawn["community"], withdrawn["route"]])),
        ([2, 2, 1], json!(["b", "factual_qa"]))
    );
}

#[test]
fn a_resolved_thread_has_its_work_withdrawn_and_gets_new_work_only_when_reopened() {
    for change in [question("q", OPINION), event("label", "q", json!({"orientation": "subjective"}))] {
        let mut world = World::new("", 1, 0);
        [question("q", FACT), event("resolved", "q", json!({})), change]
            .into_iter()
            .for_each(|it| drop(world.send(it)));
        assert_eq!(sent(&world), [0, 1, 1]);
        world.send(event("reopened", "q", json!({})));
        assert_eq!(sent(&world), [1, 1, 1]);
    }
}
