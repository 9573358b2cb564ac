//! Mappings from a platform's own records, as `askroute check --mapping` shows them.

#![allow(clippy::unwrap_used)]

mod command;

use askroute::intake::Sources;
use askroute::settings::Settings;
use command::{Outcome, askroute};
use serde_json::{Value, json};

const QUESTIONS: &str = include_str!("../examples/mappings/questions.jq");
const ANSWERS: &str = include_str!("../examples/mappings/answers.jq");
const COMMITTED: &str = "2024-05-01T10:00:00Z";

fn check(mapping: &str, samples: &[Value]) -> Outcome {
    let samples: String = samples.iter().map(|sample| format!("{sample}\n")).collect();
    askroute(&["check", "--mapping", "map.jq", "rows.jsonl"], &[("map.jq", mapping), ("rows.jsonl", &samples)])
}

fn change(op: &str, row: Value) -> Value {
    let (before, after) = if op == "d" { (row, Value::Null) } else { (Value::Null, row) };
    json!({"op": op, "before": before, "after": after, "source": {"ts_ms": 1_714_557_600_000_i64}, "ts_ms": 1})
}

#[test]
fn a_row_is_read_alike_in_every_wrapping() {
    let row = json!({"id": 7, "title": "Which kiln?", "body": null, "created_at": 1_714_554_000_000_000_i64});
    let mut flattened = row.clone();
    flattened["__source_ts_ms"] = 1_714_557_600_000_i64.into();
    flattened["__deleted"] = "false".into();
    let wrapped = json!({"schema": {"type": "struct"}, "payload": change("c", row.clone())});
    let expected = json!({"type": "question", "question_id": "7", "title": "Which kiln?", "body_format": "markdown",
        "created_at": "2024-05-01T09:00:00Z", "occurred_at": COMMITTED});
    assert_eq!(check(QUESTIONS, &[change("c", row), wrapped, flattened]).lines(0), vec![expected; 3]);
}

#[test]
fn an_update_outranks_its_insert_and_leaves_an_unchanged_value() {
    let row = json!({"id": 7, "title": "A kiln?", "body": "__debezium_unavailable_value", "accepted_id": 9});
    let (events, at) = (check(QUESTIONS, &[change("u", row)]).lines(0), "2024-05-01T10:00:00.001Z");
    let expected = [
        json!({"type": "question", "question_id": "7", "title": "A kiln?", "body_format": "markdown", "occurred_at": at}),
        json!({"type": "resolved", "question_id": "7", "best_answer_id": "9", "occurred_at": at}),
    ];
    assert_eq!(events, expected);
}

#[test]
fn a_snapshot_of_an_undated_question_counts_as_old() {
    let events = check(QUESTIONS, &["r", "c"].map(|op| change(op, json!({"id": 7, "title": "Which kiln?"})))).lines(0);
    assert_eq!((&events[0]["created_at"], &events[1]["created_at"]), (&json!("2000-01-01T00:00:00Z"), &Value::Null));
}

#[test]
fn a_deleted_row_deletes_its_post_and_no_other() {
    let deleted = |mapping, record| check(mapping, &[record]).lines(0);
    let thread = json!({"type": "deleted", "question_id": "7", "occurred_at": COMMITTED});
    assert_eq!(deleted(QUESTIONS, change("d", json!({"id": 7, "title": ""}))), [thread]);
    let answer = json!({"type": "deleted", "question_id": "7", "answer_id": "9"});
    assert_eq!(deleted(ANSWERS, json!({"id": 9, "question_id": 7, "body": "Gas.", "__deleted": "true"})), [answer]);
    let tags = r#"{type: "question", question_id, tags: (if $deleted then [] else [.tag] end)}"#;
    assert_eq!(deleted(tags, change("d", json!({"question_id": 7, "tag": "kiln"})))[0]["tags"], json!([]));

    for row in [json!({"id": 9, "question_id": 0}), json!({"id": null, "question_id": 7}), Value::Null] {
        let outcome = check(ANSWERS, &[change("d", row)]);
        assert!(outcome.lines(3).is_empty());
        outcome.assert_says(&["REPLICA IDENTITY FULL"]);
    }
}

#[test]
fn what_is_no_post_gives_no_events() {
    let outcome = check(ANSWERS, &[change("t", Value::Null), Value::Null, json!({"id": 9, "parent_id": 8})]);
    assert!(outcome.lines(0).is_empty());
    outcome.assert_says(&["rows.jsonl:1: no events", "rows.jsonl:3: no events"]);
}

#[test]
fn a_tombstone_deletes_only_where_that_is_asked_for() {
    let mapping = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/mappings/questions.jq");
    let events = |deletes| {
        let toml =
            format!("topics.sources = [{{topic = '.rows', mapping = '{mapping}', tombstones_delete = {deletes}}}]");
        let sources = Sources::load(&Settings::from_toml(&toml).unwrap()).unwrap();
        let events = sources.of("askroute.rows").unwrap().read(Some(br#"{"id":7}"#), None, &mut |_| {}).unwrap();
        Vec::from_iter(events.into_iter().map(|(_, json)| String::from_utf8(json).unwrap()))
    };
    assert_eq!(events(true), [r#"{"type":"deleted","question_id":"7"}"#]);
    assert!(events(false).is_empty());
}

#[test]
fn a_mistake_in_a_mapping_is_named_by_its_line() {
    for (mapping, place) in [
        ("{type: \"question\",\n title: .title | trimm}", "there is no filter \"trimm\" at line 2 column 18"),
        ("{type: \"question\",\n\n title .title}", "at line 3 column 8"),
        (".\n| if .title then 1\n", "at line 2 column 19"),
        ("{title: env.HOME}", "there is no filter \"env\" at line 1 column 9"),
    ] {
        let outcome = check(mapping, &[json!({})]);
        assert_eq!(outcome.code, Some(1));
        outcome.assert_says(&["map.jq: ", place]);
    }
}

#[test]
fn a_record_that_cannot_be_mapped_is_refused_whole() {
    let question = r#"{type: "question", question_id: 1, title: "Why?"}"#;
    for (rest, cause) in [
        ("(.title + 1)", "the mapping failed"),
        ("halt", "the mapping halted"),
        ("[1]", "a list of 1 is no event"),
        (r#"{type: "post"}"#, "unknown `type`"),
        (r#"{type: "answer", question_id: 1}"#, "missing field `answer_id`"),
        (r#"repeat({type: "reopened", question_id: 1})"#, "over 1000 events"),
        (r#"{type: "question", question_id: 1, body: (.title * 200000)}"#, "too_large"),
    ] {
        let outcome = check(&format!("{question}, {rest}"), &[json!({"title": "Why?"})]);
        assert!(outcome.lines(3).is_empty(), "{rest}");
        outcome.assert_says(&["rows.jsonl:1: ", cause]);
    }
}

#[test]
fn a_source_that_cannot_work_is_refused_at_the_start() {
    let error = |source| Settings::from_toml(&format!("topics.sources = [{source}]")).err().unwrap().to_string();
    assert!(error("{topic = 'askroute.questions', mapping = 'map.jq'}").contains("the first of topics.inputs"));
    assert!(error("{topic = 'rows', registry = true}").contains("registry.url"));
    assert!(error("{topic = 'rows'}, {topic = 'rows'}").contains("twice"));
    assert!(error("{topic = 'rows', maping = 'map.jq'}").contains("maping"));
}
