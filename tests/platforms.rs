//! Discourse and GitHub: the events of their webhooks and exports, and what the engine makes of those.

#![allow(clippy::unwrap_used)]

mod command;

use askroute::contract::Time;
use askroute::intake::{Delivery, Platform, is_signed};
use askroute::settings::Settings;
use command::askroute;
use serde_json::{Value, json};

const ASKED: &str = "2024-05-01T10:00:00Z";
const EDITED: &str = "2024-05-01T11:00:00Z";
const DELETED: &str = "2024-05-01T12:00:00Z";
const ARRIVED: &str = "2024-05-01T13:00:00Z";
const NO_FILES: &[(&str, &str)] = &[];

fn with(mut object: Value, changes: Value) -> Value {
    object.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    object
}

fn post(number: u64, changes: Value) -> Value {
    let post = json!({"id": 100 + number, "topic_id": 7, "post_number": number, "post_type": 1, "user_id": 12,
        "username": "kiln", "cooked": "<p>Which glaze do you like?</p>", "created_at": ASKED, "updated_at": ASKED,
        "deleted_at": null, "reply_to_post_number": null, "topic_title": "Glazes & slips", "topic_slug": "glazes-slips",
        "topic_archetype": "regular", "category_id": 5, "category_slug": "pottery", "score": 31.5});
    with(post, changes)
}

fn topic(changes: Value) -> Value {
    let topic = json!({"id": 7, "title": "Glazes & slips", "fancy_title": "Glazes &amp; slips", "slug": "glazes-slips",
        "archetype": "regular", "category_id": 5, "created_at": ASKED, "tags": ["glaze", {"id": 2, "name": "slip"}]});
    with(topic, changes)
}

fn discussion(action: &str, changes: Value) -> Value {
    let payload = json!({"action": action, "repository": {"full_name": "clay/wheel", "private": false},
        "discussion": {"id": 40, "number": 1, "title": "Which wheel?", "body": null, "category": {"name": "Q&A"},
            "html_url": "https://code.example/clay/wheel/discussions/1", "created_at": ASKED, "updated_at": EDITED}});
    with(payload, changes)
}

fn comment(changes: Value) -> Value {
    let comment = json!({"id": 41, "parent_id": null, "body": "A kick wheel.", "updated_at": EDITED,
        "user": {"login": "kiln", "type": "User"}, "reactions": {"+1": 3, "total_count": 5}});
    with(comment, changes)
}

fn deliver(platform: Platform, settings: &str, event: &str, body: &str) -> anyhow::Result<Vec<Value>> {
    let (arrival, is_public) = (|| Ok(ARRIVED.parse::<Time>()?), |category| Ok(category == 5));
    let (site, body) = (Some("https://forum.example"), body.as_bytes());
    let delivery = Delivery { event, site, body, arrival: &arrival, is_public: &is_public };
    let events = platform.events(&delivery, &Settings::from_toml(settings)?.webhooks)?;
    Ok(events.iter().map(|event| serde_json::to_value(event).unwrap()).collect())
}

fn discourse(event: &str, payload: Value) -> Vec<Value> {
    deliver(Platform::Discourse, "", event, &payload.to_string()).unwrap()
}

fn github(payload: Value) -> Vec<Value> {
    deliver(Platform::Github, "", "discussion", &payload.to_string()).unwrap()
}

/// Each event as its type, question, answer and likes.
fn story(events: &[Value]) -> String {
    let words = |event: &Value| {
        let fields = ["type", "question_id", "answer_id", "best_answer_id", "likes", "automated"];
        Vec::from_iter(fields.iter().filter_map(|field| event.get(field)).map(Value::to_string)).join(" ")
    };
    Vec::from_iter(events.iter().map(words)).join(", ").replace('"', "")
}

/// The stage of each decision that these events lead to.
fn stages(events: &[Vec<Value>]) -> Vec<Value> {
    let lines: String = events.iter().flatten().map(|event| format!("{event}\n")).collect();
    let decisions = askroute(&["process", "events.jsonl"], &[("events.jsonl", lines)]).lines(0);
    decisions.iter().map(|decision| decision["stage"].clone()).collect()
}

