use askroute::model::Model;

use super::{askroute, mean_f1, report};

#[test]
fn every_method_learns_and_its_file_scores_as_it_did_in_memory() {
    let folder = tempfile::tempdir().unwrap();
    let model = folder.path().join("model");
    let path = model.display();
    for (method, daemon_runs_it) in [
        ("naive-bayes", true),
        ("naive-bayes --signals V+S+AN", true),
        ("naive-bayes --features word-ngrams --weights tf-idf --unit q_bestans", false),
        ("naive-bayes --features words --heuristics length,clues,entities", false),
        ("svm --unit q_allans", true),
        ("svm --features pos-ngrams --keep-case --weights binary", false),
        ("ge", true),
        ("co-training --picks 20 --unit q_allans --learner naive-bayes", true),
        ("co-training --picks 20 --unit q_bestans --features words-chars --combine confidence", false),
    ] {
        let trained = askroute(&format!("train train archive --output {path} --method {method}"));
        assert_eq!(trained.code, Some(0), "{method}: {}", trained.stderr);
        assert_eq!(trained.stderr.contains("The daemon cannot: it "), !daemon_runs_it, "{method}");
        match Model::load(Some(&model)) {
            Ok(_) => assert!(daemon_runs_it, "{method}"),
            Err(error) => assert!(format!("{error:#}").contains("only classify and evaluate"), "{method}"),
        }
        let stored = report(&format!("test --with-answers --model {path}"));
        let in_memory = report(&format!("test --with-answers --train train --train archive --method {method}"));
        assert_eq!(stored["calibration"], in_memory["calibration"], "{method}");
        assert!(mean_f1(&stored) > 0.85, "{method}: {}", mean_f1(&stored));
    }
}

#[test]
fn signals_teach_with_no_label_at_all() {
    assert!(mean_f1(&report("test --train archive --method naive-bayes --signals AN+S")) > 0.85);
    let one_sided = askroute("train archive --output model --method naive-bayes --signals AN");
    assert_eq!(one_sided.code, Some(1));
    one_sided.assert_says(&["labelled objective by the chosen signals"]);
}

#[test]
fn classify_opens_a_baseline_and_reads_answers_only_on_request() {
    let folder = tempfile::tempdir().unwrap();
    let model = folder.path().join("model").display().to_string();
    askroute(&format!("train train --output {model} --method svm --features words --unit all_ans")).lines(0);
    askroute(&format!("classify test --model {model}")).assert_says(&["add --with-answers"]);
    let lines = askroute(&format!("classify test --model {model} --with-answers")).lines(0);
    let right =
        lines.iter().zip(["factual_qa", "users"].iter().cycle()).filter(|(line, route)| line["route"] == **route);
    assert!(lines.len() == 60 && right.count() > 54);
}

#[test]
fn options_that_would_do_nothing_are_refused() {
    for (options, message) in [
        ("--features words", "need --method"),
        ("--method svm --picks 5", "need --method co-training"),
        ("--method svm --keep-case", "--keep-case needs"),
        ("--method svm --cost 0", "--cost must be"),
        ("--method svm --signals V+X", "`X` is not a signal"),
        ("--method ge", "add an archive"),
        ("--method svm --heuristics clues --lexicon test", "test:1: a clue is one word"),
    ] {
        let refused = askroute(&format!("train train --output model {options}"));
        assert_ne!(refused.code, Some(0), "{options}");
        refused.assert_says(&[message]);
    }
}

#[test]
fn the_experiments_say_what_data_they_need() {
    askroute("reproduce train").assert_says(&["60 subjective, 60 objective and 0 with no label"]);
}

#[test]
fn every_experiment_runs() {
    let document = askroute("reproduce train archive --json").lines(0).remove(0);
    let sections = document["sections"].as_array().unwrap();
    let titles: Vec<_> =
        sections.iter().map(|section| section["title"].as_str().unwrap().split(':').next().unwrap()).collect();
    let of_2008 = ["Table 2", "Section 4.2", "Table 3", "Table 4", "Figure 3", "Figure 4", "Figure 5"];
    let of_2012 = (1..=4).map(|table| format!("2012 Table {table}"));
    assert_eq!(titles, Vec::from_iter(of_2008.iter().map(|name| format!("2008 {name}")).chain(of_2012)));
    assert!(sections.iter().all(|section| section["rows"].as_array().unwrap().len() > 1));
    // Only the answers give these threads' class away for certain.
    let by_words = |unit: usize| sections[0]["rows"][unit][2].as_f64().unwrap();
    assert!(0.85 < by_words(0) && by_words(0) < by_words(2));
}
