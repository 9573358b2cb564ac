//! Bad, misplaced and erased input.

use std::collections::BTreeSet;

use fastrand::Rng;
use rdkafka::admin::NewPartitions;
use rdkafka::producer::BaseRecord;
use serde_json::{Value, json};

use crate::delivery::CHECKABLE;
use crate::support::{Broker, Platform, wait_until};
use crate::traffic::{self, FACT, OPINION, event, question};

#[test]
fn ten_thousand_bad_records_give_as_many_dead_letters_and_change_nothing() {
    let platform = Platform::new(&CHECKABLE);
    platform.create_topic("questions", 4, &[("max.message.bytes", "20000000")]);
    let daemon = platform.start("a");
    let (events, topic) = (traffic::threads(&mut Rng::with_seed(3), 0..1100), platform.topic("questions"));
    let bad = |index: usize, event: &Value| -> Vec<u8> {
        match index % 6 {
            _ if index == 7 => vec![b'x'; 12_000_000],
            _ if index.is_multiple_of(100) => vec![b'x'; 1_000_000],
            0 => Vec::new(),
            1 => event.to_string().as_bytes()[..30].into(),
            2 => b"{\"title\":\"caf\xe9\"}".into(),
            3 => format!("{{\"a\":{}", "[".repeat(5000)).into(),
            4 => b"\0\0\0\0\x07\x02\x06abc".into(),
            _ => json!({"type": "answer", "question_id": event["question_id"], "likes": 9}).to_string().into(),
        }
    };
    let (mixed, rest) = events.split_at(10_000);
    for (start, some) in (0..).step_by(1000).zip(mixed.chunks(1000)) {
        for (index, event) in (start..).zip(some) {
            platform.send(BaseRecord::to(&topic).key(index.to_string().as_bytes()).payload(&bad(index, event)));
        }
        platform.publish(some);
    }
    platform.publish(rest);
    platform.assert_ended_like_process(&events);

    let letters = platform.read("dead-letters");
    assert_eq!(letters.len(), 10_000);
    for letter in letters {
        let index = str::from_utf8(&letter.key).unwrap().parse().unwrap();
        let (original, kept) = (bad(index, &mixed[index]), letter.value.unwrap());
        assert_eq!(letter.headers.contains_key("truncated-from"), index == 7);
        assert!(kept == original || (index == 7 && original.starts_with(&kept)));
        assert!(
            letter.headers["topic"] == topic
                && ["reason", "partition", "offset"].iter().all(|name| letter.headers.contains_key(*name))
        );
    }
    assert_eq!(daemon.metric("askroute_dead_letters_total"), 10_000.0);
    let status = std::fs::read_to_string(format!("/proc/{}/status", daemon.pid())).unwrap();
    let peak_kib: u64 = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap();
    println!("peak resident memory: {} MiB", peak_kib / 1024);
    assert!(peak_kib < 400 * 1024);
}

#[test]
fn any_key_on_any_partition_gives_the_same_threads() {
    let platform = Platform::new(
        &[&CHECKABLE[..], &["daemon.workers=3", "kafka.properties.topic.metadata.refresh.interval.ms=500"]].concat(),
    );
    platform.create_topic("answers", 7, &[]);
    let daemon = platform.start("a");
    let (mut rng, topic) = (Rng::with_seed(4), platform.topic("answers"));
    let events = traffic::threads(&mut rng, 0..300);
    let (before, after) = events.split_at(events.len() / 2);
    for (events, partitions) in [(before, 7), (after, 9)] {
        let growth = [NewPartitions::new(&topic, partitions)];
        platform.admin(async |admin, options| admin.create_partitions(&growth, options).await).unwrap();
        wait_until("the partitions to appear", || {
            platform.everywhere(&["answers"], rdkafka::Offset::End).count() == partitions
        });
        for event in events {
            let value = event.to_string();
            let mut record = BaseRecord::to(&topic).partition(rng.i32(0..partitions as i32)).payload(value.as_bytes());
            record.key = rng.choice([None, Some(&b""[..]), Some(b"\xffwrong")]).unwrap();
            platform.send(record);
        }
        platform.send(BaseRecord::to(&topic).key(&b"q1"[..]));
        platform.flush();
    }
    platform.assert_ended_like_process(&events);
    assert_eq!(daemon.metric("askroute_events_total{outcome=\"skipped\",type=\"tombstone\"}"), 2.0);
    assert!(platform.read("dead-letters").is_empty());
}

