//! The commands that look into a running cluster.

use serde_json::{Value, json};

use crate::support::Platform;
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
