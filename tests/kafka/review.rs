//! The encoder's second opinion, through the review topic.

use rdkafka::producer::BaseRecord;
use serde_json::Value;

use crate::support::{Broker, Platform, wait_until};
use crate::traffic::{FACT, OPINION, question};

/// Every question is uncertain, and every change of probability is a revision.
const REVIEW_ALL: [&str; 2] = ["routing.uncertain_band=1", "routing.step=0"];

fn assessments(platform: &Platform) -> Vec<Value> {
    let events = platform.read("questions").into_iter().map(|record| record.json());
    events.filter(|event| event["type"] == "assessment").collect()
}

fn wait_for_assessment(platform: &Platform, id: &str) {
    wait_until("an assessment", || assessments(platform).iter().any(|event| event["question_id"] == id));
}

#[test]
fn one_setting_turns_review_on_and_an_assessment_revises_the_decision() {
    let platform = Platform::new(&[&REVIEW_ALL[..], &["encoder.review=true"]].concat());
    let daemon = platform.start("a");
    platform.publish([&question("q1", "Is it worth moving to Lisbon?")]);

    let decisions = platform.expect("decisions", 2);
    let (first, second) = (decisions[0].json(), decisions[1].json());
    assert!(first["views"]["assessment"].is_null());
    assert_eq!(second["views"]["assessment"], assessments(&platform)[0]["p_subjective"]);
    assert_eq!(second["route"], "users");
    platform.drain();
    assert_eq!(platform.read("review").len(), 1, "an assessment must not ask for another");
    assert!(!daemon.log().contains("Lisbon"));
    daemon.stop();
}

#[test]
fn a_late_reviewer_clears_the_backlog_skips_junk_and_resumes_where_it_stopped() {
    let platform = Platform::new(&REVIEW_ALL);
    let _daemon = platform.start("a");
    platform.send(BaseRecord::to(&platform.topic("review")).key(&b"opinion"[..]).payload(&br#""secret""#[..]));
    platform.publish([&question("opinion", OPINION), &question("fact", FACT)]);
    platform.expect("review", 3);

    let reviewer = platform.reviewer();
    wait_until("the backlog to clear", || reviewer.metric("askroute_review_seconds_count") == 3.0);
    for event in assessments(&platform) {
        assert_eq!(event["p_subjective"].as_f64().unwrap() > 0.5, event["question_id"] == "opinion", "{event}");
    }
    assert!(reviewer.log().contains("not a question") && !reviewer.log().contains("secret"));
    reviewer.stop();

    platform.publish([&question("later", FACT)]);
    let _reviewer = platform.reviewer();
    wait_for_assessment(&platform, "later");
    assert_eq!(assessments(&platform).len(), 3);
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
fn without_the_base_model_routing_carries_on_and_a_reviewer_says_why_it_cannot() {
    let platform = Platform::new(&[&REVIEW_ALL[..], &["encoder.review=true", "encoder.base=/absent"]].concat());
    let daemon = platform.start("a");
    wait_until("review to fail", || daemon.log().contains("review is down"));
    platform.publish([&question("q1", OPINION)]);
    platform.expect("route.users", 1);
    assert_eq!((daemon.get("/healthz").0, daemon.get("/readyz").0), (200, 200));
    daemon.stop();

    let mut reviewer = platform.reviewer();
    assert_eq!(reviewer.exited().code(), Some(1));
    assert!(reviewer.log().contains("encoder.base"));
}
