//! Bytes to events.

use askroute::contract::{Cause, MAX_EVENT_BYTES};
use askroute::engine::Key;
use askroute::intake::{Decoded, decode};
use askroute::runtime::Entry;
use proptest::prelude::*;

use crate::traffic;

const PLAIN: &str = r#"{"type":"question","question_id":"7","title":"Why?"}"#;

#[test]
fn wrappers_and_spellings_give_the_same_event() {
    let expected = decode(PLAIN.as_bytes()).unwrap();
    assert!(matches!(expected, Decoded::Event(_)));
    for record in [
        format!("\0\0\0\0\x05{PLAIN}"),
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
    ] {
        let refusal = decode(record).unwrap_err();
        assert!(refusal.cause == cause && refusal.detail.contains(detail), "{refusal}");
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
    fn an_entry_of_a_later_format_is_refused(version in 2..=u8::MAX, rest: Vec<u8>) {
        let refusal = Entry::from_bytes(&[&[version], &rest[..]].concat()).err().unwrap();
        prop_assert!(refusal.to_string().contains("upgrade askroute"));
    }
}
