//! `askroute check` on files of events, and the commands that need no input.

mod command;

use std::process::{Command, Stdio};

use command::{Outcome, askroute};

fn check(events: &str) -> Outcome {
    askroute(&["check", "events.jsonl"], &[("events.jsonl", events)])
}

#[test]
fn a_clean_file_gets_only_its_counts() {
    let outcome = check(
        r#"{"type":"question","question_id":1,"title":"Why?","occurred_at":1700000000}
        {"schema":{},"payload":{"type":"answer","question_id":1,"answer_id":2,"likes":3}}

        {"type":"answer","question_id":1,"answer_id":2,"likes":4}
        {"type":"reopened","question_id":1}"#,
    );
    assert_eq!((outcome.code, outcome.stderr.as_str()), (Some(0), ""));
    assert_eq!(outcome.stdout.lines().map(str::trim).collect::<Vec<_>>(), ["2 answer", "1 question", "1 reopened"]);
}

#[test]
fn each_refused_line_is_named_with_its_cause() {
    let outcome = check(
        r#"{"type":"answer","question_id":1}
        {"type":"question","question_id":1,"title":"Fine?"}
        {"type":"answer","question_id":1,"answer_id":2,"likes":"many"}
        {"type":"question""#,
    );
    assert_eq!(outcome.code, Some(3));
    outcome.assert_says(&[
        "events.jsonl:1: invalid_event: missing field `answer_id`",
        "events.jsonl:3: invalid_event: likes",
        "events.jsonl:4: not_json",
        "1 question",
        "3 refused",
    ]);
}

#[test]
fn what_would_be_ignored_gets_one_warning() {
    let outcome = check(
        r#"{"type":"question","question_id":1,"titel":"Why?","author":"x"}
        {"type":"question","question_id":2,"titel":"How?","occurred_at":"2999-01-01"}
        {"type":"comment","question_id":1}"#,
    );
    assert_eq!((outcome.code, outcome.stderr.lines().count()), (Some(0), 5), "{}", outcome.stderr);
    outcome.assert_says(&[
        ":1: warning: \"titel\" is ignored in question events; did you mean \"title\"?",
        ":1: warning: \"author\" is ignored in question events\n",
        ":1: warning: a question is empty",
        ":2: warning: occurred_at is in the future",
        ":3: warning: events of type \"comment\" are skipped",
    ]);
}

#[test]
fn an_empty_question_is_counted_and_warned_of_but_an_edit_of_tags_is_not() {
    let outcome = check(
        r#"{"type":"question","question_id":1,"tags":["tea"]}
        {"type":"question","question_id":2,"title":" "}
        {"type":"question","question_id":3}"#,
    );
    assert_eq!(outcome.stdout.lines().map(str::trim).collect::<Vec<_>>(), ["2 empty question", "1 question"]);
    outcome.assert_says(&[":2: warning: a question is empty"]);
}

#[test]
fn standard_input_may_be_compressed() {
    let mut file = tempfile::tempfile().unwrap();
    zstd::stream::copy_encode(&br#"{"type":"reopened","question_id":1}"#[..], &mut file, 1).unwrap();
    std::io::Seek::rewind(&mut file).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_askroute")).args(["check", "-"]).stdin(file).output().unwrap();
    assert_eq!(output.stdout.trim_ascii(), b"1 reopened");
}

#[test]
fn an_empty_file_fails() {
    let outcome = check("\n");
    assert!(outcome.lines(1).is_empty());
    outcome.assert_says(&["holds no events"]);
}

#[test]
fn a_misspelt_setting_gets_the_right_name() {
    let outcome = askroute(&["check", "--config", "a.toml"], &[("a.toml", "[routing]\ntreshold = 0.6")]);
    assert_eq!(outcome.code, Some(2));
    outcome.assert_says(&["did you mean `routing.threshold`"]);
}

#[test]
fn bash_completes_commands_and_flags() {
    let complete = |words: &str| {
        let script = format!(
            r#"source <("$0" completions bash); COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _askroute askroute "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo -n "${{COMPREPLY[*]}}""#
        );
        let output = Command::new("bash").args(["-c", &script, env!("CARGO_BIN_EXE_askroute")]).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    assert_eq!(complete("askroute imp"), "import");
    assert_eq!(complete("askroute import --as"), "--as-live");
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let mut threads = tempfile::NamedTempFile::new().unwrap();
    std::io::Write::write_all(&mut threads, br#"{"title":"Why?"}"#).unwrap();
    let threads = threads.path().to_str().unwrap();
    for args in [["completions", "zsh"], ["schema", "event"], ["import", threads], ["classify", threads]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut askroute = Command::new(env!("CARGO_BIN_EXE_askroute"));
        let output = askroute.args(args).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()), "{args:?}");
    }
}
