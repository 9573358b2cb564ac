use serde_json::json;

use super::{askroute, command, mean_f1, report};

#[test]
fn figures_agree_with_what_classify_prints() {
    let lines = askroute("classify test").lines(0);
    let said_subjective =
        |class| lines.iter().skip(class).step_by(2).filter(|line| line["route"] == "users").count() as f64;
    let (wrongly, rightly) = (said_subjective(0), said_subjective(1));
    let report = report("test train");
    let (test, train) = (&report["files"][0], &report["files"][1]);
    assert_eq!(
        (&test["name"], &test["threads"], &report["pooled"]["threads"]),
        (&json!("test"), &json!(60), &json!(180))
    );
    assert!((test["subjective"]["recall"].as_f64().unwrap() - rightly / 30.0).abs() < 1e-9);
    assert!((test["subjective"]["precision"].as_f64().unwrap() - rightly / (rightly + wrongly)).abs() < 1e-9);
    let f1s = [test, train].map(|file| file["macro_f1"]["value"].as_f64().unwrap());
    assert!((mean_f1(&report) - (f1s[0] + f1s[1]) / 2.0).abs() < 1e-9);
    assert_eq!(report["categories"].as_array().unwrap().len(), 3);
    let source = json!({"signal": "source", "says": "objective", "threads": 90, "share": 0.5, "precision": 1.0});
    assert!(report["signals"].as_array().unwrap().contains(&source));
}

#[test]
fn cross_validation_learns_nothing_from_random_labels() {
    let mut rng = fastrand::Rng::with_seed(5);
    let rows = (0..400).map(|_| {
        let word: String = (0..12).map(|_| rng.lowercase()).collect();
        format!("{word},{}\n", ["objective", "subjective"][rng.usize(..2)])
    });
    let file = [("noise.csv", format!("title,label\n{}", rows.collect::<String>()))];
    let run = |training: [&str; 2]| {
        command::askroute(&[&["evaluate", "noise.csv", "--json", "--method", "svm"], &training[..]].concat(), &file)
    };
    assert!(mean_f1(&run(["--folds", "4"]).lines(0)[0]) < 0.6);
    let leaky = run(["--train", "noise.csv"]);
    assert!(mean_f1(&leaky.lines(0)[0]) > 0.95);
    leaky.assert_says(&["400 scored threads have a twin"]);
}

#[test]
fn the_default_trainer_is_cross_validated_with_and_without_answers() {
    let report = report("train --folds 3 --with-answers");
    assert_eq!((&report["subject"], report["folds"].as_array().unwrap().len()), (&json!("the default trainer"), 3));
    let gain = &report["answers"]["mean"];
    assert_eq!(gain["first"], report["mean_macro_f1"]["value"]);
    assert!(gain["first"].as_f64() > gain["second"].as_f64());
}

#[test]
fn a_rival_is_a_model_a_method_or_other_settings() {
    let difference = |options: &str| report(options)["against"]["mean"]["difference"].clone();
    assert_eq!(difference("test --against built-in"), json!({"value": 0.0, "low": 0.0, "high": 0.0}));
    let blind = difference("train --folds 3 --method svm --against '--method svm --features none --heuristics length'");
    assert!(blind["low"].as_f64().unwrap() > 0.2);
    askroute("evaluate test --train archive --method naive-bayes --signals AN+S --against '--set signals.theta=6'")
        .assert_says(&["labelled subjective by the chosen signals"]);
    askroute("evaluate test --against '--method svm'").assert_says(&["in --against", "add --folds"]);
    askroute("evaluate test --against '--metod svm'").assert_says(&["unexpected argument '--metod'"]);
}

#[test]
fn the_html_report_holds_every_plot_and_loads_nothing() {
    let page =
        askroute("evaluate train --folds 2 --method naive-bayes --unit q_allans --learning-curve --html -").stdout;
    for title in ["Scores", "What answers add", "By category", "Learning curve", "Calibration", "Routes by threshold"] {
        assert!(page.contains(&format!("aria-label=\"Plot: {title}\"")), "{title}");
    }
    assert!(page.starts_with("<!doctype html>") && !page.contains("http:") && !page.contains("src="));
}

#[test]
fn predictions_name_each_threads_fold() {
    let outcome = askroute("evaluate test --folds 4 --method svm --predictions - --json");
    let lines = outcome.lines(0);
    assert_eq!(lines.iter().filter(|line| line["fold"] == 4).count(), 15);
    assert_eq!((&lines[1]["id"], &lines[1]["label"]), (&json!("site1:1"), &json!("subjective")));
}

#[test]
fn what_cannot_be_scored_is_refused_with_its_cause() {
    askroute("evaluate archive").assert_says(&["no thread has a `label`"]);
    askroute("evaluate test --folds 61").assert_says(&["too few for 61 folds"]);
    askroute("evaluate test --method svm").assert_says(&["add --folds K or --train FILE"]);
    askroute("evaluate test --model test").assert_says(&["not an askroute model"]);
}