#[test]
fn a_signature_is_the_whole_hmac_of_the_body() {
    // The second test case of RFC 4231.
    let signature = "sha256=5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843";
    let secret = Settings::from_toml("webhooks.github.secret = 'Jefe'").unwrap().webhooks.github.secret;
    assert!(is_signed(b"what do ya want for nothing?", signature, &secret));
    assert!(!is_signed(b"what do ya want for nothing!", signature, &secret));
    for wrong in ["", "sha256=", "sha256=é", &signature[..signature.len() - 2], &signature["sha256=".len()..]] {
        assert!(!is_signed(b"what do ya want for nothing?", wrong, &secret), "{wrong}");
    }
}

#[test]
fn webhooks_do_not_start_without_a_secret() {
    let outcome = askroute(&["webhooks", "--listen", "127.0.0.1:0", "--set", "kafka.brokers="], NO_FILES);
    assert_eq!(outcome.code, Some(2));
    outcome.assert_says(&["webhooks.discourse.secret"]);
}

#[test]
fn a_new_topic_has_one_wording_in_either_order() {
    let (first, topic) = (json!({"post": post(1, json!({}))}), json!({"topic": topic(json!({}))}));
    let (first, topic) = (discourse("post_created", first), discourse("topic_created", topic));
    let expected = json!({"type": "question", "question_id": "7", "community": "forum.example",
        "title": "Glazes & slips", "body": "<p>Which glaze do you like?</p>", "body_format": "html", "poll": false,
        "category": "pottery", "created_at": ASKED, "occurred_at": ASKED,
        "metadata": {"url": "https://forum.example/t/glazes-slips/7", "category": "pottery", "category_id": 5}});
    assert_eq!(first, [expected]);
    let tags = json!({"type": "question", "question_id": "7", "community": "forum.example", "tags": ["glaze", "slip"],
        "occurred_at": ASKED});
    assert_eq!(topic, [tags]);
}

#[test]
fn each_post_webhook_gives_its_events() {
    for (event, number, changes, expected) in [
        ("post_created", 2, json!({}), "answer 7 102"),
        ("post_created", 2, json!({"user_id": -2}), "answer 7 102 true"),
        ("post_created", 3, json!({"reply_to_post_number": 2}), ""),
        ("post_created", 2, json!({"post_type": 3}), ""),
        ("post_created", 2, json!({"post_type": 4}), ""),
        ("post_created", 1, json!({"topic_archetype": "private_message"}), ""),
        ("post_created", 1, json!({"category_id": 6}), ""),
        ("post_edited", 1, json!({"category_id": 6}), "deleted 7"),
        ("post_edited", 1, json!({}), "restored 7, question 7"),
        ("post_edited", 2, json!({"user_deleted": true}), "deleted 7 102"),
        ("post_destroyed", 1, json!({"topic_archetype": "", "category_id": null}), "deleted 7"),
        ("post_destroyed", 2, json!({"topic_archetype": "private_message"}), ""),
        ("post_liked", 1, json!({"reaction_users_count": 4}), ""),
        ("post_liked", 2, json!({"reaction_users_count": 4}), "answer 7 102 4"),
        ("post_liked", 2, json!({}), ""),
        ("accepted_solution", 3, json!({"reply_to_post_number": 2}), "answer 7 103, resolved 7 103"),
        ("unaccepted_solution", 3, json!({}), "reopened 7"),
    ] {
        let post = post(number, changes);
        let payload = match event {
            "post_liked" => json!({"like": {"post": post}}),
            "accepted_solution" | "unaccepted_solution" => json!({"solved": post}),
            _ => json!({"post": post}),
        };
        assert_eq!(story(&discourse(event, payload.clone())), expected, "{event} {payload}");
    }
    assert_eq!(story(&discourse("ping", json!({"ping": "OK"}))), "");
}

#[test]
fn what_is_private_comes_in_only_when_listed() {
    let settings = "[webhooks.discourse]\ncategories = [3, 9]\nwhispers = true\nprivate_messages = true";
    let count = |changes| {
        deliver(Platform::Discourse, settings, "post_created", &json!({"post": post(2, changes)}).to_string())
            .unwrap()
            .len()
    };
    assert_eq!(count(json!({})), 0);
    assert_eq!(count(json!({"category_id": 3, "category_slug": "staff", "post_type": 4})), 1);
    assert_eq!(count(json!({"category_id": null, "topic_archetype": "private_message"})), 1);
    assert_eq!(
        Settings::from_toml("webhooks.discourse.categories = '3, 9'").unwrap().webhooks.discourse.categories,
        [3, 9]
    );
    assert!(Settings::from_toml("webhooks.discourse.categories = ['help']").is_err());

    let private = discussion("created", json!({"repository": {"full_name": "clay/Kiln", "private": true}})).to_string();
    let count = |settings| deliver(Platform::Github, settings, "discussion", &private).unwrap().len();
    assert_eq!((count(""), count("webhooks.github.private_repositories = ['clay/kiln']")), (0, 1));
}

