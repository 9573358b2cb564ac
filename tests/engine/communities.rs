//! What is a community's own: its threshold, its rules, and what it teaches the second tier.

use askroute::contract::Embedding;
use askroute::intake::{Decoded, decode};
use askroute::model::{Model, Opinion};
use askroute::runtime::{LessonRecord, Replay, Topic};
use askroute::settings::Settings;
use serde_json::{Value, json};

use crate::traffic::{FACT, OPINION, event, question};
use crate::world::World;

fn within(community: &str, mut event: Value) -> Value {
    event["community"] = community.into();
    event
}

/// An assessment whose embedding has these bytes, so that they can be searched for.
fn assessment(id: &str, bytes: &str) -> Value {
    let values = Vec::from_iter(bytes.bytes().chain([127]).map(f32::from));
    event(
        "assessment",
        id,
        json!({"p_subjective": 0.6, "source": "test", "embedding": Embedding::new(1, &values).unwrap()}),
    )
}

#[test]
fn a_community_has_its_own_threshold_and_rules_beside_the_shared_ones() {
    let settings = "routing.to_users.phrases = ['refund']
        [[routing.communities]]
        name = 'Eager.example'
        threshold = 0.0
        [[routing.communities]]
        name = 'shop'
        to_factual_qa = { phrases = ['espresso'] }";
    let mut world = World::new(settings, 1, 0);
    for (id, (community, title, route, reason)) in (0..).zip([
        ("Eager.example", FACT, "users", "model"),
        ("shop", FACT, "factual_qa", "model"),
        ("shop", OPINION, "factual_qa", "rule"),
        ("shop", "Can I have a refund for my espresso?", "users", "rule"),
        ("other", OPINION, "users", "model"),
    ]) {
        let decision = world.send(within(community, question(&format!("q{id}"), title))).unwrap();
        assert_eq!([&decision["route"], &decision["reason"]], [route, reason], "{community}: {title}");
    }
}

#[test]
fn a_label_asks_for_the_review_that_a_sure_question_never_had_and_its_lesson_gets_the_embedding() {
    let mut world = World::new("routing.uncertain_band = 0.0\nrouting.wait = '60s'", 1, 0);
    world.send(question("q", FACT));
    assert!(world.records(Topic::ReviewHistory).is_empty());
    world.send(event("label", "q", json!({"orientation": "subjective"})));
    assert_eq!([Topic::ReviewHistory, Topic::Review].map(|topic| world.records(topic).len()), [1, 0]);
    assert_eq!(world.send(assessment("q", "vector")), None);
    let last = LessonRecord::from_bytes(&world.records(Topic::Lessons).pop().unwrap().value.unwrap()).unwrap();
    assert!(matches!(last, LessonRecord::Lesson(update) if update.lesson().unwrap().embedding.is_some()));
}

#[test]
fn an_embedding_goes_with_the_wording_or_the_thread_that_it_was_made_from() {
    for erasure in [question("q", OPINION), event("deleted", "q", json!({}))] {
        let mut world = World::new("", 1, 0);
        let holds = |world: &mut World| {
            world.wait(std::time::Duration::from_secs(10));
            let has = |value: &[u8]| memchr::memmem::find(value, b"embedded").is_some();
            [
                world.live_state().iter().any(|record| has(record.value.as_ref().unwrap())),
                world.state_folder_holds("embedded"),
            ]
        };
        world.send(question("q", FACT));
        world.send(assessment("q", "embedded"));
        assert_eq!(holds(&mut world), [true; 2]);
        world.send(erasure);
        assert_eq!(holds(&mut world), [false; 2]);
    }
}

#[test]
fn chatter_shows_in_the_signals_and_moves_no_probability() {
    let mut world = World::new("routing.step = 0.0", 1, 0);
    let first = world.send(question("q", FACT)).unwrap();
    for (id, body) in
        ["+1", "Same question here!", "Thanks, I'd love to know too", "Following", "lol"].iter().enumerate()
    {
        world.send(event("answer", "q", json!({"answer_id": id, "body": body})));
    }
    let last = world.send(event("resolved", "q", json!({}))).unwrap();
    assert_eq!(
        (&last["p_subjective"], &last["signals"]["answer_number"]),
        (&first["p_subjective"], &json!("subjective"))
    );
}

#[test]
fn a_communitys_labels_turn_its_second_opinions_and_a_model_file_keeps_that() {
    // This encoder leans subjective on everything, and its embedding shows whether a question is about tea.
    let assess = |work: &askroute::contract::Work| {
        let embedding = Embedding::new(1, &[f32::from(work.title.contains("tea")), 1.0]).ok();
        Ok(Some(Opinion { p_subjective: 0.8, p_no_question: None, embedding }))
    };
    let settings = Settings::from_toml("routing.uncertain_band = 1.0").unwrap();
    let send = |replay: &mut Replay, event: Value| {
        let Ok(Decoded::Event(event)) = decode(event.to_string().as_bytes()) else { panic!("{event} is no event") };
        replay.apply(event).unwrap();
        replay.decisions().last().map(|decision| decision.route.to_string())
    };
    let mut replay = Replay::new(Model::load(None).unwrap(), &settings).unwrap().with_review(Box::new(assess));
    for number in 0..40 {
        let (id, (drink, orientation)) =
            (format!("q{number}"), [("tea", "objective"), ("wine", "subjective")][number % 2]);
        send(&mut replay, within("a", question(&id, &format!("Is {drink} number {number} any good?"))));
        send(&mut replay, within("a", event("label", &id, json!({"orientation": orientation, "origin": "audit"}))));
    }
    let saved = Model::from_bytes(&replay.model().to_bytes().unwrap()).unwrap();
    let mut replay = Replay::new(saved, &settings).unwrap().with_review(Box::new(assess));
    let mut route = |community, id, title| send(&mut replay, within(community, question(id, title))).unwrap();
    let routes = [
        route("a", "1", "Is this steak any good?"),
        route("a", "2", "Is this ham any good?"),
        route("b", "1", "Is this steak any good?"),
    ];
    assert_eq!(routes, ["factual_qa", "users", "users"], "only the embedding takes a steak for tea");
}
