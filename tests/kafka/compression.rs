//! Input that is far larger than it looks.

use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use serde_json::Value;

use crate::support::{PATIENCE, Platform};
use crate::traffic::{OPINION, question};

/// Sends each list of values to partition 0 as one zstd batch.
fn send_batches<'a>(platform: &Platform, batches: impl IntoIterator<Item = Vec<&'a [u8]>>, batch_records: usize) {
    let mut config = platform.client();
    config.remove("group.id").set("compression.type", "zstd").set("linger.ms", "10000");
    config.set("message.max.bytes", "200000000").set("batch.size", "200000000");
    let producer: BaseProducer = config.set("batch.num.messages", batch_records.to_string()).create().unwrap();
    let topic = platform.topic("questions");
    producer.client().fetch_metadata(Some(&topic), PATIENCE).unwrap();
    for batch in batches {
        for value in batch {
            producer.send(BaseRecord::<(), _>::to(&topic).partition(0).payload(value)).unwrap();
        }
        producer.flush(PATIENCE).unwrap();
    }
}

/// One whose daemons the kernel gives at most 1 GiB. That counts memory that is only reserved, such as stacks, too.
fn capped() -> Platform {
    let mut platform = Platform::new(&["daemon.workers=1"]);
    platform.limits = &["--data=1073741824", "--stack=2097152", "--core=0"];
    // The allocator would reserve the whole gibibyte at once.
    platform.environment = vec![("MIMALLOC_ARENA_RESERVE", "32MiB".into())];
    platform.create_topic("questions", 4, &[]);
    platform
}

#[test]
fn a_batch_that_cannot_be_unpacked_gets_a_dead_letter_and_the_stream_goes_on() {
    let platform = capped();
    let huge = vec![b' '; 120 << 20];
    let [before, beside, between, after] =
        ["before", "beside", "between", "after"].map(|id| question(id, OPINION).to_string().into_bytes());
    let batches: [Vec<&[u8]>; 5] =
        [vec![&before], vec![&beside, &huge, &beside], vec![&between], vec![&huge], vec![&after]];
    send_batches(&platform, batches, 3);
    let _daemon = platform.start("a");
    platform.drain();

    let mut decided = Vec::from_iter(platform.read("decisions").into_iter().map(|record| record.key));
    decided.sort();
    assert_eq!(decided, [&b"after"[..], b"before", b"between"]);
    let letters = platform.run(&["dead-letters"]);
    let mut reasons = Vec::from_iter(letters.lines().map(|line| line.parse::<Value>().unwrap()["reason"].to_string()));
    reasons.sort();
    assert!(
        matches!(&reasons[..], [a, b] if a.contains("offsets 1 to 3") && b.contains("offsets 5 to 5")),
        "{reasons:?}"
    );
    assert!(letters.contains(&platform.topic("questions")));
}

#[test]
fn a_compressed_backlog_is_unpacked_a_little_at_a_time() {
    const EVENTS: usize = 2500;
    let platform = capped();
    let event = format!(r#"{{"type": "page_view", "question_id": "q", "body": "{}"}}"#, "word ".repeat(100_000));
    send_batches(&platform, std::iter::repeat_n(vec![event.as_bytes(); 100], EVENTS / 100), 1);
    let mut greedy = platform.spawn_with("a", &["kafka.properties.fetch_max_bytes=52428800"]);
    assert!(!greedy.exited().success(), "with the library's own size of fetch, the cap is reached");

    let mut daemon = platform.start("a");
    platform.drain();
    assert_eq!(daemon.exit_status(), None);
}
