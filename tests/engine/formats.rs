//! What a released askroute stored must open, whole, in every later one.

use std::path::PathBuf;

use askroute::model::Model;
use askroute::model::learning::{Taught, Update};
use askroute::model::text::Features;
use askroute::runtime::{LessonRecord, ModelReplica, Outgoing, Topic};
use serde_json::json;

use crate::traffic::{self, OPINION, event, question};
use crate::world::{DAY, World};

/// The folders of `tests/formats`, one for each release that changed a format.
const RELEASES: [&str; 2] = ["1", "2"];

type Changelogs = Vec<Vec<(Option<Vec<u8>>, Option<Vec<u8>>)>>;

fn folder(release: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests", "formats", release].iter().collect()
}

fn each_stored(name: &str) -> impl Iterator<Item = Vec<u8>> {
    RELEASES.into_iter().map(move |release| std::fs::read(folder(release).join(name)).unwrap())
}

#[test]
fn a_released_changelog_restores_every_part() {
    for bytes in each_stored("changelog") {
        let mut world = World::new("", 1, 0);
        let changelogs: Changelogs = postcard::from_bytes(&bytes).unwrap();
        let records = |records: Vec<_>| {
            records.into_iter().map(|(key, value)| Some(Outgoing { key, value, headers: Vec::new() }))
        };
        world.broker.borrow_mut().changelogs = changelogs.into_iter().map(|shard| records(shard).collect()).collect();

        world.turn_clock(DAY);
        let labelled = world.send(event("label", "open", json!({"orientation": "objective"}))).unwrap();
        assert_eq!(json!([labelled["revision"], labelled["signals"]["source"]]), json!([3, "objective"]));
        assert_eq!(world.json(Topic::FactualQa)[0]["title"], OPINION);
        world.send(event("reopened", "taught", json!({})));
        let retraction = world.records(Topic::Lessons).pop().unwrap().value.unwrap();
        assert!(
            matches!(LessonRecord::from_bytes(&retraction).unwrap(), LessonRecord::Lesson(update) if !update.teaches())
        );
        assert_eq!(world.send(question("deleted", OPINION)), None);
        world.wait(31 * DAY);
        assert_eq!(world.live_state().len(), 3, "a stub each");
    }
}

#[test]
fn released_lessons_snapshots_and_model_files_hold_the_same_model() {
    for ((lessons, snapshot), file) in each_stored("lessons").zip(each_stored("snapshot")).zip(each_stored("model")) {
        let entries: Vec<Vec<u8>> = postcard::from_bytes(&lessons).unwrap();
        assert_eq!(traffic::live_lessons(entries.iter().map(Vec::as_slice)).unwrap(), ["fact", "opinion"]);
        let (replica, model) = (ModelReplica::from_bytes(&snapshot).unwrap(), Model::from_bytes(&file).unwrap());
        assert_eq!(replica.version(), entries.len() as u64);
        assert!(*replica.learner().model() == model);
        let learned = |title| model.unnamed().score_question(Features::default().read_question(title, "")).learned;
        assert!(learned(OPINION) > 0.0 && learned(traffic::FACT) < 0.0);

        let mut learner = replica.learner().clone();
        assert_eq!((learner.report().lessons, learner.report().against_labels.threads), (2, 2));
        for entry in &entries {
            let LessonRecord::Lesson(update) = LessonRecord::from_bytes(entry).unwrap() else { continue };
            let [question, answers] = update.earlier_bags().map(Clone::clone);
            learner.apply(
                &Update::new(Some(Taught { thread: update.thread().clone(), question, answers }), None).unwrap(),
            );
        }
        let left = learner.model().communities.values().map(|learned| learned.question_counts.totals());
        assert_eq!(Vec::from_iter(left), [[0; 2]], "what a snapshot was taught can still be taken back");
    }
}

#[test]
#[ignore = "writes the folder of the last of RELEASES, after a format's version was raised"]
fn write_the_present_formats() {
    let folder = folder(RELEASES[RELEASES.len() - 1]);
    std::fs::create_dir(&folder).expect("released bytes are never written again");
    let write = |name: &str, bytes: Vec<u8>| std::fs::write(folder.join(name), bytes).unwrap();

    let mut world = World::new("", 1, 0);
    for id in ["open", "taught", "deleted"] {
        world.send(question(id, OPINION));
        world.send(event(
            "answer",
            id,
            json!({"answer_id": 1, "body": "I love mine.", "sources": ["https://a.example"]}),
        ));
    }
    world.send(event("resolved", "taught", json!({"best_answer_id": 1})));
    world.send(event("deleted", "deleted", json!({})));
    let pairs = |shard: &Vec<Option<Outgoing>>| {
        shard.iter().flatten().cloned().map(|record| (record.key, record.value)).collect()
    };
    let changelogs: Changelogs = world.broker.borrow().changelogs.iter().map(pairs).collect();
    write("changelog", postcard::to_stdvec(&changelogs).unwrap());

    let mut world = World::new("", 1, 0);
    for (id, title) in [("opinion", OPINION), ("fact", traffic::FACT), ("withdrawn", "Why?")] {
        world.send(question(id, title));
        world.send(event("label", id, json!({"orientation": "objective"})));
    }
    world.send(event("label", "opinion", json!({"orientation": "subjective"})));
    world.send(event("label", "withdrawn", json!({"orientation": "none"})));
    let mut entries: Vec<_> = world.records(Topic::Lessons).into_iter().filter_map(|record| record.value).collect();
    entries.extend([LessonRecord::Pause, LessonRecord::Resume].map(|entry| entry.to_bytes().unwrap()));
    let mut replica = ModelReplica::new(Model::default(), &world.shared.settings).unwrap();
    (0..).zip(&entries).for_each(|(offset, entry)| replica.apply(offset, &LessonRecord::from_bytes(entry).unwrap()));
    write("lessons", postcard::to_stdvec(&entries).unwrap());
    write("snapshot", replica.to_bytes().unwrap());
    write("model", replica.learner().model().to_bytes().unwrap());
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 4);
}
