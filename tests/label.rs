//! `askroute label` with no cluster: the terminal, and the round trip through a spreadsheet.

#![allow(clippy::unwrap_used)]

mod command;

use std::io::Write;
use std::process::{Command, Stdio};

use command::askroute;
use serde_json::{Value, json};

const IDS: [&str; 5] = ["007", "1e5", "1234567890123456789", "=1+1", "MARCH1"];

const TITLES: [&str; 5] = [
    "=HYPERLINK(\"https://example.org\") is this the best tent?",
    "Which boots do you like;=2+5, or @these?",
    "How far is the moon?\u{1b}]0;owned\u{7}\u{9b}2J",
    " \t-How do I\n+install a café's font?",
    "What is the capital of Peru?",
];

fn threads() -> String {
    let thread = |(id, title)| format!("{}\n", json!({"id": id, "community": "camp", "title": title}));
    IDS.into_iter().zip(TITLES).map(thread).collect()
}

fn sheet() -> String {
    let picked = askroute(&["label", "pick", "--from", "t", "-n", "0", "--audit", "5"], &[("t", threads())]);
    assert_eq!(picked.code, Some(0), "{}", picked.stderr);
    picked.stdout
}

fn keys(sheet: &str) -> Vec<&str> {
    sheet.lines().skip(1).map(|row| row.rsplit('"').nth(1).unwrap()).collect()
}

fn sorted_ids(records: &[Value], field: &str) -> Vec<String> {
    let mut ids = Vec::from_iter(records.iter().map(|record| record[field].as_str().unwrap().to_owned()));
    ids.sort();
    ids
}

#[test]
fn no_post_becomes_a_formula_and_the_sheet_gives_nothing_away() {
    let sheet = sheet();
    assert!(sheet.starts_with("\u{feff}label,title,body,community,id,key\r\n") && sheet.lines().count() == 6);
    for cell in sheet.split([',', ';', '\t', '\n']) {
        assert!(!cell.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']), "{cell}");
    }
    assert!(sheet.contains("\"'=HYPERLINK(\"\"https://example.org\"\")") && sheet.contains("\\u001b]0;owned"));
    assert!(["audit", "picked", "users", "factual"].iter().all(|word| !sheet.contains(word)));
}

#[test]
fn labels_come_back_however_the_sheet_was_saved() {
    let sheet = sheet();
    let plain = sheet.replace("\n\"\",", "\nSubjective,");
    let rows = keys(&sheet).into_iter().map(|key| format!("7;{};café; s \r\n", key.to_uppercase()));
    let reordered = format!("ID;Key;Notes;Label\r\n{}", String::from_iter(rows));
    let utf_16 =
        format!("\u{feff}{}", reordered.replace(';', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin_1 = reordered.chars().map(|c| c as u8).collect();
    let mut ids = IDS.to_vec();
    ids.sort_unstable();
    for saved in [plain.into_bytes(), reordered.into_bytes(), utf_16, latin_1] {
        let events = askroute(&["label", "submit", "--print", "s"], &[("s", &saved)]).lines(0);
        assert_eq!(sorted_ids(&events, "question_id"), ids);
        for event in events {
            assert_eq!(
                json!([event["community"], event["orientation"], event["origin"]]),
                json!(["camp", "subjective", "audit"])
            );
        }
        let files = [("t", threads().into_bytes()), ("s", saved)];
        let exported = askroute(&["label", "export", "--from", "t", "--sheet", "s"], &files).lines(0);
        assert_eq!(
            (exported.len(), &exported[0]["title"], &exported[0]["label"]),
            (5, &json!(TITLES[0]), &json!("subjective"))
        );
    }
}

#[test]
fn a_bad_row_is_named_and_the_rest_are_used() {
    let sheet = sheet();
    let [a, b, c, d, _] = keys(&sheet)[..] else { panic!("five rows") };
    let damaged = format!("k{}{}", if c[1..].starts_with('0') { '1' } else { '0' }, &c[2..]);
    let filled = format!("label,key\no,{a}\nmaybe,{b}\ns,{damaged}\n,{d}\ns,{a}\n");
    let outcome = askroute(&["label", "submit", "--print", "s"], &[("s", filled)]);
    assert_eq!(outcome.lines(3).len(), 1);
    outcome.assert_says(&["s:3: label is \"maybe\"", "s:4: the key is damaged", "s:6: an earlier row"]);
    askroute(&["label", "submit", "--print", "s"], &[("s", &sheet)]).assert_says(&["has no labels"]);
    askroute(&["label", "pick", "--from", "t", "-o", "s"], &[("t", threads()), ("s", sheet)])
        .assert_says(&["s exists"]);
}

#[test]
fn the_terminal_shows_escapes_as_text_and_lets_a_label_be_taken_back() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(threads().as_bytes()).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_askroute"));
    command.args(["label", "ask", "--fast", "-n", "0", "--audit", "5", "--from"]).arg(file.path());
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"s\nb\n\nwhat\nO\n\n\n").unwrap();
    let output = child.wait_with_output().unwrap();
    let events =
        Vec::from_iter(serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>().map(Result::unwrap));
    assert_eq!(
        Vec::from_iter(events.iter().map(|it| it["orientation"].as_str().unwrap())),
        ["subjective", "none", "objective"]
    );
    assert_eq!(events[0]["question_id"], events[1]["question_id"]);
    let screen = String::from_utf8(output.stderr).unwrap();
    assert!(screen.contains("\\u001b]0;owned\\u0007\\u009b2J") && screen.contains("labelled 1 of 5"), "{screen}");
    assert!(!screen.contains(['\u{1b}', '\u{7}', '\u{9b}']));
}