#[test]
fn a_recovered_post_returns_though_it_keeps_its_old_time() {
    let send = |event, number, changes| discourse(event, json!({"post": post(number, changes)}));
    let (asked, answered) = (send("post_created", 1, json!({})), send("post_created", 2, json!({})));
    let deleted = send("post_destroyed", 1, json!({"deleted_at": DELETED}));
    let recovered = send("post_recovered", 1, json!({}));
    let events = [asked.clone(), deleted.clone(), asked.clone(), recovered, deleted];
    assert_eq!(stages(&events)[..3], ["question", "deleted", "question"]);
    assert!(!stages(&events)[3..].contains(&json!("deleted")));

    let deleted = send("post_destroyed", 2, json!({"deleted_at": DELETED}));
    let events = [asked, answered, deleted.clone(), send("post_recovered", 2, json!({})), deleted];
    assert_eq!(stages(&events)[..4], ["question", "answers", "question", "answers"]);
    assert!(!stages(&events)[4..].contains(&json!("question")));
}

#[test]
fn each_discussion_webhook_gives_its_events() {
    let expected = json!({"type": "question", "question_id": "40", "community": "clay/wheel", "title": "Which wheel?",
        "body": "", "body_format": "markdown", "category": "Q&A", "created_at": ASKED, "occurred_at": EDITED,
        "metadata": {"url": "https://code.example/clay/wheel/discussions/1", "category": "Q&A"}});
    assert_eq!(github(discussion("edited", json!({}))), [expected]);
    let moved = |private| {
        let new = with(discussion("", json!({}))["discussion"].take(), json!({"id": 50}));
        json!({"changes": {"new_discussion": new, "new_repository": {"full_name": "clay/kiln", "private": private}}})
    };
    for (action, changes, expected) in [
        ("created", json!({"comment": comment(json!({}))}), "answer 40 41 3"),
        ("edited", json!({"comment": comment(json!({"user": {"type": "Bot"}}))}), "answer 40 41 3 true"),
        ("created", json!({"comment": comment(json!({"parent_id": 39}))}), ""),
        ("deleted", json!({"comment": comment(json!({"user": null}))}), "deleted 40 41"),
        ("answered", json!({"answer": comment(json!({"parent_id": 39}))}), "answer 40 41 3, resolved 40 41"),
        ("unanswered", json!({}), "reopened 40"),
        ("closed", json!({}), "resolved 40"),
        ("pinned", json!({}), ""),
        ("deleted", json!({}), "deleted 40"),
        ("transferred", moved(false), "deleted 40, question 50"),
        ("transferred", moved(true), "deleted 40"),
    ] {
        assert_eq!(story(&github(discussion(action, changes))), expected, "{action}");
    }
    assert_eq!(github(discussion("transferred", moved(false)))[1]["community"], "clay/kiln");
}

#[test]
fn a_form_reads_as_its_json_and_a_wrong_field_is_named() {
    let payload = discussion("created", json!({}));
    let form = form_urlencoded::Serializer::new(String::new()).append_pair("payload", &payload.to_string()).finish();
    assert_eq!(deliver(Platform::Github, "", "discussion", &form).unwrap(), github(payload));
    let wrong = json!({"post": post(1, json!({"updated_at": "soon"}))}).to_string();
    let error = deliver(Platform::Discourse, "", "post_created", &wrong).unwrap_err();
    assert!(error.to_string().starts_with("post.updated_at"), "{error}");
}

fn served_topic(changes: Value) -> String {
    let posts = [
        post(1, json!({"polls": [{"name": "poll"}]})),
        post(2, json!({"actions_summary": [{"id": 2, "count": 4}, {"id": 3, "can_act": true}]})),
        post(3, json!({"reply_to_post_number": 2})),
        post(4, json!({"reply_to_post_number": 3, "accepted_answer": true, "actions_summary": []})),
        post(5, json!({"post_type": 4})),
        post(6, json!({"deleted_at": DELETED})),
    ];
    let stream =
        json!({"post_stream": {"posts": posts, "stream": [101, 102, 103, 104, 105, 106, 107]}, "draft_sequence": null});
    format!("{:#}", with(topic(stream), changes))
}

