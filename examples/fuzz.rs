//! Fuzz targets for the parsers. `scripts/fuzz` builds and runs one.

#![no_main]

use std::sync::LazyLock;

use askroute::contract::BodyFormat;
use askroute::engine::{Key, Thread};
use askroute::intake::Labels;
use askroute::intake::{BadLines, Decoded, archive, decode, decode_warning, read_threads};
use askroute::lab::baselines::features::Lexicon;
use askroute::model::signals::cites_source;
use askroute::model::text::{BUCKETS, Features, Plain};
use askroute::runtime::LessonRecord;
use askroute::settings::Settings;

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("TARGET").as_deref() {
    Ok("event") => event,
    Ok("text") => text,
    Ok("files") => files,
    Ok("stored") => stored,
    _ => panic!("TARGET must be event, text, files or stored"),
});

static SETTINGS: LazyLock<Settings> = LazyLock::new(Settings::default);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));

/// Wrappers, and the spellings of every kind of value.
fn event(bytes: &[u8]) {
    if let Ok(Decoded::Event(event)) = decode_warning(bytes, &mut |warning| drop(warning.to_string())) {
        let written = serde_json::to_vec(&event).expect("an event can be written");
        assert!(matches!(decode(&written), Ok(Decoded::Event(again)) if again.question_id == event.question_id));
    }
}

/// Markup, addresses and tokens.
fn text(bytes: &[u8]) {
    let (body, mut features) = (String::from_utf8_lossy(bytes), Features::default());
    for format in [BodyFormat::Plain, BodyFormat::Html, BodyFormat::Markdown] {
        std::hint::black_box((Plain::title(&body, format), Plain::as_version_1(&body, format)));
        let plain = Plain::new(&body, format);
        assert!(!cites_source(&plain, &[], &SETTINGS.signals) || plain.citing().any(|text| text.contains("://")));
        let plain = plain.text;
        assert!(features.read_answer(&plain).buckets().all(|bucket| (bucket as usize) < BUCKETS));
        let named = Features::name_question("Why?", &plain);
        assert!(
            features.read_question("Why?", &plain).buckets().all(|bucket| named.iter().any(|it| it.bucket == bucket))
        );
    }
}

/// One file, read as threads, as a table of labels, as a lexicon and as the posts of a dump.
fn files(bytes: &[u8]) {
    let (folder, bad_lines) = (tempfile::tempdir().expect("a temporary folder"), BadLines::default());
    let file = folder.path().join("Posts.xml");
    std::fs::write(&file, bytes).expect("a writable file");
    if let Ok(threads) = read_threads(std::slice::from_ref(&file), &bad_lines) {
        assert!(threads.iter().all(|thread| thread.id.is_some()));
    }
    Labels::default().read(&file, &bad_lines).ok();
    Lexicon::open(Some(&file)).ok();
    std::fs::write(file.with_extension("json"), bytes).expect("a writable file");
    let options = archive::Options::default();
    for timeline in [folder.path(), &file.with_extension("json")].map(|path| archive::read(path, &options, &bad_lines))
    {
        let mut times = Vec::new();
        let note = |_: &str, json: &[u8]| {
            let event: serde_json::Value = serde_json::from_slice(json)?;
            times.push(serde_json::from_value::<askroute::contract::Time>(event["occurred_at"].clone())?);
            Ok(())
        };
        timeline.and_then(|timeline| timeline.replay(note)).ok();
        assert!(times.is_sorted());
    }
}

/// Lesson log entries, and changelog keys with their values.
fn stored(bytes: &[u8]) {
    if let Ok(entry) = LessonRecord::from_bytes(bytes) {
        assert!(LessonRecord::from_bytes(&entry.to_bytes().expect("an entry can be written")).is_ok());
    }
    let (key, value) = bytes.split_at(bytes.len().min(5));
    if let Ok(parsed) = Key::parse(key) {
        assert_eq!(parsed.to_bytes(), key);
        Thread::new(parsed.thread).load(parsed.part, value).ok();
    }
}
