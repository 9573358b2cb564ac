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
    let files: [(&str, Vec<u8>); 13] = [
        ("windows.jsonl", format!("\u{feff}{}\r\n", JSON_LINES.replace('\n', "\r\n")).into()),
        ("packed.jsonl.gz", gzip.finish().unwrap()),
        ("packed-and-misnamed.csv", zstd::encode_all(CSV.as_bytes(), 1).unwrap()),
        (
            "camel.jsonl",
            JSON_LINES.replace("\"title\"", "\"Title\"").replace(":2,", ":2.0,\"bodyFormat\":\"PLAIN\",").into(),
        ),
        ("old-mac.csv", CSV.replace('\n', "\r").into()),
        ("floats.csv", CSV.replace("\n1,", "\n1.0,").replace("?,\n", "?,\\N\n").into()),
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
        "t.jsonl:5: a thread needs a `title` or a `body`",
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
        ("id,text\n1,Why?\n", "should \"text\" be \"body\"?"),
        ("PK\x03\x04\x14\0", "workbook"),
        ("title,Title\na,b\n", "two columns are named"),
    ] {
        let outcome = classify("t", content);
        assert!(outcome.lines(1).is_empty());
        outcome.assert_says(&[cause]);
    }
}

/// The question events that `import` makes of a file.
fn questions(name: &str, content: &str, code: i32) -> Vec<Value> {
    let mut events = askroute(&["import", name], &[(name, content)]).lines(code);
    events.retain(|event| event["type"] == "question");
    events
}

fn column(events: &[Value], field: &str) -> Value {
    events.iter().map(|event| event[field].clone()).collect()
}

#[test]
fn an_open_quote_swallows_no_rows() {
    let rows =
        "id\ttitle\n1\t\"Smart or not?\n2\t\"Hot\" or not?\n3\t\"Why?\n4\tIs it 3\"\n5\t\"Two\nlines?\"\n6\t\"How?";
    let titles = json!(["\"Smart or not?", "\"Hot\" or not?", "\"Why?", "Is it 3\"", "Two\nlines?", "\"How?"]);
    assert_eq!(column(&questions("t.tsv", rows, 0), "title"), titles);

    let outcome = classify("t.csv", "id,title\n1,\"Two\nlines?\"\n2,\"Open?\n3,Fine?\n4,\"Fine, too?\"\n");
    assert_eq!(ids(&outcome.lines(3)), ["1", "3", "4"]);
    outcome.assert_says(&["t.csv:4: a quote is not closed"]);
}

#[test]
fn cells_are_read_as_databases_and_spreadsheets_write_them() {
    let rows = "Id,Title,Tags,Poll,createdAt\n\
                1,Why?,\"{tea,\"\"green, loose\"\"}\",t,36526\n\
                2,How?,\"['c++', 'it''s']\",F,20010203\n\
                3,Who?,{},NA,2002-03-04 05:06:07+00\n\
                1.23457E+11,Lost?,,,\n";
    let events = questions("t.csv", &rows.replace("'it''s'", "\"\"it's\"\""), 3);
    assert_eq!(column(&events, "tags"), json!([["tea", "green, loose"], ["c++", "it's"], null]));
    assert_eq!(column(&events, "poll"), json!([true, null, null]));
    let times = json!(["2000-01-01T00:00:00Z", "2001-02-03T00:00:00Z", "2002-03-04T05:06:07Z"]);
    assert_eq!(column(&events, "created_at"), times);
}

#[test]
fn every_command_warns_once_of_each_unread_field() {
    let row = |id, label| format!("{id},Tea {id}?,<p>Hot.</p>,{label},1700000000,jo\n");
    let rows = ["id,title,body,label,created_utc,Author\n".into(), row(1, "subjective"), row(2, "objective")].concat();
    for command in [&["classify"][..], &["import"], &["evaluate"], &["train", "--output", "m"]] {
        let outcome = askroute(&[command, &["t.csv"]].concat(), &[("t.csv", &rows)]);
        assert_eq!((outcome.code, outcome.stderr.matches("t.csv:").count()), (Some(0), 3), "{}", outcome.stderr);
        outcome.assert_says(&[
            "t.csv:2: warning: \"created_utc\" is ignored in threads; did you mean \"created_at\"?",
            "t.csv:2: warning: \"Author\" is ignored in threads\n",
            "t.csv:2: warning: a body looks like HTML",
        ]);
    }
}

