//! The commands that look into a running cluster.

use serde_json::{Value, json};

use crate::support::{Platform, wait_until};
use crate::traffic::{FACT, OPINION, event, question};

#[test]
fn show_explains_a_route_until_the_text_is_erased_and_model_try_changes_nothing() {
    let platform = Platform::new(&["learning.enabled=false"]);
    let _daemon = platform.start("a");
    let run = |args: &[&str]| platform.run(args).parse::<Value>().unwrap();
    platform.publish(&[
        question("q1", OPINION),
        event("question", "q1", json!({"title": FACT, "community": "other"})),
        event("label", "q1", json!({"orientation": "objective", "community": "other"})),
    ]);
    platform.drain();
    platform.publish([&event("answer", "q1", json!({"answer_id": 1, "body": "I love mine."}))]);
    platform.drain();

    let shown = run(&["show", "q1"]);
    assert_eq!(
        json!([shown["title"], shown["decision"]["revision"], shown["revisions"][0]["stage"]]),
        json!([OPINION, 2, "question"])
    );
    let explained = 1.0 / (1.0 + (-shown["explanation"]["log_odds"].as_f64().unwrap()).exp());
    assert!((explained - shown["decision"]["p_subjective"].as_f64().unwrap()).abs() < 1e-3);
    assert_eq!(run(&["show", "q1", "--community", "other"])["decision"]["reason"], "label");
    assert_eq!(platform.askroute().args(["show", "absent"]).output().unwrap().status.code(), Some(1));

    // A model that knows nothing says 0.5, which is the users' route.
    let (blank, live) = (platform.path("blank"), run(&["model", "show"]));
    platform.run(&["train", "--blank", "--output", blank.to_str().unwrap()]);
    let tried = run(&["model", "try", blank.to_str().unwrap()]);
    assert_eq!(
        json!([tried["threads"], tried["live"]["accuracy"], tried["candidate"]["accuracy"]]),
        json!([2, 1.0, 0.0])
    );
    assert_eq!(json!([tried["routes_changed"], tried["changes"][0]["community"]]), json!([1, "other"]));
    assert_eq!(run(&["model", "show"]), live);

    platform.publish([&event("deleted", "q1", json!({}))]);
    platform.drain();
    let erased = run(&["show", "q1"]);
    assert!(erased["decision"]["stage"] == "deleted" && !erased.to_string().contains("espresso"));
}

#[test]
fn a_sheet_goes_out_and_back_and_its_audit_gives_the_live_figure() {
    let platform = Platform::new(&[]);
    let daemon = platform.start("a");
    let ask = |id: usize, community| {
        event("question", &format!("00{id}"), json!({"title": ([OPINION, FACT][id % 2]), "community": community}))
    };
    platform.publish(&Vec::from_iter((0..12).flat_map(|id| [ask(id, "cafe"), ask(id, "other")])));
    platform.drain();

    let sheet = platform.run(&["label", "pick", "--community", "cafe", "-n", "2", "--audit", "8"]);
    std::fs::write(platform.path("sheet"), sheet.replace("\n\"\",", "\ns,")).unwrap();
    platform.run(&["label", "submit", platform.path("sheet").to_str().unwrap()]);
    wait_until("the audit", || daemon.metric("askroute_audit_threads{by=\"person\",community=\"cafe\"}") == 8.0);
    platform.drain();
    let exported =
        Vec::from_iter(platform.run(&["label", "export"]).lines().map(|line| line.parse::<Value>().unwrap()));
    assert_eq!(exported.len(), 10);
    assert!(exported.iter().all(|thread| thread["community"] == "cafe" && thread["label"] == "subjective"));

    let accuracy = || platform.run(&["model", "show"]).parse::<Value>().unwrap()["accuracy"].clone();
    let audited = accuracy();
    let [low, estimate, high] = ["low", "accuracy", "high"].map(|name| audited[0][name].as_f64().unwrap());
    assert!(low < estimate && estimate < high && (0.25..=0.75).contains(&estimate), "{audited}");
    assert_eq!(daemon.metric("askroute_audit_accuracy_ratio{bound=\"low\""), low);
    let blank = platform.path("blank");
    askroute::model::Model::default().save(&blank).unwrap();
    let tried: Value = platform.run(&["model", "try", blank.to_str().unwrap()]).parse().unwrap();
    assert_eq!(tried["audit"], json!({"threads": 8, "first_routes": estimate, "candidate": 1.0}));
    platform.run(&["model", "publish"]);
    assert_eq!(accuracy(), audited, "another model does not undo how questions were routed");
    assert_eq!(
        platform.run(&["label", "pick", "--community", "cafe", "-n", "0", "--audit", "9"]).lines().count(),
        1 + 4
    );
}