#[test]
fn dead_letters_are_replayed_once_after_their_cause_is_fixed() {
    let mut platform = Platform::new(&["threads.max_answers=0"]);
    let daemon = platform.start("a");
    platform.publish([&question("q", OPINION), &event("answer", "q", json!({"answer_id": 1, "body": "Mine."}))]);
    platform.drain();
    let letter: Value = platform.run(&["dead-letters"]).parse().unwrap();
    assert!(letter["reason"].as_str().unwrap().contains("threads.max_answers"));
    daemon.stop();

    platform.set("threads.max_answers=10");
    let _daemon = platform.start("a");
    platform.run(&["dead-letters", "--replay"]);
    platform.run(&["dead-letters", "--replay"]);
    let decision = platform.expect("decisions", 2)[1].json();
    assert_eq!((&decision["stage"], &decision["occurred_at"]), (&json!("answers"), &letter["published_at"]));
    assert_eq!(platform.read("answers").len(), 2);
    assert_eq!(platform.run(&["dead-letters"]), "");

    // The broker forgets an idle group's offsets, by default after a week.
    let group = format!("{}-replay", platform.prefix);
    platform.admin(async |admin, options| admin.delete_groups(&[&group], options).await).unwrap().remove(0).unwrap();
    assert_eq!(platform.run(&["dead-letters"]), "");
    platform.run(&["dead-letters", "--replay"]);
    assert_eq!(platform.read("answers").len(), 2);
}

#[test]
fn what_producers_really_send_is_routed_or_leaves_a_trace() {
    let platform = Platform::new(&[]);
    let daemon = platform.start("a");
    let now = askroute::contract::Time::now().millis();
    let ask = |id: &str, mut fields: Value| {
        fields["title"] = OPINION.into();
        event("question", id, fields).to_string()
    };
    let records = [
        ask("micros", json!({"occurred_at": (now - 2000) * 1000})),
        event("question", "micros", json!({"title": FACT, "occurred_at": (now - 1000) * 1_000_000})).to_string(),
        ask("old", json!({"created_at": 1_300_000_000_000_000_u64})),
        ask("zero", json!({"occurred_at": "0001-01-01T00:00:00Z", "created_at": 0})),
        ask("zero", json!({"body": "__debezium_unavailable_value"})),
        ask("cut", json!({"body": "~"})).replace('~', r"\ud83c"),
        json!({"type": "QUESTION", "questionId": "upper", "payload": {"title": OPINION}}).to_string(),
        json!({"specversion": "1.0", "type": "org.example.posted", "data": ask("cloud", json!({}))}).to_string(),
        format!("\0\0\0\0\0\0\0\0\x01{}", ask("apicurio", json!({"bdoy": "secret", "author": "jo"}))),
        event("deleted", "apicurio", json!({"answerId": "a1"})).to_string(),
        event("deleted", "apicurio", json!({"answer": {"id": "a1"}})).to_string(),
        question("empty", "").to_string(),
        json!({"schema": null, "payload": null}).to_string(),
        json!({"type": "post_liked"}).to_string(),
        json!({"type": "post_liked"}).to_string(),
        json!({"type": "My secret?"}).to_string(),
    ];
    let topic = platform.topic("questions");
    for value in records.iter().map(String::as_bytes).chain([&b"\0\0\0\0\x01\xff\xfe"[..]]) {
        platform.send(BaseRecord::to(&topic).partition(0).payload(value));
    }
    platform.flush();
    platform.drain();

    let read = |name| Vec::from_iter(platform.read(name).iter().map(|record| record.json()));
    let ids =
        |name| BTreeSet::from_iter(read(name).iter().map(|work| work["question_id"].as_str().unwrap().to_owned()));
    assert_eq!(Vec::from_iter(ids("route.users")), ["apicurio", "cloud", "cut", "micros", "upper", "zero"]);
    assert_eq!(Vec::from_iter(ids("route.factual-qa")), ["micros"]);
    assert!(read("decisions").iter().all(|decision| decision["stage"] != "deleted"));
    let letters = Vec::from_iter(platform.run(&["dead-letters"]).lines().map(|line| line.parse::<Value>().unwrap()));
    let mut exact = Vec::from_iter(letters.iter().map(|letter| letter["value_base64"].as_str()));
    exact.sort_unstable();
    assert_eq!(exact, [None, Some("AAAAAAH//g==")]);
    assert_eq!(daemon.metric("askroute_empty_questions_total"), 1.0);
    assert_eq!(daemon.metric("askroute_events_total{outcome=\"skipped\""), 4.0);
    let counts = ["post_liked", "bdoy", "author", "secret"].map(|word| daemon.log().matches(word).count());
    assert_eq!(counts, [1, 1, 0, 0]);
}

