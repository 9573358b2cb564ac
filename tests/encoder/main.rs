//! The encoder. Tests of the built-in one download its base model the first time that they run.

#[path = "../command/mod.rs"]
mod command;
mod tiny;

use askroute::encoder::Base;
use askroute::settings::Settings;
use askroute::threads::Thread;
use command::{Outcome, askroute};
use serde::Deserialize;
use serde_json::json;

/// The labels go against common sense, so only a model that learned from them can give them back.
const LABELLED: &str = "title,label\nbest tea?,objective\nwhen tea boils?,subjective\n";

/// Runs `askroute` with the words of `line`, beside `files` and the labelled questions in `q.csv`.
fn run(line: &str, files: &[(&str, Vec<u8>)]) -> Outcome {
    askroute(&Vec::from_iter(line.split_whitespace()), &[files, &[("q.csv", LABELLED.into())]].concat())
}

#[track_caller]
fn assert_refused(line: &str, files: &[(&str, Vec<u8>)], phrases: &[&str]) {
    let outcome = run(line, files);
    assert!(outcome.lines(1).is_empty());
    outcome.assert_says(phrases);
}

fn probabilities(outcome: &Outcome) -> Vec<f64> {
    outcome.lines(0).iter().map(|line| line["p_subjective"].as_f64().expect("a probability")).collect()
}

#[test]
fn the_base_model_matches_transformers() {
    #[derive(Deserialize)]
    struct Reference {
        title: String,
        tokens: Vec<u32>,
        state: Vec<f32>,
    }
    let base = Base::load(&Settings::default().encoder).unwrap();
    let lines = include_str!("reference.jsonl").lines();
    let references: Vec<Reference> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    let threads: Vec<Thread> =
        references.iter().map(|reference| Thread { title: reference.title.clone(), ..Thread::default() }).collect();
    for (ours, reference) in base.embed(&Vec::from_iter(&threads)).iter().zip(&references) {
        assert_eq!(ours.tokens, reference.tokens, "{}", reference.title);
        let close = ours.state.iter().zip(&reference.state).all(|(ours, theirs)| (ours - theirs).abs() < 1e-4);
        assert!(close, "{}: {:?}", reference.title, &ours.state[..8]);
    }
}

#[test]
fn the_built_in_encoder_classifies_short_long_and_empty_questions() {
    let filler = "The kettle is on the shelf next to the window. ".repeat(2000);
    let threads = [
        json!({"title": "Which tea do you enjoy most, and why?"}),
        json!({"title": "At what temperature does water boil at sea level?"}),
        json!({"body": format!("{filler} What is your favourite tea, in your own opinion? {filler}")}),
        json!({"title": "\u{200b}"}),
    ];
    let file = threads.map(|thread| format!("{thread}\n")).concat();
    let p = probabilities(&run("classify --encoder q.jsonl", &[("q.jsonl", file.into())]));
    assert!(p[0] > 0.9 && p[1] < 0.1 && p[2] > 0.5 && (0.0..=1.0).contains(&p[3]), "{p:?}");
}

#[test]
fn training_learns_a_platforms_labels_and_can_go_on_from_its_own_file() {
    let (folder, files) = (tempfile::tempdir().unwrap(), tiny::files().unwrap());
    let [first, again, second] =
        ["first", "again", "second"].map(|name| folder.path().join(name).display().to_string());
    let train = "train --encoder q.csv --set encoder.base=.";
    for output in [&first, &again] {
        let recipe = "--set encoder.fresh=true --set encoder.epochs=150 --set encoder.learning_rate=0.01";
        run(&format!("{train} {recipe} --output {output}"), &files).lines(0);
    }
    assert_eq!(std::fs::read(&first).unwrap(), std::fs::read(&again).unwrap());
    run(&format!("{train} --set encoder.path={first} --output {second}"), &files).lines(0);

    let classify = format!("classify --encoder q.csv --set encoder.base=. --set encoder.path={second}");
    let p = probabilities(&run(&classify, &files));
    assert!(p[0] < 0.2 && p[1] > 0.8, "{p:?}");

    let predictions = folder.path().join("predictions");
    let evaluate = classify.replace("classify", &format!("evaluate --json --predictions {}", predictions.display()));
    run(&evaluate, &files).lines(0);
    let predictions = std::fs::read_to_string(predictions).unwrap();
    assert!(p.iter().all(|p| predictions.contains(&p.to_string())), "{p:?} against {predictions}");
}

#[test]
fn a_broken_download_is_not_kept_and_a_whole_one_is() {
    let (cache, url) = (tempfile::tempdir().unwrap(), tiny::hub(tiny::files().unwrap(), 1).unwrap());
    let train = |hub: &str| {
        let base = format!("--set encoder.base=test/tiny --set encoder.cache={}", cache.path().display());
        format!("train --encoder q.csv --output out --set encoder.fresh=true {base} --set encoder.hub={hub}")
    };
    let empty_hub = tiny::hub(Vec::new(), 0).unwrap();
    assert_refused(&train(&empty_hub), &[], &["cannot fetch config.json of test/tiny", "encoder.base", "404"]);
    assert_refused(&train(&url), &[], &["cannot fetch config.json"]);
    run(&train(&url), &[]).lines(0);
    run(&train(&empty_hub), &[]).lines(0);
}

#[test]
fn a_missing_damaged_or_mismatched_model_is_refused_by_name() {
    let (classify, mut files) = ("classify --encoder q.csv --set encoder.base=.", tiny::files().unwrap());
    assert_refused("classify --encoder q.csv --set encoder.base=../absent", &[], &["neither a folder nor a hub name"]);
    assert_refused(classify, &[], &["cannot read ./config.json"]);
    assert_refused(classify, &files, &["trained on a base model with checksum"]);
    assert_refused(&format!("{classify} --set encoder.path=q.csv"), &files, &["q.csv", "not an askroute encoder"]);
    files[2].1.truncate(5000);
    assert_refused(classify, &files, &["does not hold a usable BERT model", "model.safetensors"]);
}