#[test]
fn a_thread_with_no_text_is_refused_with_the_field_that_may_hold_it() {
    let outcome = classify("t.jsonl", "{\"id\":1,\"content\":\"Why?\"}\n{\"id\":2,\"frage\":\"Warum?\"}");
    assert!(outcome.lines(3).is_empty());
    outcome.assert_says(&["t.jsonl:1: a thread needs", "should \"content\" be \"body\"?", "it has \"frage\""]);
}

#[test]
fn a_label_or_a_time_stops_only_the_commands_that_use_it() {
    let run = |args: &[&str], rows: &str| askroute(&[args, &["t.csv"]].concat(), &[("t.csv", rows)]);
    let (label, time) = ("title,label\nWhy?,0\n", "title,created_at\nWhy?,3/4/2024\n");
    assert_eq!(run(&["classify", "--with-answers"], label).lines(0).len(), 1);
    assert_eq!(run(&["import"], label).lines(0).len(), 2);
    run(&["import", "--with-labels"], label).assert_says(&["t.csv:2: label is \"0\": expected subjective"]);
    assert_eq!(run(&["classify"], time).lines(0).len(), 1);
    run(&["classify"], time).assert_says(&["warning: times like this one are ignored"]);
    assert!(run(&["import"], time).lines(3).is_empty());
}

#[test]
fn labels_join_ids_that_became_floats_and_the_rest_are_reported() {
    let labels = "id,label\n1.0,subjective\n9,objective\n2.0,objective\n";
    let outcome = askroute(&["train", "t", "--labels", "l", "--output", "m"], &[("t", JSON_LINES), ("l", labels)]);
    outcome.assert_says(&["1 subjective and 1 objective", "l:3: warning: no thread has the id \"9\"; 1 of 3 labels"]);
}

#[test]
fn a_threads_file_says_all_that_events_can() {
    let thread = json!({"id": 1, "title": "Which kettle?", "metadata": {"url": "/t/1"}, "answers": [
        {"body": "I am a bot, and I adore them all.", "automated": true, "likes": 50},
        {"body": "The steel one.", "likes": 3, "votes": 9, "sources": ["https://kettles.example/test"]},
        {"body": "Any.", "likes": 2, "votes": 1},
    ]});
    let file = [("t", thread.to_string())];
    let imported = askroute(&["import", "t"], &file);
    assert_eq!(imported.lines(0)[0]["metadata"], thread["metadata"]);
    let streamed = askroute(&["process", "e"], &[("e", &imported.stdout)]).lines(0).pop().unwrap();
    assert_eq!(streamed["signals"], json!({"vote": "objective", "source": "objective"}));
    assert_eq!(
        askroute(&["classify", "--with-answers", "t"], &file).lines(0)[0]["p_subjective"],
        streamed["p_subjective"]
    );
}

#[test]
fn an_answer_with_a_bad_time_does_not_become_the_earliest() {
    let score = |time: &str| {
        let first = json!({"body": "See https://kettles.example", "created_at": "2024-01-01"});
        let thread = json!({"title": "Which kettle?", "answers": [first, {"body": "Any.", "created_at": time}]});
        askroute(&["classify", "--with-answers", "t"], &[("t", thread.to_string())]).lines(0)
    };
    assert_eq!(score("a day later"), score("2024-01-02"));
    assert_ne!(score("a day later"), score("2023-12-31"));
}

#[test]
fn a_file_with_no_threads_gets_a_warning() {
    for content in ["", "id,title\n"] {
        classify("t", content).assert_says(&["the file holds no threads"]);
    }
}
