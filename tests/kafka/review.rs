//! The second opinion, through the review topics.

use std::collections::BTreeMap;

use rdkafka::producer::BaseRecord;
use serde_json::{Value, json};

use crate::support::{Broker, Platform, wait_until};
use crate::traffic::{FACT, OPINION, event, question};

/// Every question is uncertain, and every change of probability is a revision.
const REVIEW_ALL: [&str; 2] = ["routing.uncertain_band=1", "routing.step=0"];

fn assessments(platform: &Platform) -> Vec<Value> {
    let events = platform.read("forward").into_iter().map(|record| record.json());
    events.filter(|event| event["type"] == "assessment").collect()
}

fn wait_for_assessment(platform: &Platform, id: &str) {
    wait_until("an assessment", || assessments(platform).iter().any(|event| event["question_id"] == id));
}

fn work(platform: &Platform) -> Vec<Value> {
    ["route.users", "route.factual-qa"]
        .iter()
        .flat_map(|topic| platform.read(topic))
        .map(|record| record.json())
        .collect()
}

#[test]
fn the_daemon_http_and_every_command_give_one_answer() {
    let titles = [
        "Is it worth moving to Lisbon?",
        "Dark mode for the settings page",
        "Sourdough not rising",
        "Was kocht ihr am liebsten, und warum?",
        "¿En qué año cayó el muro de Berlín?",
        OPINION,
        FACT,
    ];
    let platform = Platform::new(&["encoder.review=true", "routing.wait=80s", "learning.enabled=false"]);
    let daemon = platform.start("a");
    wait_until("both bases to load", || daemon.metric("askroute_encoder_ready") == 2.0);
    let events = titles.map(|title| question(title, title));
    platform.publish(&events);
    wait_until("every route record", || work(&platform).len() == titles.len());

    let threads = titles.map(|title| json!({"id": title, "title": title, "label": "subjective"}));
    let file = |name: &str, lines: &[Value]| {
        std::fs::write(platform.path(name), String::from_iter(lines.iter().map(|line| format!("{line}\n")))).unwrap();
        platform.path(name).to_str().unwrap().to_owned()
    };
    let lines = |text: String| Vec::from_iter(text.lines().map(|line| line.parse::<Value>().unwrap()));
    let (threads_file, events_file, predictions) =
        (file("threads", &threads), file("events", &events), file("predictions", &[]));
    platform.run(&["evaluate", &threads_file, "--predictions", &predictions]);
    let (_, by_http) = daemon.request("POST", "/v1/classify", &json!(threads).to_string());
    let classified = lines(platform.run(&["classify", &threads_file]));
    let answers = |records: &[Value]| -> BTreeMap<String, Value> {
        let id = |record: &Value| record.get("question_id").unwrap_or(&record["id"]).to_string();
        records.iter().map(|it| (id(it), json!([it["route"], it["reason"], it["p_subjective"]]))).collect()
    };
    let routed = answers(&work(&platform));
    assert_eq!(answers(&classified), routed);
    assert_eq!(answers(&serde_json::from_str::<Vec<Value>>(&by_http).unwrap()), routed);
    assert_eq!(answers(&lines(platform.run(&["process", &events_file]))), routed);
    assert_eq!(answers(&lines(std::fs::read_to_string(predictions).unwrap())), routed);

    assert_eq!(classified[3]["second_opinion"], "given");
    assert_eq!(classified[0]["model"], work(&platform)[0]["model"], "--brokers names the live model");
    assert_eq!(platform.read("questions").len(), titles.len(), "the platform's topic is only read");
    assert!(platform.read("route.withdrawn").is_empty() && !daemon.log().contains("Lisbon"));
    daemon.stop();
}

