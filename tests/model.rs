//! Training the fast model, and classifying with it.

mod command;

use std::io::Write;

use askroute::contract::Orientation::{self, Objective, Subjective};
use askroute::lab::training::{self, Options};
use askroute::model::text::Features;
use askroute::model::thread::{Answer, WholeThread};
use askroute::model::{Evidence, Model};
use askroute::settings::Settings;
use command::askroute;

const OPINION: &str = "What is your favourite film, and why do you love it?";
const FACT: &str = "What is the boiling point of nitrogen?";

fn thread(title: &str, label: Orientation) -> WholeThread {
    WholeThread { title: title.into(), label: Some(label), ..WholeThread::default() }
}

/// A word of its own for each number.
fn word(number: usize) -> String {
    number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'q')).collect()
}

fn fit(start: Option<&Model>, threads: &[WholeThread]) -> Model {
    training::refine(start, &Vec::from_iter(threads), &Options::default()).expect("both labels")
}

fn p_subjective(model: &Model, thread: &WholeThread) -> f64 {
    let signals = Settings::default().signals;
    model
        .unnamed()
        .judge(&Evidence::of_thread(thread, model, &signals, &mut Features::default()), &signals)
        .p_subjective
}

fn p_of_title(model: &Model, title: &str) -> f64 {
    p_subjective(model, &thread(title, Objective))
}

#[test]
fn a_few_threads_add_to_the_built_in_model_and_keep_what_it_knows() {
    let threads = [thread("zork blat", Subjective), thread("quux fnord", Objective)];
    let (built_in, fresh) = (Model::load(None).unwrap(), fit(None, &threads));
    let refined = fit(Some(&built_in), &threads);
    for model in [&fresh, &refined] {
        assert!(p_of_title(model, "zork blat") > 0.55 && p_of_title(model, "quux fnord") < 0.45);
    }
    assert!(p_of_title(&refined, OPINION) > 0.8 && p_of_title(&refined, FACT) < 0.2);
    assert!((p_of_title(&fresh, OPINION) - 0.5).abs() < 0.1);
    assert_eq!(refined.fusion, built_in.fusion);
}

#[test]
fn labels_that_contradict_the_built_in_model_win() {
    let pair =
        |n| [(OPINION, Objective), (FACT, Subjective)].map(|(t, label)| thread(&format!("{t} {}", word(n)), label));
    let model = fit(Some(&Model::load(None).unwrap()), &Vec::from_iter((0..10).flat_map(pair)));
    assert!(p_of_title(&model, OPINION) < 0.2 && p_of_title(&model, FACT) > 0.8);
}

#[test]
fn copies_of_a_question_earn_no_confidence() {
    let noise = Vec::from_iter((0..2000).map(|n| thread(&word(n % 100), Orientation::BOTH[n % 2])));
    // Nothing here carries over to a new question, so even those that it has seen stay in doubt.
    let model = fit(None, &noise);
    assert!(noise.iter().all(|thread| (p_subjective(&model, thread) - 0.5).abs() < 0.25));
}

#[test]
fn answers_count_only_where_they_tell_something() {
    let answered = |n: usize, kind: usize| WholeThread {
        answers: vec![Answer { body: ["See the manual.", "I love mine!"][kind % 2].into(), ..Answer::default() }],
        ..thread(&word(n), Orientation::BOTH[n % 2])
    };
    let gap = |kind: fn(usize) -> usize| {
        let model = fit(None, &Vec::from_iter((0..200).map(|n| answered(n, kind(n)))));
        p_subjective(&model, &answered(999, 1)) - p_subjective(&model, &answered(999, 0))
    };
    assert!(gap(|n| n) > 0.8);
    assert!(gap(|n| n / 2).abs() < 0.1);
}

#[test]
fn the_number_of_cores_changes_nothing() {
    let threads =
        Vec::from_iter((0..300).map(|n| thread(&format!("{} {}", word(n), word(n % 6)), Orientation::BOTH[n % 2])));
    let on =
        |cores| rayon::ThreadPoolBuilder::new().num_threads(cores).build().unwrap().install(|| fit(None, &threads));
    assert!(on(1) == on(4));
}

#[test]
fn train_says_what_it_lacks() {
    for (table, phrase) in [
        ("title\nWhy?\n", "no thread has a label"),
        ("title,label\nWhy?,subjective\n", "no thread is labelled objective"),
        ("", "no thread has a label"),
    ] {
        let outcome = askroute(&["train", "in.csv", "--output", "out"], &[("in.csv", table)]);
        outcome.lines(1);
        outcome.assert_says(&[phrase]);
    }
}

#[test]
fn labels_join_by_id_however_they_were_saved() {
    let train = |labels: &str| {
        let files = [("in.csv", "id,title\n1,Tea\n2,Gin\n3,Rum\n4,Ale\n"), ("labels", labels)];
        askroute(&["train", "in.csv", "--labels", "labels", "--from-scratch", "--output", "out"], &files)
    };
    for labels in [
        "Labels, week 3\n\nID|Label|P Subjective\n1|subjective\n2||0\n3|objective\n",
        "id\tlabel\tcertainty\n1\tsubjective\tleaning\n2\tobjective\tclear\n3\tobjective\t\n",
        "\u{feff}ID;P_Subjective\r\n1;0,8\r\n;\r\n\r\n2;0\r\n3;0.6\r\n3;0.2\r\n",
    ] {
        let outcome = train(labels);
        outcome.lines(0);
        outcome.assert_says(&["1 subjective and 2 objective", "left out 1", "starting from nothing"]);
    }
    let outcome = train("id,p_subjective\n1,1\n2,0\n3,NaN\n");
    outcome.lines(3);
    outcome.assert_says(&["labels:4: no label or p_subjective"]);
    train("name,label\n1,objective\n").assert_says(&["the columns `id`"]);
}

#[test]
fn an_explanation_leaves_the_decision_as_it_was() {
    let file = [("in.jsonl", format!(r#"{{"title":"{OPINION}","answers":[{{"body":"I love Alien."}}]}}"#))];
    for answers in [&[][..], &["--with-answers"]] {
        let line =
            |more: &[&str]| askroute(&[&["classify", "in.jsonl"], answers, more].concat(), &file).lines(0).remove(0);
        let mut explained = line(&["--explain", "--words", "99"]);
        let parts = explained.as_object_mut().unwrap().remove("explanation").unwrap()["contributions"].take();
        assert_eq!(explained, line(&[]));
        let lists = |text: &str| parts.as_array().unwrap().iter().any(|part| part["text"] == text);
        assert!(lists("favourite"));
        assert_eq!(lists("i love"), !answers.is_empty());
    }
}

#[test]
fn a_file_that_breaks_off_gives_the_threads_before_the_break() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    gzip.write_all(format!("{{\"title\":\"{FACT}\"}}\n").repeat(100).as_bytes()).unwrap();
    let bytes = gzip.finish().unwrap();
    let outcome = askroute(&["classify", "in.gz"], &[("in.gz", &bytes[..bytes.len() - 20])]);
    assert_eq!(outcome.lines(1).len(), 99);
    outcome.assert_says(&["cannot read in.gz"]);
}
