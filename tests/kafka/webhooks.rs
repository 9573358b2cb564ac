//! `askroute webhooks` accepts only what is signed and stored, and a redelivery changes nothing.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use askroute::contract::Time;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};

use crate::support::{Broker, Instance, Platform, stand_in, wait_until};

const SECRET: &str = "a phrase that no log shows";

/// The status of one delivery.
fn deliver(to: &Instance, secret: &str, delivery: (&str, u32), body: &Value) -> u16 {
    deliver_from("https://forum.example", to, secret, delivery, body)
}

fn deliver_from(site: &str, to: &Instance, secret: &str, (event, id): (&str, u32), body: &Value) -> u16 {
    let body = body.to_string();
    let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(&body).finalize();
    let request = format!(
        "POST /discourse HTTP/1.0\r\nX-Discourse-Event: {event}\r\nX-Discourse-Event-Id: {id}\r\n\
         X-Discourse-Instance: {site}\r\nX-Discourse-Event-Signature: sha256={}\r\n\
         Content-Length: {}\r\n\r\n{body}",
        hex::encode(mac.into_bytes()),
        body.len()
    );
    let (mut stream, mut response) = (TcpStream::connect(to.address()).unwrap(), String::new());
    stream.write_all(request.as_bytes()).unwrap();
    stream.read_to_string(&mut response).unwrap();
    response[9..12].parse().unwrap()
}

fn first_post(topic: u32) -> Value {
    let now = Time::now();
    json!({"post": {"id": topic, "topic_id": topic, "post_number": 1, "post_type": 1, "topic_archetype": "regular",
        "topic_title": "Which glaze do you like best, and why?", "cooked": "<p>I would love your opinions.</p>",
        "category_id": 5, "created_at": now, "updated_at": now, "deleted_at": null}})
}

#[test]
fn nothing_is_accepted_wrongly_doubled_or_lost() {
    let broker = Broker::start(|_| String::new());
    let mut platform = Platform::on(&broker, &["webhooks.timeout=4s", "webhooks.max_body=2KiB", "log.level=debug"]);
    platform.environment.push(("ASKROUTE__WEBHOOKS__DISCOURSE__SECRET", SECRET.into()));
    platform.set("webhooks.discourse.categories=5");
    let (webhooks, post, later) = (platform.webhooks().ready(), first_post(1), first_post(2));

    assert_eq!(deliver(&webhooks, "a guess", ("post_created", 1), &post), 401);
    assert_eq!(webhooks.request("POST", "/github", "{}").0, 401);
    assert_eq!(deliver(&webhooks, SECRET, ("post_created", 1), &json!({"post": {"id": "opinions"}})), 400);
    assert_eq!(deliver(&webhooks, SECRET, ("post_created", 1), &json!("long".repeat(600))), 413);
    assert!(platform.read("questions").is_empty());

    // The recovery has no time of its own, and its redelivery must not undo the second deletion.
    let [created, destroyed, recovered] = ["post_created", "post_destroyed", "post_recovered"];
    for delivery in [(created, 1), (created, 1), (destroyed, 2), (recovered, 3), (destroyed, 4), (recovered, 3)] {
        assert_eq!(deliver(&webhooks, SECRET, delivery, &post), 200);
        let answered_at = Time::now();
        wait_until("the next millisecond", || Time::now() > answered_at);
    }
    // A new process, as after a restart or on another machine, dates it the same.
    assert_eq!(deliver(&platform.webhooks().ready(), SECRET, (recovered, 3), &post), 200);
    let events = platform.read("questions");
    let recoveries = Vec::from_iter(events.iter().map(|it| it.json()).filter(|event| event["type"] == "restored"));
    assert_eq!(recoveries, vec![recoveries[0].clone(); 3]);

    broker.pause();
    assert_eq!(deliver(&webhooks, SECRET, (created, 5), &later), 503);
    wait_until("the probe to notice", || webhooks.get("/readyz").0 == 503);
    assert_eq!(webhooks.get("/healthz").0, 200);
    broker.resume();
    wait_until("a redelivery to succeed", || deliver(&webhooks, SECRET, (created, 5), &later) == 200);

    let _daemon = platform.start("a");
    platform.drain();
    let decisions = Vec::from_iter(platform.read("decisions").iter().map(|record| record.json()));
    let stages =
        |id| Vec::from_iter(decisions.iter().filter(|it| it["question_id"] == id).map(|it| it["stage"].clone()));
    assert_eq!(stages("1"), ["question", "deleted", "question", "deleted"]);
    assert_eq!(stages("2"), ["question"]);
    let work =
        platform.read("route.users").iter().map(|record| record.json()).find(|it| it["question_id"] == "2").unwrap();
    assert_eq!(
        (&work["community"], &work["metadata"]["url"]),
        (&json!("forum.example"), &json!("https://forum.example/t/2"))
    );

    assert_eq!(webhooks.metric(r#"askroute_webhooks_total{outcome="published""#), 7.0);
    assert!(!webhooks.log().contains(SECRET) && !webhooks.log().contains("opinions"));
    webhooks.stop();
}

#[test]
fn a_category_gets_in_only_if_it_is_listed_or_its_forum_shows_it_to_visitors() {
    let is_up = Arc::new(AtomicBool::new(true));
    let forum = stand_in({
        let is_up = is_up.clone();
        move |path, _| match path {
            _ if !is_up.load(Ordering::Relaxed) => (403, json!("a firewall's page")),
            "/c/5/show.json" | "/c/8/show.json" => (200, json!({"category": {"read_restricted": false}})),
            _ => (403, json!({"error_type": "invalid_access"})),
        }
    });
    let mut platform = Platform::new(&[&format!("webhooks.discourse.secret={SECRET}")]);
    let post = |category: u32| {
        let mut payload = first_post(category);
        payload["post"]["category_id"] = category.into();
        payload
    };
    assert_eq!(deliver_from(&forum, &platform.webhooks().ready(), SECRET, ("post_created", 1), &post(5)), 503);

    platform.set(&format!("webhooks.discourse.sites={forum}"));
    platform.set("webhooks.discourse.categories=7");
    let webhooks = platform.webhooks().ready();
    let status = |event, payload: &Value| deliver_from(&forum, &webhooks, SECRET, (event, fastrand::u32(..)), payload);
    assert_eq!([5, 6, 7].map(|category| status("post_created", &post(category))), [200; 3]);
    assert_eq!(deliver_from(&format!("{forum}/other"), &webhooks, SECRET, ("post_created", 1), &post(5)), 503);

    // Discourse retries under a new id, and the retry keeps the time of the first attempt.
    is_up.store(false, Ordering::Relaxed);
    let solved = post(8);
    assert_eq!(status("unaccepted_solution", &solved), 503);
    let failed_at = Time::now();
    wait_until("the next millisecond", || Time::now() > failed_at);
    is_up.store(true, Ordering::Relaxed);
    assert_eq!(status("unaccepted_solution", &solved), 200);

    let mut events = Vec::from_iter(platform.read("questions").iter().map(|record| record.json()));
    events.sort_by_key(|event| event["question_id"].to_string());
    assert_eq!(Vec::from_iter(events.iter().map(|event| &event["question_id"])), ["5", "7", "8"]);
    assert!(events[2]["occurred_at"].as_str().unwrap().parse::<Time>().unwrap() <= failed_at);
}
