//! The released build is stopped in mid-stream, and this one goes on from what it left.

use std::path::PathBuf;
use std::process::Command;

use askroute::contract::CommunityKey;
use askroute::model::Model;
use askroute::model::text::Features;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Platform, wait_until};
use crate::traffic::{self, FACT, OPINION, event, question};

fn released_build() -> PathBuf {
    let output = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/build-released")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}

#[test]
fn nothing_is_lost_or_repeated_and_old_lessons_are_retracted_exactly() {
    // The checker needs the whole lesson log, so none of it is cut.
    let mut platform = Platform::new(&["model.snapshot_every=100", "model.snapshots_kept=1000"]);
    let this_build = std::mem::replace(&mut platform.binary, released_build());
    let released = platform.start("a");

    // The two builds read this markup differently, so a retraction shows which reading it used.
    let body =
        "<aside class='quote'><blockquote>Zorbling is grand.</blockquote></aside><p>Is quibbet zorbling fun?</p>";
    let marked_up =
        |id: &str| event("question", id, json!({"title": "Zorbling &amp; me", "body": body, "body_format": "html"}));
    let label = |id: &str, orientation: &str| event("label", id, json!({"orientation": orientation}));
    // The released build took these for the year 9999, after which nothing could change them.
    let in_microseconds = |mut event: Value| {
        event["occurred_at"] = json!(1_767_225_600_000_000_i64);
        event
    };
    let answer = event("answer", "stuck", json!({"answer_id": 1, "body": "I love mine."}));
    let prelude =
        [marked_up("taught"), label("taught", "subjective"), question("kept", FACT), label("kept", "objective")];
    platform.publish(prelude.iter().chain(&[in_microseconds(question("stuck", OPINION)), in_microseconds(answer)]));
    let traffic = traffic::threads(&mut Rng::with_seed(3), 0..1500);
    let (early, late) = traffic.split_at(traffic.len() / 2);
    platform.publish(early);
    wait_until("a snapshot", || released.metric("askroute_snapshots_total") > 0.0);
    platform.publish(late);
    drop(released);

    let export = |platform: &Platform| {
        platform.run(&["model", "export", "--output", platform.path("model").to_str().unwrap()]);
        Model::load(Some(&platform.path("model"))).unwrap()
    };
    wait_until("its last transaction to end", || platform.held_back("lessons") == 0);
    let learned = export(&platform);
    platform.binary = this_build;
    // The lessons since the last snapshot are labelled by this build's rules, which may weigh some a little otherwise.
    let taught = |model: &Model| model.communities[&CommunityKey::UNNAMED].question_counts.totals();
    let (before, after) = (taught(&learned), taught(&export(&platform)));
    assert!(
        before.iter().zip(after).all(|(&before, after)| before.abs_diff(after) < before / 20),
        "{before:?} {after:?}"
    );

    let _daemon = platform.start("a");
    platform.drain();
    let count =
        |model: &Model| model.unnamed().score_question(Features::default().read_question("quibbet", "")).learned;
    assert!(count(&export(&platform)) > 0.0);
    platform.publish(&[
        event("deleted", "taught", json!({})),
        question("stuck", FACT),
        event("resolved", "stuck", json!({})),
    ]);
    platform.drain();
    wait_until("open transactions to end", || platform.held_back("decisions") + platform.held_back("lessons") == 0);

    // This fails on a gap or a repeat in any thread's revisions, and on a retraction with other features.
    let endings = platform.endings("read_committed").unwrap();
    let is_deleted = |id: &Value| {
        traffic.iter().any(|it| it["type"] == "deleted" && it["answer_id"].is_null() && it["question_id"] == *id)
    };
    let mut ids = traffic.iter().filter(|it| it["title"].is_string()).map(|it| &it["question_id"]);
    assert!(
        ids.all(|id| endings
            .get(id.as_str().unwrap())
            .map_or_else(|| is_deleted(id), |ending| ending[0] != "question"))
    );
    assert_eq!(endings["kept"][0], "labelled");
    // Its route depends on which lessons had been learned by then, so the stored text shows that the edit applied.
    let stored = platform.read("changelog").into_iter().rfind(|record| record.key.ends_with(b"stuckQ"));
    assert!(String::from_utf8_lossy(&stored.unwrap().value.unwrap()).contains(FACT));
    let decisions = platform.read("decisions").into_iter().map(|record| record.json());
    let by_released = decisions.filter(|decision| decision.get("reason").is_none()).count();
    assert!(by_released > 0 && !endings.contains_key("taught"));
}