#[test]
fn a_route_waits_for_an_outside_reviewer_across_a_crash() {
    let platform = Platform::new(&[&REVIEW_ALL[..], &["routing.wait=10m"]].concat());
    let daemon = platform.start("a");
    platform.publish([&question("q1", FACT)]);
    let revision = platform.expect("review", 1)[0].json()["revision"].clone();
    drop(daemon);
    let _daemon = platform.start("b");
    assert!(work(&platform).is_empty());
    platform.publish([&event(
        "assessment",
        "q1",
        json!({"p_subjective": 0.999, "source": "ours", "revision": revision}),
    )]);
    platform.expect("route.users", 1);
    assert_eq!(work(&platform).len(), 1);
}

#[test]
fn a_late_reviewer_takes_live_questions_first_then_the_backlog_and_resumes_where_it_stopped() {
    let platform = Platform::new(&[&REVIEW_ALL[..], &["routing.wait=10m", "topics.output_partitions=1"]].concat());
    let _daemon = platform.start("a");
    platform.send(BaseRecord::to(&platform.topic("review")).key(&b"opinion"[..]).payload(&br#""secret""#[..]));
    let yesterday = askroute::contract::Time::now() - std::time::Duration::from_secs(86_400);
    let imported = |id| event("question", &format!("old-{id}"), json!({"title": FACT, "occurred_at": yesterday}));
    platform.publish(&Vec::from_iter((0..20).map(imported)));
    platform.expect("review", 21);
    platform.publish([&question("live", OPINION)]);
    platform.expect("review", 22);

    let reviewer = platform.reviewer();
    wait_until("the backlog to clear", || reviewer.metric("askroute_reviews_total{lane=\"history\"}") == 20.0);
    assert_eq!(reviewer.metric("askroute_reviews_total{lane=\"live\"}"), 1.0);
    for event in assessments(&platform) {
        assert_eq!(event["p_subjective"].as_f64().unwrap() > 0.5, event["question_id"] == "live", "{event}");
    }
    assert!(reviewer.log().contains("not a question") && !reviewer.log().contains("secret"));
    reviewer.stop();

    platform.publish([&question("later", FACT)]);
    let _reviewer = platform.reviewer();
    wait_for_assessment(&platform, "later");
    assert_eq!(assessments(&platform).len(), 22);
}

#[test]
fn review_outlasts_a_restart_of_the_broker() {
    let broker = Broker::start(|_| String::new());
    let platform = Platform::on(&broker, &[]);
    let reviewer = platform.reviewer();
    wait_until("review to start", || reviewer.log().contains("reviewing"));
    let ask = |id: &str| {
        let work = question(id, FACT).to_string();
        platform.send(BaseRecord::to(&platform.topic("review")).key(id.as_bytes()).payload(work.as_bytes()));
        platform.flush();
        wait_for_assessment(&platform, id);
    };
    ask("before");
    broker.pause();
    broker.resume();
    ask("after");
    reviewer.stop();
}

#[test]
fn without_the_base_everything_goes_on_from_the_fast_model_and_says_so() {
    let platform = Platform::new(&[&REVIEW_ALL[..], &["encoder.review=true", "encoder.base=/absent"]].concat());
    let daemon = platform.start("a");
    wait_until("review to fail", || daemon.log().contains("review is down"));
    platform.publish([&question("q1", OPINION)]);
    platform.expect("route.users", 1);
    wait_until("the timeout to count", || daemon.metric("askroute_route_waits_total{outcome=\"timed_out\"}") == 1.0);
    assert_eq!((daemon.get("/healthz").0, daemon.get("/readyz").0), (200, 200));
    let thread = json!({"title": OPINION}).to_string();
    assert!(daemon.request("POST", "/v1/classify", &thread).1.contains(r#""second_opinion":"unavailable""#));
    std::fs::write(platform.path("thread"), thread).unwrap();
    let output = platform.askroute().arg("classify").arg(platform.path("thread")).output().unwrap();
    assert!(output.status.success() && String::from_utf8_lossy(&output.stderr).contains("fast model alone"));
    daemon.stop();

    let mut reviewer = platform.reviewer();
    assert_eq!(reviewer.exited().code(), Some(1));
    assert!(reviewer.log().contains("encoder.base"));
}
