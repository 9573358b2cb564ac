//! Bytes to events.

use askroute::contract::{Cause, MAX_EVENT_BYTES};
use askroute::engine::Key;
use askroute::intake::{Decoded, decode};
use askroute::runtime::LessonRecord;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::traffic;

const PLAIN: &str = r#"{"type":"question","question_id":"7","title":"Why?"}"#;

#[test]
fn wrappers_and_spellings_give_the_same_event() {
    let expected = decode(PLAIN.as_bytes()).unwrap();
    assert!(matches!(expected, Decoded::Event(_)));
    for record in [
        format!("\0\0\0\0\x05{PLAIN}"),
        format!("\0\0\0\0\0\0\0\x01\x05{PLAIN}"),
        json!(PLAIN).to_string(),
        json!({"schema": {"type": "string"}, "payload": PLAIN}).to_string(),
        format!(r#"{{"specversion":"1.0","type":"org.example.posted","id":"e1","source":"/","data":{PLAIN}}}"#),
        r#"{"specversion":"1.0","type":"question","data_base64":"eyJxdWVzdGlvbl9pZCI6NywidGl0bGUiOiJXaHk/In0="}"#
            .into(),
        r#"{"type":"question","question_id":7,"payload":{"title":"Why?","question_id":8}}"#.into(),
        r#"{"Type":" Question","questionId":7.0,"TITLE":{"string":"Why?"},"title":null}"#.into(),
        r#"{"type":"question","question_id":7,"title":"Why?","title":"Why?","Title":"Other","occurred_at":0}"#.into(),
        r#"{"type":"question","question_id":7,"title":"Why?","body":"__debezium_unavailable_value",
            "tags":["__debezium_unavailable_value"],"created_at":"0001-01-01T00:00:00Z"}"#
            .into(),
        format!("\u{feff} {PLAIN}\r\n"),
        format!(r#"{{"schema":{{"type":"struct"}},"payload":{PLAIN}}}"#),
        r#"{"title":"Why?","question_id":7,"type":"question","body":null,"occurred_at":null}"#.into(),
        r#"{"type":"question","question_id":7,"title":"Why?","votes":{"up":1},"payload":3}"#.into(),
    ] {
        assert_eq!(decode(record.as_bytes()).unwrap(), expected, "{record}");
    }
}

#[test]
fn an_unknown_type_is_skipped_whatever_else_it_holds() {
    assert_eq!(decode(br#"{"type":"comment","question_id":[],"body":7}"#).unwrap(), Decoded::UnknownType);
}

#[test]
fn each_refusal_names_its_cause() {
    let deep = format!(r#"{{"type":"reopened","question_id":1,"x":{}{}}}"#, "[".repeat(200), "]".repeat(200));
    for (record, cause, detail) in [
        (&b" "[..], Cause::Empty, "nothing"),
        (&PLAIN.as_bytes()[..30], Cause::NotJson, "EOF"),
        (b"[1]", Cause::NotJson, "object"),
        (b"\0\0\0\0\x05\x02\x06abc", Cause::NotJson, "Avro"),
        (b"{\"title\":\"caf\xe9\"}", Cause::NotUtf8, "index 13"),
        (deep.as_bytes(), Cause::TooDeep, "128"),
        (&vec![b' '; MAX_EVENT_BYTES + 1], Cause::TooLarge, "524288"),
        (br#"{"question_id":1}"#, Cause::InvalidEvent, "`type`"),
        (br#"{"type":"reopened"}"#, Cause::InvalidEvent, "`question_id`"),
        (br#"{"type":"reopened","question_id":""}"#, Cause::InvalidEvent, "question_id"),
        (br#"{"type":"reopened","question_id":1,"occurred_at":"noon"}"#, Cause::InvalidEvent, "occurred_at"),
        (br#"{"type":"answer","question_id":1}"#, Cause::InvalidEvent, "`answer_id`"),
        (br#"{"type":"answer","question_id":1,"answer_id":1,"likes":"many"}"#, Cause::InvalidEvent, "likes"),
        (br#"{"type":"deleted","question_id":1,"answer_id":""}"#, Cause::InvalidEvent, "answer_id"),
        (br#"{"type":"assessment","question_id":1,"p_subjective":80,"source":"x"}"#, Cause::InvalidEvent, "between"),
        (br#"{"thread_id":1,"type":"reopened"}"#, Cause::InvalidEvent, r#"should "thread_id" be "question_id"?"#),
        (br#" {"type":"reopened","question_id": 7.5}"#, Cause::InvalidEvent, "question_id is 7.5 at column 36"),
        (br#"{"type":"reopened","question_id":1e17}"#, Cause::InvalidEvent, "lost digits"),
        (br#"{"type":"reopened","question_id":1,"question_id":2}"#, Cause::InvalidEvent, "given twice"),
        (
            r#"{"title":"é","likes":NaN}"#.as_bytes(),
            Cause::NotJson,
            r#"no NaN, so write null at column 22, in "likes""#,
        ),
        (br#"{"payload":{"op":"u","before":{},"after":{}}}"#, Cause::InvalidEvent, "change envelope"),
    ] {
        let refusal = decode(record).unwrap_err();
        assert!(refusal.cause == cause && refusal.detail.contains(detail), "{refusal}");
    }
}

fn written(record: impl ToString) -> Value {
    match decode(record.to_string().as_bytes()) {
        Ok(Decoded::Event(event)) => json!(event),
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_value_with_one_plain_meaning_is_read() {
    for (kind, field, spelling, meaning) in [
        ("answer", "likes", json!(" 12"), json!(12)),
        ("answer", "votes", json!(2.0), json!(2)),
        ("answer", "automated", json!("False"), json!(false)),
        ("answer", "sources", json!("https://a.example"), json!(["https://a.example"])),
        ("question", "poll", json!(0), json!(false)),
        ("question", "category", json!(12), json!("12")),
        ("question", "tags", json!("[\"a, b\", 3]"), json!(["a, b", "3"])),
        ("question", "tags", json!(""), json!([])),
        ("question", "body_format", json!("Markdown"), json!("markdown")),
        ("question", "metadata", json!("{\"by\": [1]}"), json!({"by": [1]})),
        ("label", "orientation", json!("Subjective"), json!("subjective")),
        ("assessment", "p_subjective", json!("0.25"), json!(0.25)),
    ] {
        let mut event = json!({"type": kind, "question_id": 1, "answer_id": 1, "source": "x"});
        event[field] = spelling;
        assert_eq!(written(&event)[field], meaning, "{event}");
    }
    let cut = written(r#"{"type":"question","question_id":1,"title":"\ude00 \\ud83d \ud83d\ude00\ud83d"}"#);
    assert_eq!(cut["title"], "\u{fffd} \\ud83d 😀\u{fffd}");
    let dated =
        json!({"specversion": "1.0", "time": "2024-05-06T07:08:09Z", "type": "reopened", "data": {"question_id": 1}});
    assert_eq!(written(&dated)["occurred_at"], dated["time"]);
    assert_eq!(decode(br#"{"schema":{"type":"struct"},"payload":null}"#).unwrap(), Decoded::Tombstone);
}

#[test]
fn a_deletion_that_is_meant_for_an_answer_never_erases_the_thread() {
    let deletion = |fields| traffic::event("deleted", "q", fields);
    for fields in [
        json!({"AnswerID": 4}),
        json!({"answer-id": "4", "answer_id": null}),
        json!({"answer_id": {"long": 4}}),
        json!({"data": "{\"answerId\": 4}"}),
    ] {
        assert_eq!(written(deletion(fields))["answer_id"], "4");
    }
    for fields in [
        json!({"answer_id": " "}),
        json!({"answer_id": "undefined"}),
        json!({"answer_id": []}),
        json!({"answer_id": "__debezium_unavailable_value"}),
        json!({"anwser_id": 4}),
        json!({"answer_ids": [4]}),
        json!({"replyId": 4}),
        json!({"post_id": 4}),
        json!({"answer": {"id": 4}}),
        json!({"details": [{"answer_id": 4}]}),
        json!({"details": "{\"answerId\": 4}"}),
        json!({"target": {"type": "Answer", "id": 4}}),
        json!({"specversion": "1.0", "subject": "answers/4", "data": {}}),
    ] {
        let record = deletion(fields).to_string();
        assert!(decode(record.as_bytes()).is_err(), "{record}");
    }
    let described =
        json!({"answer_id": null, "answer_count": 2, "best_answer_id": 4, "comment": "spam", "post_id": "q"});
    assert_eq!(written(deletion(described)), json!({"type": "deleted", "question_id": "q"}));
}

#[test]
fn tags_sources_and_metadata_have_limits() {
    for (kind, field, at_limit, over) in [
        ("question", "tags", json!(vec!["a"; 100]), json!(vec!["a"; 101])),
        ("question", "tags", json!(["a".repeat(256)]), json!("a".repeat(257))),
        ("answer", "sources", json!(vec!["a".repeat(2048); 100]), json!(vec!["a"; 101])),
        ("question", "metadata", json!({"a": "b".repeat(4088)}), json!({"a": "b".repeat(4089)})),
    ] {
        let event = |value| traffic::event(kind, "q", json!({"answer_id": 1, field: value}));
        assert_eq!(written(event(&at_limit))[field], at_limit);
        let refusal = decode(event(&over).to_string().as_bytes()).unwrap_err();
        assert!(refusal.cause == Cause::TooLarge && refusal.detail.starts_with(field), "{refusal}");
    }
}

#[test]
fn brackets_in_text_are_not_nesting() {
    assert!(decode(traffic::question("q", &"[{".repeat(500)).to_string().as_bytes()).is_ok());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_mangled_event_is_refused_or_survives_being_written_again(seed: u64, edits: Vec<(prop::sample::Index, u8)>) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let events = traffic::threads(&mut rng, 0..1);
        let mut record = rng.choice(events).unwrap().to_string().into_bytes();
        for (at, byte) in edits.iter().take(rng.usize(..3)) {
            *at.get_mut(&mut record) = *byte;
        }
        if let Ok(Decoded::Event(event)) = decode(&record) {
            let (written, id) = (serde_json::to_vec(&event).unwrap(), event.question_id.clone());
            prop_assert!(matches!(decode(&written), Ok(Decoded::Event(again)) if again.question_id == id && again.occurred_at == event.occurred_at));
        }
    }

    #[test]
    fn a_changelog_key_is_refused_or_read_exactly(length in 0..4_u8, rest in "[a-sAQL]{0,6}") {
        let bytes = [&[0, length], rest.as_bytes()].concat();
        if let Ok(key) = Key::parse(&bytes) {
            prop_assert_eq!(key.to_bytes(), bytes);
        }
    }

    #[test]
    fn an_entry_of_a_later_format_is_refused(version in 3..=u8::MAX, rest: Vec<u8>) {
        let refusal = LessonRecord::from_bytes(&[&[version], &rest[..]].concat()).err().unwrap();
        prop_assert!(refusal.to_string().contains("upgrade askroute"));
    }
}
