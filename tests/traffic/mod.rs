//! Made-up events, for tests that need a few or very many.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

pub const OPINION: &str = "Which home espresso machine do you like best, and why?";
pub const FACT: &str = "What is the boiling point of water in kelvin?";

pub fn question(id: &str, title: &str) -> Value {
    json!({"type": "question", "question_id": id, "title": title})
}

/// An event of this type, with these further fields.
pub fn event(kind: &str, id: &str, mut fields: Value) -> Value {
    (fields["type"], fields["question_id"]) = (kind.into(), id.into());
    fields
}

const WORDS: [&str; 24] = [
    "what",
    "which",
    "how",
    "do",
    "you",
    "think",
    "favourite",
    "best",
    "is",
    "the",
    "error",
    "when",
    "was",
    "law",
    "I",
    "love",
    "should",
    "formula",
    "opinion",
    "define",
    "recommend",
    "cause",
    "?",
    ".",
];

/// About ten events for each thread, in time order, with edits, falling likes, ties, deletions and labels. Every
/// thread ends up resolved.
pub fn threads(rng: &mut Rng, ids: std::ops::Range<usize>) -> Vec<Value> {
    let text =
        |rng: &mut Rng| (0..rng.usize(3..30)).map(|_| WORDS[rng.usize(..WORDS.len())]).collect::<Vec<_>>().join(" ");
    let mut events = Vec::new();
    for number in ids {
        let (id, mut time) = (format!("q{number}"), 1_700_000_000 + number as u64);
        let mut add = |kind, mut fields: Value, time: u64| {
            fields["occurred_at"] = time.into();
            events.push(event(kind, &id, fields));
        };
        // Without the mark, one in 4,000 would seem to ask nothing, and so rightly teach no lesson.
        add("question", json!({"title": text(rng) + "?", "body": text(rng)}), time);
        let mut deleted = Vec::new();
        for _ in 0..rng.usize(..17) {
            time += rng.u64(..200) * rng.u64(..2);
            let answer = rng.u8(..7);
            let (kind, fields) = match rng.u8(..40) {
                0..14 => ("answer", json!({"answer_id": answer, "body": text(rng)})),
                14..30 => ("answer", json!({"answer_id": answer, "likes": rng.i8(-1..9)})),
                30 => ("answer", json!({"answer_id": answer, "sources": ["https://a.example/b"]})),
                31 => ("answer", json!({"answer_id": answer, "automated": rng.bool(), "votes": rng.u8(..5)})),
                32..34 => ("question", json!({"body": text(rng), "poll": rng.bool()})),
                34 => ("deleted", json!({"answer_id": answer})),
                35 => ("resolved", json!({"best_answer_id": answer})),
                36 => ("reopened", json!({})),
                37 => ("label", json!({"orientation": rng.choice(["subjective", "objective", "none"])})),
                38 if rng.u8(..4) == 0 => ("deleted", json!({})),
                _ => ("assessment", json!({"p_subjective": rng.f32(), "source": "test"})),
            };
            // Erasure cannot be undone, so a deletion that overtakes an answer's recovery does not end alike.
            if kind != "answer" || !deleted.contains(&answer) {
                deleted.extend((kind == "deleted").then_some(answer));
                add(kind, fields, time);
            }
        }
        add("resolved", json!({}), time + 1);
    }
    events.sort_by_key(|event| event["occurred_at"].as_u64());
    events
}

/// The stage, probability and route that each thread ends with. A deleted thread has none, since it keeps whatever it
/// had reached.
pub type Endings = BTreeMap<String, [Value; 3]>;

/// Fails unless each thread's revisions count from 1 with none lost, doubled or out of order.
pub fn endings(decisions: impl IntoIterator<Item = Value>) -> Result<Endings, String> {
    let mut last: BTreeMap<String, (u64, [Value; 3])> = BTreeMap::new();
    for decision in decisions {
        let (revision, ending) = last.entry(decision["question_id"].as_str().unwrap().into()).or_default();
        *revision += 1;
        if decision["revision"] != *revision || decision["previous_route"] != ending[2] {
            return Err(format!("revision {revision} after {} was due, and this came: {decision}", ending[2]));
        }
        *ending = ["stage", "p_subjective", "route"].map(|field| decision[field].clone());
    }
    Ok(last.into_iter().map(|(id, (_, ending))| (id, ending)).filter(|(_, ending)| ending[0] != "deleted").collect())
}

#[track_caller]
pub fn assert_same_endings(found: &Endings, expected: &Endings) {
    for id in expected.keys().chain(found.keys()) {
        assert_eq!(found.get(id), expected.get(id), "thread {id}");
    }
}

/// The threads that have a live lesson. Fails if one ever had two, or retracted anything but what it taught.
pub fn live_lessons<'a>(entries: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<String>, String> {
    let mut live = BTreeMap::new();
    for entry in entries {
        let askroute::runtime::LessonRecord::Lesson(update) =
            askroute::runtime::LessonRecord::from_bytes(entry).unwrap()
        else {
            continue;
        };
        let id = update.thread().to_string();
        if live.remove(&id) != update.retracts().then(|| update.earlier_bags().map(Clone::clone)) {
            return Err(format!("a lesson of {id} was lost, doubled or retracted with other features"));
        }
        live.extend(update.lesson().map(|lesson| (id, [lesson.question.clone(), lesson.answers.clone()])));
    }
    Ok(live.into_keys().collect())
}
