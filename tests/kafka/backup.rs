//! The steps of "Restoring" in docs/operations.md.

use std::collections::BTreeSet;
use std::time::Duration;

use askroute::contract::Time;
use serde_json::{Value, json};

use crate::restore::{delete_topics, revisions, used_once};
use crate::support::Platform;
use crate::traffic::{OPINION, event, question};

fn label(id: &str, orientation: &str) -> Value {
    event("label", id, json!({"orientation": orientation}))
}

fn model_checksum(platform: &Platform) -> Value {
    platform.run(&["model", "show"]).parse::<Value>().unwrap()["checksum"].take()
}

fn paged(platform: &Platform) -> Vec<String> {
    platform.drain();
    let mut ids = Vec::from_iter(platform.read("route.users").into_iter().map(|it| String::from_utf8(it.key).unwrap()));
    ids.sort();
    ids
}

#[test]
fn a_restore_catches_up_from_the_inputs_and_pages_nobody_twice() {
    let mut platform = used_once(&[]);
    let backup = platform.path("backup").display().to_string();
    platform.run(&["backup", &backup]);
    let daemon = platform.start("a");
    platform.publish([&question("since", OPINION)]);
    platform.drain();
    daemon.stop();
    let stopped_at = Time::now();
    std::thread::sleep(Duration::from_millis(2));
    platform.publish([&question("meanwhile", OPINION)]);

    assert!(platform.refusal(&["restore", &backup]).contains("has been written to"));
    delete_topics(&platform, &["forward", "changelog", "lessons", "snapshots"]);
    platform.run(&["restore", &backup]);
    platform.set(&format!("routing.muted_before={stopped_at}"));
    let _daemon = platform.start("a");
    assert_eq!(paged(&platform), ["meanwhile", "q", "since"]);
    platform.publish([&question("since", OPINION)]);
    assert_eq!(paged(&platform).len(), 3);
    assert_eq!(revisions(&platform), [1; 4], "only the decision that came after the backup is repeated");
}

#[test]
fn a_backup_carries_the_threads_and_all_that_was_learned_to_other_topics() {
    let old = Platform::new(&[]);
    let ids = Vec::from_iter((0..20).map(|id| id.to_string()));
    let daemon = old.start("a");
    old.publish(&Vec::from_iter(ids.iter().flat_map(|id| [question(id, OPINION), label(id, "subjective")])));
    old.publish([&question("erased", "A secret?")]);
    old.drain();
    old.publish([&event("deleted", "erased", json!({}))]);
    let decided = revisions(&old).len();
    daemon.stop();
    let backup = old.path("backup").display().to_string();
    old.run(&["backup", &backup]);

    let (new, bytes) = (Platform::new(&["topics.partitions=3"]), std::fs::read(&backup).unwrap());
    let content = zstd::decode_all(bytes.strip_prefix(b"askroute backup 1\n").unwrap()).unwrap();
    let content = String::from_utf8_lossy(&content);
    assert!(content.contains(OPINION) && !content.contains("A secret?"));
    let damaged = old.path("damaged").display().to_string();
    std::fs::write(&damaged, &bytes[..bytes.len() - 2]).unwrap();
    assert!(new.refusal(&["restore", &damaged]).contains("is damaged"));
    new.run(&["restore", &backup]);
    assert_eq!(model_checksum(&new), model_checksum(&old));

    let _daemon = new.start("a");
    new.publish(&Vec::from_iter(ids.iter().map(|id| label(id, "objective"))));
    let next_revision = (decided as u64 - 2) / ids.len() as u64 + 1;
    assert_eq!(BTreeSet::from_iter(revisions(&new)), [next_revision].into());
    assert_eq!(new.read("route.factual-qa").len(), ids.len());
}

#[test]
fn no_backup_is_written_while_threads_change() {
    let platform = used_once(&[]);
    let (_daemon, backup) = (platform.start("a"), platform.path("backup"));
    let refusal = std::thread::scope(|scope| {
        let backing_up = scope.spawn(|| platform.refusal(&["backup", backup.to_str().unwrap()]));
        for id in (0..).take_while(|_| !backing_up.is_finished()) {
            platform.publish([&question(&id.to_string(), OPINION)]);
        }
        backing_up.join().unwrap()
    });
    assert!(refusal.contains("stop every instance") && !backup.exists(), "{refusal}");
}
