//! `askroute import` on tiny dumps and threads files.

mod command;

use std::time::Duration;

use askroute::contract::Time;
use askroute::intake::{Decoded, decode};
use command::{Outcome, askroute};
use serde_json::{Value, json};

const POSTS: &str = "\u{feff}<?xml version=\"1.0\" encoding=\"utf-8\"?>\r\n<posts>\r
<row Id='3' PostTypeId='2' ParentId='1' CreationDate='2020-03-01T18:00:00.000' Score='0' Body='Try a stout.'/>\r
<row Id='1' PostTypeId='1' AcceptedAnswerId='2' CreationDate='2020-03-01T10:00:00.000' Title='Best ale?'
     Body='&lt;p&gt;For winter&#xA;&lt;/p&gt;' Tags='&lt;ale&gt;&lt;taste&gt;'/>\r
<row Id='2' PostTypeId='2' ParentId='1' CreationDate='2020-03-01T11:00:00.000' Score='1' Body='A porter.'/>\r
<row Id='4' PostTypeId='5' CreationDate='2020-03-01T12:00:00.000' Body='A tag wiki'/>\r
<!-- <row Id='6' PostTypeId='1' CreationDate='2020-03-01T12:00:00.000' Title='Commented out'/> -->
<row Id='5' PostTypeId='1' CreationDate='2020-03-02T09:00:00.000' Title='What is wort?' Tags='|wort|terms|'/>\r
</posts>";

const VOTES: &str = "<votes>
<row PostId='2' VoteTypeId='3' CreationDate='2020-03-03'/>
<row PostId='2' VoteTypeId='2' CreationDate='2020-03-01T00:00:00.000'/>
<row PostId='2' VoteTypeId='2' CreationDate='2020-03-01T00:00:00.000'/>
<row PostId='2' VoteTypeId='1' CreationDate='2020-03-02'/>
<row PostId='1' VoteTypeId='2' CreationDate='2020-03-01'/>
<row PostId='99' VoteTypeId='2' CreationDate='2020-03-01'/>
</votes>";

fn import_dump(files: &[(&str, &str)], flags: &[&str]) -> Outcome {
    askroute(&[&["import", "."], flags].concat(), files)
}

fn import_threads(threads: &str, flags: &[&str]) -> Outcome {
    askroute(&[&["import", "threads.jsonl"], flags].concat(), &[("threads.jsonl", threads)])
}

/// Each event as its type, question, answer and likes.
fn story(events: &[Value]) -> Vec<String> {
    let words = |event: &Value| {
        let fields = ["type", "question_id", "answer_id", "best_answer_id", "likes", "orientation"];
        let words: Vec<_> = fields.iter().filter_map(|field| event.get(field)).map(Value::to_string).collect();
        words.join(" ").replace('"', "")
    };
    events.iter().map(words).collect()
}

fn time(value: &Value) -> Time {
    value.as_str().expect("a time").parse().expect("a time")
}

#[test]
fn a_dump_replays_in_time_order_with_running_totals() {
    let events = import_dump(&[("Posts.xml", POSTS), ("votes.xml", VOTES)], &[]).lines(0);
    let expected = [
        "question 1",
        "answer 1 2 0",
        "answer 1 3 0",
        "answer 1 2 2",
        "question 5",
        "resolved 5",
        "answer 1 2 1",
        "resolved 1 2",
    ];
    assert_eq!(story(&events), expected);
    assert!(events.is_sorted_by_key(|event| time(&event["occurred_at"])));
    assert_eq!(
        events[0],
        json!({"type": "question", "question_id": "1", "title": "Best ale?", "body": "<p>For winter\n</p>",
            "body_format": "html", "tags": ["ale", "taste"],
            "created_at": "2020-03-01T10:00:00Z", "occurred_at": "2020-03-01T10:00:00Z"})
    );
    assert_eq!(events[4]["tags"], json!(["wort", "terms"]));
    assert!(events.iter().all(|event| matches!(decode(event.to_string().as_bytes()), Ok(Decoded::Event(_)))));
}

#[test]
fn without_votes_the_final_scores_follow_the_last_answer() {
    let events = import_dump(&[("posts.xml", POSTS)], &[]).lines(0);
    assert_eq!(story(&events)[1..5], ["answer 1 2 0", "answer 1 3 0", "answer 1 2 1", "resolved 1 2"]);
}

#[test]
fn an_answer_that_is_dated_after_its_votes_still_ends_on_the_last_total() {
    let posts = POSTS.replace("2020-03-01T11", "2020-04-01T11");
    let mut events = import_dump(&[("Posts.xml", &posts), ("Votes.xml", VOTES)], &[]).lines(0);
    events.retain(|event| event["answer_id"] == "2");
    assert_eq!(story(&events), ["answer 1 2 0", "answer 1 2 2", "answer 1 2 1"]);
    assert!(events.is_sorted_by(|a, b| time(&a["occurred_at"]) < time(&b["occurred_at"])));
}

