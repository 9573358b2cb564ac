//! Fuzz targets for the parsers. `scripts/fuzz` builds and runs one.

#![no_main]

use std::sync::LazyLock;

use askroute::contract::BodyFormat;
use askroute::engine::{Key, Thread};
use askroute::intake::{BadLines, Decoded, decode};
use askroute::runtime::Entry;
use askroute::text::{BUCKETS, Features, Plain};

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("TARGET").as_deref() {
    Ok("event") => event,
    Ok("text") => text,
    Ok("threads") => threads,
    Ok("stored") => stored,
    _ => panic!("TARGET must be event, text, threads or stored"),
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));

fn event(bytes: &[u8]) {
    if let Ok(Decoded::Event(event)) = decode(bytes) {
        let written = serde_json::to_vec(&event).expect("an event can be written");
        assert!(matches!(decode(&written), Ok(Decoded::Event(again)) if again.question_id == event.question_id));
    }
}

fn text(bytes: &[u8]) {
    let (body, mut features) = (String::from_utf8_lossy(bytes), Features::default());
    for format in [BodyFormat::Plain, BodyFormat::Html, BodyFormat::Markdown] {
        let plain = Plain::new(&body, format).text;
        assert!(features.read_answer(&plain).buckets().all(|bucket| (bucket as usize) < BUCKETS));
        let named = Features::name_question("Why?", &plain);
        assert!(
            features.read_question("Why?", &plain).buckets().all(|bucket| named.iter().any(|it| it.bucket == bucket))
        );
    }
}

fn threads(bytes: &[u8]) {
    let file = tempfile::NamedTempFile::new().expect("a temporary file");
    std::fs::write(&file, bytes).expect("a writable file");
    if let Ok(threads) = askroute::intake::read_threads(&[file.path().into()], &BadLines::default()) {
        assert!(threads.iter().all(|thread| thread.id.is_some()));
    }
}

/// Lesson log entries, and changelog keys with their values.
fn stored(bytes: &[u8]) {
    if let Ok(entry) = Entry::from_bytes(bytes) {
        assert!(Entry::from_bytes(&entry.to_bytes().expect("an entry can be written")).is_ok());
    }
    let (key, value) = bytes.split_at(bytes.len().min(5));
    if let Ok(parsed) = Key::parse(key) {
        assert_eq!(parsed.to_bytes(), key);
        Thread::new(parsed.thread).load(parsed.part, value).ok();
    }
}