const SERVED_STORY: &str = "question 7, answer 7 102 0, answer 7 104 0, answer 7 102 4, resolved 7 104";

#[test]
fn an_imported_topic_is_worded_as_its_webhook_is() {
    let outcome =
        askroute(&["import", "7.json", "--community", "forum.example"], &[("7.json", served_topic(json!({})))]);
    let (events, live) = (outcome.lines(0), discourse("post_created", json!({"post": post(1, json!({}))})));
    assert_eq!(story(&events), SERVED_STORY);
    assert_eq!(events[0], with(live[0].clone(), json!({"poll": true, "tags": ["glaze", "slip"]})));
    outcome.assert_says(&["more posts than its file holds"]);
}

#[test]
fn a_topic_that_was_fetched_while_signed_in_is_imported_only_if_its_category_is_listed() {
    let files = [("7.json", served_topic(json!({"draft_sequence": 0})))];
    let unlisted = askroute(&["import", "7.json"], &files);
    assert!(unlisted.lines(0).is_empty());
    unlisted.assert_says(&["may be restricted"]);
    let listed = askroute(&["import", "7.json", "--set", "webhooks.discourse.categories=5"], &files);
    assert_eq!(story(&listed.lines(0)), SERVED_STORY);
}

#[test]
fn a_folder_goes_on_past_what_is_private_or_broken() {
    let files = [
        ("1.json", served_topic(json!({"id": 8, "archetype": "private_message"}))),
        ("2.json", "{\n\"post_stream\": [".into()),
        ("3.json", format!("[{}, {{\"title\": \"Hello\"}}]", served_topic(json!({})))),
        ("notes.txt", "no JSON".into()),
    ];
    let outcome = askroute(&["import", "."], &files);
    assert_eq!(story(&outcome.lines(3)), SERVED_STORY);
    outcome.assert_says(&["1.json:1: warning: private", "2.json:2: EOF", "neither a Discourse topic"]);
}

#[test]
fn pages_of_discussions_are_imported_as_their_webhooks_would_be() {
    let page = |id: u64, is_private| {
        let comments = json!({"nodes": [{"databaseId": 41, "body": "A kick wheel.", "createdAt": EDITED,
            "author": {"login": "helper", "__typename": "Bot"}, "reactions": {"totalCount": 2}}]});
        let node = json!({"databaseId": id, "id": "D_abc", "title": "Which wheel?", "body": "", "createdAt": ASKED,
            "url": "https://code.example/clay/wheel/discussions/1", "category": {"name": "Q&A"}, "comments": comments,
            "answer": {"databaseId": 42, "body": "With a heavy flywheel.", "createdAt": DELETED}});
        json!({"data": {"repository": {"nameWithOwner": "clay/wheel", "isPrivate": is_private,
            "discussions": {"nodes": [node]}}}})
    };
    let events = askroute(&["import", "all.json"], &[("all.json", format!("{}{}", page(40, false), page(60, true)))]);
    let events = events.lines(0);
    assert_eq!(story(&events), "question 40, answer 40 41 0 true, answer 40 42, answer 40 41 2, resolved 40 42");
    assert_eq!(events[0], with(github(discussion("created", json!({}))).remove(0), json!({"occurred_at": ASKED})));
}

#[test]
fn a_threads_file_hands_on_its_communities() {
    let threads = r#"{"id":1,"community":"clay","title":"Which wheel?","metadata":{"post_stream":1}}
        {"id":1,"community":"wool","title":"Which wheel?"}"#;
    let communities = |args: &[&str], code| {
        let lines = askroute(args, &[("threads.jsonl", threads)]).lines(code);
        Vec::from_iter(lines.iter().map(|line| line["community"].clone()))
    };
    assert_eq!(communities(&["classify", "threads.jsonl"], 0), ["clay", "wool"]);
    assert_eq!(communities(&["import", "threads.jsonl"], 0), ["clay", "clay", "wool", "wool"]);
    assert_eq!(communities(&["import", "threads.jsonl", "--community", "all"], 3), ["all", "all"]);
}