#[test]
fn deleted_posts_stay_deleted() {
    let posts = "<postswithdeleted>
        <row Id='1' PostTypeId='1' AcceptedAnswerId='2' CreationDate='2020-03-01T10:00:00' Title='Best ale?'/>
        <row Id='2' PostTypeId='2' ParentId='1' CreationDate='2020-03-01T11:00:00' DeletionDate='2020-03-02T08:00:00'/>
        <row Id='5' PostTypeId='1' CreationDate='2020-04-01T10:00:00' DeletionDate='2020-04-02T10:00:00'/>
        </postswithdeleted>";
    let events = import_dump(&[("PostsWithDeleted.xml", posts), ("Votes.xml", VOTES)], &[]).lines(0);
    assert_eq!(
        story(&events),
        [
            "question 1",
            "answer 1 2",
            "answer 1 2 2",
            "deleted 1 2",
            "resolved 1",
            "question 5",
            "resolved 5",
            "deleted 5"
        ]
    );
}

#[test]
fn bad_rows_are_named_and_the_rest_go_on() {
    let posts = "<posts>
        <row Id='1' PostTypeId='1' CreationDate='2020-03-01' Title='No closing quote/>
        <row Id='2' PostTypeId='1' CreationDate='yesterday' Title='When?'/>
        <row Id='3' PostTypeId='2' ParentId='9' CreationDate='2020-03-01' Body='To what?'/>
        <row Id='4' PostTypeId='1' CreationDate='2020-03-01' Title='Fine?'/>
        <row Id='4' PostTypeId='1' CreationDate='2020-03-01' Title='Again?'/>";
    let outcome = import_dump(&[("Posts.xml", posts)], &[]);
    assert_eq!(story(&outcome.lines(3)), ["question 4", "resolved 4"]);
    outcome.assert_says(&[
        "Posts.xml:2: the row is cut short",
        "Posts.xml:3: CreationDate: not a time",
        "Posts.xml:4: it answers question 9",
        "Posts.xml:6: an earlier row has the Id 4",
        "Posts.xml:6: the file ends before its closing tag",
    ]);
}

#[test]
fn a_folder_that_is_no_dump_is_refused() {
    let outcome = import_dump(&[("Votes.xml", VOTES)], &[]);
    assert!(outcome.lines(1).is_empty());
    outcome.assert_says(&["holds no Posts.xml"]);
}

#[test]
fn live_times_are_recent_past_and_in_the_same_order() {
    let files = [("Posts.xml", POSTS), ("Votes.xml", VOTES)];
    let start = Time::now();
    let live = import_dump(&files, &["--as-live", "--set", "routing.max_age=1m"]).lines(0);
    assert_eq!(story(&live), story(&import_dump(&files, &[]).lines(0)));
    assert!(live.is_sorted_by(|a, b| time(&a["occurred_at"]) < time(&b["occurred_at"])));
    assert!(time(&live[0]["created_at"]) > start - Duration::from_secs(60));
    assert!(live.iter().all(|event| time(&event["occurred_at"]) <= Time::now()));
    import_dump(&files, &["--as-live", "--set", "routing.max_age=5ms"]).assert_says(&["routing.max_age of 16ms"]);
}

const UNDATED: &str = r#"{"id":7,"title":"Best ale?","label":"subjective","answers":[{"body":"Mild","score":3},{"body":"Bitter","accepted":true}]}"#;

#[test]
fn a_thread_with_no_times_counts_as_old() {
    let events = import_threads(UNDATED, &["--id-prefix", "beer:"]).lines(0);
    let expected = [
        "question beer:7",
        "answer beer:7 answer-1 0",
        "answer beer:7 answer-2",
        "answer beer:7 answer-1 3",
        "resolved beer:7 answer-2",
    ];
    assert_eq!(story(&events), expected);
    assert_eq!(events[0]["created_at"], "2000-01-01T00:00:00Z");
}

#[test]
fn labels_go_out_only_when_asked_for() {
    let has_label = |flags| story(&import_threads(UNDATED, flags).lines(0)).contains(&"label 7 subjective".into());
    assert!(has_label(&["--with-labels"]));
    assert!(!has_label(&[]));
}

#[test]
fn bad_threads_are_named_and_the_rest_go_on() {
    let threads = r#"{"id":1,"title":"When?","created_at":"01/02/2024"}
        {"id":2,"title":"Fine?"}
        {"id":"2","title":"Again?"}
        {"id":3,"title":"Twins?","answers":[{"id":1},{"id":1}]}"#;
    let outcome = import_threads(threads, &[]);
    assert_eq!(story(&outcome.lines(3)), ["question 2", "resolved 2"]);
    outcome.assert_says(&[
        "threads.jsonl:1: created_at is \"01/02/2024\"",
        "threads.jsonl:3: an earlier thread",
        "threads.jsonl:4: two answers",
    ]);
}

#[test]
fn an_emoji_that_a_dump_writes_in_halves_is_whole() {
    let posts = "<posts><row Id='1' PostTypeId='1' CreationDate='2020-03-01' Title='&#xD83C;&#xDF7A; &#38; &#55356;?'/></posts>";
    assert_eq!(import_dump(&[("Posts.xml", posts)], &[]).lines(0)[0]["title"], "🍺 & \u{fffd}?");
}
