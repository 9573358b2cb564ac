//! `POST /v1/classify`.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::{Instance, Platform, eventually};
use crate::traffic::{FACT, OPINION, question};

fn post(daemon: &Instance, query: &str, body: impl ToString) -> (u16, Value) {
    let (status, reply) = daemon.request("POST", &format!("/v1/classify{query}"), &body.to_string());
    (status, serde_json::from_str(&reply).unwrap())
}

#[test]
fn it_agrees_with_the_stream_and_changes_nothing() {
    let platform = Platform::new(&[]);
    let daemon = platform.start("a");
    let model_before = daemon.get("/v1/model");
    let (status, one) = post(&daemon, "", json!({"id": 7, "title": OPINION}));
    assert_eq!((status, &one["id"], &one["route"], one.get("explanation")), (200, &json!("7"), &json!("users"), None));

    let answered = json!({"title": FACT, "label": "subjective", "answers": [{"body": "373.15 K at sea level."}]});
    let (_, batch) = post(&daemon, "?explain=true", json!([answered, {"title": OPINION}]));
    assert_eq!((&batch[0]["route"], &batch[1]["p_subjective"]), (&json!("factual_qa"), &one["p_subjective"]));
    assert!(batch[0]["views"]["answers"].is_number());
    let explained = 1.0 / (1.0 + (-batch[1]["explanation"]["log_odds"].as_f64().unwrap()).exp());
    assert!((explained - one["p_subjective"].as_f64().unwrap()).abs() < 1e-3);
    assert_eq!(post(&daemon, "", "[]"), (200, json!([])));

    platform.publish([&question("q1", OPINION)]);
    platform.drain();
    let [decision] = &platform.read("decisions")[..] else { panic!("only the event has a decision") };
    for field in ["orientation", "p_subjective", "route", "views", "signals", "model"] {
        assert_eq!(decision.json()[field], one[field], "{field}");
    }
    assert_eq!(daemon.get("/v1/model"), model_before);

    platform.run(&["model", "publish"]);
    eventually("the new model", || {
        Some(post(&daemon, "", json!({"title": FACT})).1).filter(|reply| reply["model"] != one["model"])
    });
}

#[test]
fn it_names_what_is_wrong_with_a_request() {
    let platform = Platform::new(&["http.max_body=1KiB", "http.max_threads=2"]);
    let daemon = platform.start("a");
    let thread = json!({"title": FACT});
    for (query, body, status, cause) in [
        ("", "".into(), 400, "one JSON object"),
        ("", "{\"title\":".into(), 400, "EOF"),
        ("", json!({"question": FACT}).to_string(), 400, "needs a `title` or a `body`"),
        ("", json!([thread, {"title": 7}]).to_string(), 400, "[1]: title"),
        ("?explian=true", thread.to_string(), 400, "expected `explain`"),
        ("", json!([thread, thread, thread]).to_string(), 413, "http.max_threads"),
        ("", json!({"title": "a".repeat(1024)}).to_string(), 413, "http.max_body"),
    ] {
        let (found, reply) = post(&daemon, query, &body);
        assert!(found == status && reply["error"].as_str().unwrap().contains(cause), "{body}: {found} {reply}");
    }
}

#[test]
fn an_upload_that_stalls_holds_its_place_only_until_the_timeout() {
    let platform = Platform::new(&["http.max_requests=1", "http.timeout=3s"]);
    let daemon = platform.start("a");
    let mut stalled = TcpStream::connect(daemon.address()).unwrap();
    let head = "POST /v1/classify HTTP/1.1\r\nConnection: close\r\nExpect: 100-continue\r\nContent-Length: 9\r\n\r\n";
    stalled.write_all(head.as_bytes()).unwrap();
    // "100 Continue" comes once the daemon waits for the body.
    stalled.read_exact(&mut [0]).unwrap();

    let (status, reply) = post(&daemon, "", json!({"title": FACT}));
    assert_eq!((status, reply), (503, json!({"error": "http.max_requests are under way already"})));
    assert_eq!(daemon.get("/healthz").0, 200);
    let mut reply = String::new();
    stalled.read_to_string(&mut reply).unwrap();
    assert!(reply.contains(" 503 ") && reply.contains("http.timeout"), "{reply}");
    assert_eq!(post(&daemon, "", json!({"title": FACT})).0, 200);
}
