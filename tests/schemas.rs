//! The published schemas, against the types and against real records.

mod command;

use std::process::Command;

use askroute::contract::{Change, Decision, Event, Withdrawal, Work, schema};
use askroute::intake::decode;
use command::askroute;
use serde_json::{Value, json};
use strum::VariantNames;

const EVENTS: &str = r#"{"type":"question","question_id":7,"title":"Which tent do you like?","tags":["poll"],"body":null}
{"type":"answer","question_id":"7","answer_id":1,"body":"I love mine.","likes":3,"sources":["https://example.org"]}
{"type":"assessment","question_id":7,"p_subjective":0.9,"source":"encoder","occurred_at":1700000000}
{"type":"resolved","question_id":7,"best_answer_id":1,"extra":true}
{"type":"reopened","question_id":7,"occurred_at":"2024-01-01T00:00:00Z"}
{"type":"label","question_id":7,"orientation":"objective"}
{"type":"deleted","question_id":7}
{"type":"restored","question_id":7}"#;

fn read(name: &str) -> String {
    std::fs::read_to_string(format!("{}/docs/schemas/{name}", env!("CARGO_MANIFEST_DIR"))).expect("a committed file")
}

/// What a validator that shares no code with askroute has against each record.
fn objections(schema: &str, records: &[Value]) -> Vec<Option<String>> {
    const SCRIPT: &str = "import json, sys, jsonschema
schema, records = map(json.loads, sys.argv[1:])
jsonschema.Draft7Validator.check_schema(schema)
validator = jsonschema.Draft7Validator(schema)
print(json.dumps([next((error.message for error in validator.iter_errors(record)), None) for record in records]))";
    let arguments = ["-c", SCRIPT, &read(schema), &json!(records).to_string()];
    let output =
        Command::new("/usr/bin/python3").args(arguments).output().expect("Python, which scripts/test installs");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).expect("a list")
}

#[track_caller]
fn assert_valid(schema: &str, records: &[Value]) {
    assert!(!records.is_empty());
    assert_eq!(objections(schema, records), vec![None; records.len()]);
}

#[test]
fn the_committed_schemas_are_current() {
    let schemas = [
        ("event", schema::of_input::<Event>()),
        ("decision", schema::of_output::<Decision>()),
        ("work", schema::of_output::<Work>()),
        ("withdrawal", schema::of_output::<Withdrawal>()),
    ];
    for (name, schema) in schemas {
        let committed: Value = serde_json::from_str(&read(&format!("{name}.json"))).unwrap();
        assert!(committed == schema.to_value(), "run: askroute schema {name} > docs/schemas/{name}.json");
    }
}

#[test]
fn events_of_every_type_are_valid() {
    let events: Vec<Value> = EVENTS.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(Change::VARIANTS.iter().all(|kind| events.iter().any(|event| event["type"] == *kind)));
    assert_valid("event.json", &events);
    let thread = r#"{"title":"Why?","label":"objective","answers":[{"body":"Because.","score":2,"accepted":true}]}"#;
    assert_valid("event.json", &askroute(&["import", "--with-labels", "t"], &[("t", thread)]).lines(0));
}

#[test]
fn the_schema_and_the_decoder_refuse_the_same_mistakes() {
    let mistakes = [
        json!({"question_id": 1}),
        json!({"type": "question"}),
        json!({"type": "question", "question_id": ""}),
        json!({"type": "question", "question_id": 1, "tags": vec!["one"; 101]}),
        json!({"type": "question", "question_id": 1, "body_format": "rtf"}),
        json!({"type": "answer", "question_id": 1}),
        json!({"type": "answer", "question_id": 1, "answer_id": 1, "likes": 2.5}),
        json!({"type": "label", "question_id": 1, "orientation": "maybe"}),
        json!({"type": "assessment", "question_id": 1, "p_subjective": 2, "source": "x"}),
    ];
    for (mistake, objection) in mistakes.iter().zip(objections("event.json", &mistakes)) {
        assert!(objection.is_some() && decode(mistake.to_string().as_bytes()).is_err(), "{mistake}");
    }
}

#[test]
fn real_decisions_are_valid() {
    let outcome = askroute(&["process", "events.jsonl"], &[("events.jsonl", EVENTS)]);
    outcome.assert_says(&["\"question\"", "\"resolved\"", "\"labelled\"", "\"deleted\""]);
    assert_valid("decision.json", &outcome.lines(0));
}
