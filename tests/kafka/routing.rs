//! From events to decisions and routes.

use std::io::Write;
use std::process::{Command, Stdio};

use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::BaseRecord;
use serde_json::{Value, json};

use crate::support::{Platform, wait_until};
use crate::traffic::{FACT, OPINION, question};

#[test]
fn kcat_alone_publishes_a_question_and_reads_its_route() {
    let platform = Platform::new(&[]);
    let daemon = platform.start("a");
    let kcat = |mode: &[&str], topic| {
        let mut kcat = Command::new("kcat");
        kcat.args(["-b", &platform.brokers, "-t", &platform.topic(topic)]).args(mode);
        kcat
    };
    let mut publisher = kcat(&["-P"], "questions").stdin(Stdio::piped()).spawn().unwrap();
    writeln!(publisher.stdin.take().unwrap(), "{}\n{}", question("q1", OPINION), question("q2", FACT)).unwrap();
    assert!(publisher.wait().unwrap().success());
    platform.drain();

    for (topic, id, title) in [("route.users", "q1", OPINION), ("route.factual-qa", "q2", FACT)] {
        let work: Value = serde_json::from_slice(&kcat(&["-C", "-e"], topic).output().unwrap().stdout).unwrap();
        assert_eq!((&work["question_id"], &work["title"], &work["revision"]), (&json!(id), &json!(title), &json!(1)));
    }
    assert!(!daemon.log().contains("espresso") && !daemon.get("/metrics").1.contains("espresso"));
    daemon.stop();
}

#[test]
fn history_is_scored_and_learned_from_but_pages_nobody() {
    let platform = Platform::new(&[]);
    let daemon = platform.start("a");
    let thread = json!({"id": 1, "title": OPINION, "created_at": "2015-01-01", "answers": [{"body": "I love mine."}]});
    std::fs::write(platform.path("history.jsonl"), thread.to_string()).unwrap();
    let import = |flags: &[&str]| {
        platform.run(&[&["import", platform.path("history.jsonl").to_str().unwrap()], flags].concat());
        platform.drain();
    };
    let version = daemon.metric("askroute_model_version");

    import(&[]);
    assert_eq!(platform.read("decisions").last().unwrap().json()["stage"], "resolved");
    assert!(platform.read("route.users").is_empty() && platform.read("route.factual-qa").is_empty());
    wait_until("the model to advance", || daemon.metric("askroute_model_version") > version);

    import(&["--as-live", "--id-prefix", "live:"]);
    assert_eq!(platform.read("route.users")[0].key, b"live:1");
}

#[test]
fn trace_context_reaches_the_decision_even_by_way_of_another_worker() {
    let platform = Platform::new(&["daemon.workers=2"]);
    let daemon = platform.start("a");
    wait_until("both workers to hold shards", || daemon.log().contains("shards=[2, 3]"));
    let (topic, trace) = (platform.topic("questions"), "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01");
    for id in 0..20 {
        let headers = OwnedHeaders::new().insert(Header { key: "traceparent", value: Some(trace) });
        let event = question(&format!("q{id}"), OPINION).to_string();
        platform.send(BaseRecord::to(&topic).partition(0).payload(event.as_bytes()).headers(headers));
    }
    platform.flush();
    for record in platform.expect("decisions", 20).iter().chain(&platform.expect("route.users", 20)) {
        assert_eq!(record.headers["traceparent"], trace);
    }
    assert!(!platform.read("forward").is_empty());
    wait_until("lag to read 0 behind the markers", || daemon.metric("askroute_lag_records") == 0.0);
}
