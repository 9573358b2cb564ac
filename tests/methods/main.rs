//! The papers' methods and `evaluate`, through the command line.

#[path = "../command/mod.rs"]
mod command;
mod evaluate;
mod train;

use serde_json::{Value, json};

/// Threads whose questions and answers show their class most of the time, and whose signals always do.
fn threads(count: usize, seed: u64, labelled: bool) -> String {
    let questions = ["what year distance boiling define when", "favourite should recommend prefer best worth"];
    let answers = ["exactly measured according defined equals", "love personally prefer think enjoy"];
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut text = |words: [&str; 2], class: usize| {
        let word = |_| {
            let words: Vec<_> = words[class ^ usize::from(rng.u8(..5) == 0)].split(' ').collect();
            format!("{} ", words[rng.usize(..words.len())])
        };
        (0..7).map(word).collect::<String>()
    };
    let thread = |number: usize| {
        let class = number % 2;
        let source = ["https://facts.example/a", ""][class];
        let answers =
            Vec::from_iter((0..[1, 5][class]).map(|_| json!({"body": text(answers, class) + source, "score": 3})));
        let thread = json!({
            "id": format!("site{}:{number}", number % 3),
            "title": text(questions, class) + "?",
            "answers": answers,
            "label": labelled.then_some(["objective", "subjective"][class]),
        });
        format!("{thread}\n")
    };
    (0..count).map(thread).collect()
}

/// Runs a command line, split as a shell would, beside `train`, `test` and the unlabelled `archive`.
fn askroute(line: &str) -> command::Outcome {
    let files = [("train", threads(120, 1, true)), ("test", threads(60, 2, true)), ("archive", threads(200, 3, false))];
    let words = shlex::split(line).expect("closed quotes");
    command::askroute(&Vec::from_iter(words.iter().map(String::as_str)), &files)
}

fn report(options: &str) -> Value {
    askroute(&format!("evaluate --json {options}")).lines(0).remove(0)
}

fn mean_f1(report: &Value) -> f64 {
    report["mean_macro_f1"]["value"].as_f64().expect("a figure")
}