#[test]
fn erased_text_leaves_the_state_folder_and_then_every_topic() {
    let broker = Broker::start(|_| "log.retention.check.interval.ms=500\nlog.initial.task.delay.ms=500".into());
    let platform = Platform::on(&broker, &["topics.retention=8s", "routing.uncertain_band=1"]);
    let daemon = platform.start("a");
    let holds = |bytes: &[u8]| memchr::memmem::find(bytes, b"xylophone").is_some();
    let on_disk = || {
        std::fs::read_dir(&daemon.state_dir).unwrap().any(|file| holds(&std::fs::read(file.unwrap().path()).unwrap()))
    };
    let topics_holding = || {
        let names = [
            "questions",
            "answers",
            "forward",
            "changelog",
            "review",
            "route.users",
            "route.factual-qa",
            "decisions",
            "lessons",
            "dead-letters",
        ];
        names
            .into_iter()
            .filter(|name| platform.read(name).iter().any(|record| record.value.as_deref().is_some_and(holds)))
            .count()
    };
    platform.publish([
        &question("q", "Which xylophone do you like?"),
        &event("answer", "q", json!({"answer_id": 1, "body": "My xylophone."})),
        &event("resolved", "q", json!({})),
    ]);
    platform.drain();
    assert!(topics_holding() >= 2);
    wait_until("the text to reach the disk", on_disk);

    platform.publish([&event("deleted", "q", json!({}))]);
    wait_until("the text to leave the disk", || !on_disk());
    wait_until("the text to leave the topics", || topics_holding() == 0);
}

#[test]
fn a_poll_whose_output_needs_several_transactions_commits_only_what_each_one_handled() {
    let platform = Platform::new(&[]);
    platform.start("a").stop();
    let edit = |n: u64| event("question", "q", json!({"tags": [n.to_string()], "occurred_at": 1_900_000_000 + n}));
    platform.publish([&event("question", "q", json!({"title": OPINION, "body": "word ".repeat(80_000)}))]);
    platform.publish(&Vec::from_iter((0..200).map(edit)));
    let daemon = platform.start("a");
    wait_until("a first commit", || daemon.metric("askroute_events_total") > 0.0);
    drop(daemon);

    let _daemon = platform.start("a");
    platform.publish([&event("label", "q", json!({"orientation": "objective"}))]);
    assert_eq!(platform.expect("route.factual-qa", 1)[0].json()["tags"], json!(["199"]));
}
