//! Threads files as people and spreadsheets save them.

mod command;

use std::io::Write;

use command::{Outcome, askroute};
use serde_json::{Value, json};

const JSON_LINES: &str = r#"{"id":1,"title":"Which café do you like, and why?","body":"I am \"new\" here."}
{"id":2,"title":"How tall is Everest?"}
"#;

const CSV: &str = "id,title,body
1,\"Which café do you like, and why?\",\"I am \"\"new\"\" here.\"
2,How tall is Everest?,
";

fn classify(name: &str, content: impl AsRef<[u8]>) -> Outcome {
    askroute(&["classify", name], &[(name, content)])
}

fn ids(lines: &[Value]) -> Vec<&Value> {
    lines.iter().map(|line| &line["id"]).collect()
}

#[test]
fn every_way_of_saving_the_same_threads_gives_the_same_result() {
    let expected = classify("t.jsonl", JSON_LINES).lines(0);
    assert_eq!(ids(&expected), ["1", "2"]);
    assert_ne!(expected[0]["p_subjective"], expected[1]["p_subjective"]);
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(JSON_LINES.as_bytes()).unwrap();
    let with_separator = |separator| CSV.replace(", and", "~ and").replace(',', separator).replace('~', ",");
    let files: [(&str, Vec<u8>); 9] = [
        ("windows.jsonl", format!("\u{feff}{}\r\n", JSON_LINES.replace('\n', "\r\n")).into()),
        ("packed.jsonl.gz", gzip.finish().unwrap()),
        ("plain.csv", CSV.into()),
        ("unended.csv", CSV.trim_end_matches([',', '\n']).into()),
        ("semicolons.csv", with_separator(";").into()),
        ("tabs.tsv", with_separator("\t").into()),
        ("utf-16.csv", format!("\u{feff}{CSV}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("titled.csv", format!("Questions of March\n\n{CSV},,\n").into()),
        ("capitals.csv", CSV.replace("id,title,body", "ID, Title ,Body").into()),
    ];
    for (name, content) in files {
        assert_eq!(classify(name, content).lines(0), expected, "{name}");
    }
}

#[test]
fn scores_may_be_written_as_data_frames_write_them() {
    let likes = |score: Value, code| {
        let thread = json!({"id": 1, "title": "Why?", "answers": [{"score": score}]}).to_string();
        let events = askroute(&["import", "t.jsonl"], &[("t.jsonl", thread)]).lines(code);
        events.iter().filter_map(|event| event["likes"].as_i64()).next_back()
    };
    assert_eq!([json!(3), json!(3.0), json!("3")].map(|score| likes(score, 0)), [Some(3); 3]);
    assert_eq!([json!(null), json!("")].map(|score| likes(score, 0)), [None; 2]);
    assert_eq!([json!(3.5), json!("NaN"), json!("many")].map(|score| likes(score, 3)), [None; 3]);
}

#[test]
fn bad_lines_are_named_and_the_rest_go_on() {
    let lines =
        b"{\"id\":1,\"title\":\"Cut\n{\"id\":2,\"title\":7}\n{\"title\":\"caf\xe9\"}\n{\"title\":\"Fine?\"}\n{}";
    let outcome = classify("t.jsonl", lines);
    assert_eq!(ids(&outcome.lines(3)), ["4"]);
    outcome.assert_says(&[
        "t.jsonl:1: ",
        "t.jsonl:2: title",
        "t.jsonl:3: not UTF-8",
        "t.jsonl:5: no id, title or body",
    ]);
}

#[test]
fn bad_rows_are_named_and_the_rest_go_on() {
    let outcome = classify("t.csv", "id,title\n1,Tea, or coffee?\nTotal\n2,Fine?\n3,\"Never closed\n4,Swallowed?\n");
    assert_eq!(ids(&outcome.lines(3)), ["2"]);
    outcome.assert_says(&["t.csv:2: more cells", "t.csv:3: the row ends before", "t.csv:5: a quote is never closed"]);
}

#[test]
fn a_file_of_another_kind_is_refused_whole() {
    for (content, cause) in [
        ("[{\"title\":\"Why?\"}]", "is a JSON array"),
        ("name,age\nx,3\n", "neither JSON Lines nor a table"),
        ("title,Title\na,b\n", "two columns are named"),
    ] {
        let outcome = classify("t", content);
        assert!(outcome.lines(1).is_empty());
        outcome.assert_says(&[cause]);
    }
}
