//! Real PostgreSQL, Kafka Connect with Debezium, Apicurio Registry, and the serialisers of `confluent-kafka`.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use askroute::contract::Time;
use serde_json::{Value, json};

use crate::sources::{add_settings, ids, send};
use crate::support::{CONNECTORS, Platform, Service, eventually, wait_until};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const OPINION: &str = "Which kiln do you like best, and why?";
const FACT: &str = "At what temperature does stoneware vitrify?";

fn api(registry: &Service) -> String {
    format!("http://127.0.0.1:{}/apis/ccompat/v6", registry.port)
}

fn read(path: &str) -> String {
    std::fs::read_to_string(format!("{ROOT}/{path}")).unwrap()
}

fn sql(postgres: &Service, statements: &str) -> bool {
    let address = format!("postgresql://postgres@127.0.0.1:{}/postgres", postgres.port);
    Command::new("psql").args([&address, "--no-psqlrc", "--command", statements]).output().unwrap().status.success()
}

fn last_decision(platform: &Platform, id: &str) -> Option<Value> {
    platform.read("decisions").iter().map(|record| record.json()).rfind(|decision| decision["question_id"] == id)
}

#[track_caller]
fn decision(platform: &Platform, id: &str, field: &str, value: &str) -> Value {
    let what = format!("the {field} of {id} to be {value}");
    eventually(&what, || last_decision(platform, id).filter(|decision| decision[field] == value))
}

/// Whether a live key of the changelog holds this text, and whether a file of the state folder does.
fn keeps(platform: &Platform, text: &str) -> [bool; 2] {
    let live = BTreeMap::from_iter(platform.read("changelog").into_iter().map(|record| (record.key, record.value)));
    let on_disk = Command::new("grep").args(["-rqsF", text]).arg(platform.path("a")).status().unwrap().success();
    [live.values().flatten().any(|value| String::from_utf8_lossy(value).contains(text)), on_disk]
}

/// Follows docs/database.md, with the files of examples/mappings.
#[test]
fn an_insert_is_routed_an_update_scored_again_and_a_delete_erased_in_json_and_avro() {
    let (postgres, registry) = (Service::spawn("postgres", &[]), Service::spawn("registry", &[]));
    let platforms = ["json", "avro"].map(|format| {
        let platform = Platform::new(&[&format!("registry.url={}", api(&registry))]);
        let source = |table| {
            format!("{{topic = '.public.{table}', mapping = 'EXAMPLES/{table}.jq', registry = {}}}", format == "avro")
        };
        add_settings(&platform, &format!("topics.sources = [{}, {}]", source("questions"), source("answers")));
        let mut properties = read("examples/mappings/connector.properties").replace("5432", &postgres.port.to_string());
        if format == "avro" {
            properties += &read("examples/mappings/avro.properties").replace("8080", &registry.port.to_string());
        }
        properties += &format!("name={format}\nslot.name={format}\npublication.name={format}\n");
        std::fs::write(platform.path("connector"), format!("{properties}topic.prefix={}", platform.prefix)).unwrap();
        platform
    });
    let _daemons = platforms.each_ref().map(|platform| platform.start("a"));
    wait_until("PostgreSQL", || sql(&postgres, &read("examples/mappings/tables.sql")));
    assert!(sql(&postgres, &format!("INSERT INTO questions VALUES (1, '{OPINION}', '', NULL, '2020-01-01')")));
    let [json, avro] = platforms.each_ref().map(|platform| platform.path("connector").display().to_string());
    let _servers = (registry.listening(), Service::spawn("connect", &[platforms[0].brokers.clone(), json, avro]));
    let each = |check: &dyn Fn(&Platform)| platforms.iter().for_each(check);

    each(&|platform| drop(decision(platform, "1", "route", "users")));
    assert!(sql(&postgres, &format!("INSERT INTO questions VALUES (2, '{OPINION}', 'For my tenmoku bowls.')")));
    each(&|platform| assert_eq!(ids(platform, "route.users", 1), ["2"], "the snapshot pages nobody"));
    let [json, avro] = platforms.each_ref().map(|platform| platform.read("public.questions").remove(0).value.unwrap());
    assert_eq!((json[0], avro[0]), (b'{', 0));

    // A new column gives the table a new schema.
    assert!(sql(&postgres, &format!("ALTER TABLE questions ADD views int; UPDATE questions SET title = '{FACT}'")));
    each(&|platform| assert_eq!(ids(platform, "route.factual-qa", 1), ["2"]));

    assert!(sql(&postgres, "INSERT INTO answers VALUES (3, 2, NULL, 'About cone six, says my pyrometer.', 2)"));
    each(&|platform| wait_until("the answer to be stored", || keeps(platform, "pyrometer") == [true; 2]));
    assert!(sql(&postgres, "DELETE FROM answers"));
    each(&|platform| wait_until("the answer to be erased", || keeps(platform, "pyrometer") == [false; 2]));

    each(&|platform| assert_eq!(keeps(platform, "tenmoku"), [true; 2]));
    assert!(sql(&postgres, "DELETE FROM questions WHERE id = 2"));
    each(&|platform| {
        decision(platform, "2", "stage", "deleted");
        wait_until("the question to be erased", || keeps(platform, "tenmoku") == [false; 2]);
        assert!(platform.read("dead-letters").is_empty());
    });
}

/// The records that the serialiser for this kind of schema makes, which also registers it.
fn serialise(platform: &Platform, registry: &Service, schema: &Path, message: &[&str], all: &[Value]) -> Vec<Vec<u8>> {
    std::fs::write(platform.path("lines"), String::from_iter(all.iter().map(|record| format!("{record}\n")))).unwrap();
    let (mut command, subject) = (Command::new(CONNECTORS), schema.file_name().unwrap());
    command.args(["python", &format!("{ROOT}/tests/kafka/serialisers.py"), &api(registry)]).arg(subject).arg(schema);
    let output = command.args(message).stdin(std::fs::File::open(platform.path("lines")).unwrap()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().map(|line| hex::decode(line).unwrap()).collect()
}

fn thread(id: &str, at: Time) -> Vec<Value> {
    let events = [
        json!({"type": "question", "title": OPINION, "body": "<p>Für meine Schalen 🏺</p>", "body_format": "html",
            "category": "pottery", "tags": ["kiln", "gas"], "poll": false, "created_at": at,
            "metadata": {"url": "https://forum.example/t/1"}}),
        json!({"type": "answer", "answer_id": "a", "body": "I love my gas kiln.", "likes": 0, "votes": 3}),
        json!({"type": "answer", "answer_id": "b", "body": "See the manual.", "sources": ["https://kiln.example/manual"]}),
        json!({"type": "answer", "answer_id": "c", "body": "Beep.", "automated": true}),
        json!({"type": "answer", "answer_id": "a", "likes": 7}),
        json!({"type": "resolved", "best_answer_id": "b"}),
    ];
    let address = |(mut event, step): (Value, u64)| {
        event["occurred_at"] = json!(at + std::time::Duration::from_millis(step));
        (event["question_id"], event["community"]) = (json!(id), json!("clay"));
        event
    };
    events.into_iter().zip(0..).map(address).collect()
}

#[test]
fn serialised_records_equal_their_json_twins_and_outlast_the_registry() {
    let registry = Service::spawn("registry", &[]);
    let platform = Platform::new(&[&format!("registry.url={}", api(&registry)), "learning.enabled=false"]);
    let write = |name: &str, text: &str| {
        std::fs::write(platform.path(name), text).unwrap();
        platform.path(name)
    };
    let mapping = write("rows.jq", r#"select(.state == "OPEN") | {type: "question", question_id: .id} + .text"#);
    let rows = format!("{{topic = '.rows', registry = true, mapping = '{}'}}", mapping.display());
    add_settings(&platform, &format!("topics.sources = [{{topic = '.events', registry = true}}, {rows}]"));
    let (daemon, mut registry, now) = (platform.start("a"), registry.listening(), Time::now());

    thread("plain", now).iter().for_each(|event| send(&platform, "questions", event.to_string().as_bytes()));
    let formats = ["avsc", "proto", "json"];
    let known = formats.map(|format| {
        let events = [thread(format, now), thread(&format!("late-{format}"), now)].concat();
        let schema = format!("{ROOT}/docs/schemas/event.{format}");
        let mut records = serialise(&platform, &registry, schema.as_ref(), &[], &events);
        let late = records.split_off(events.len() / 2);
        records.iter().for_each(|record| send(&platform, "events", record));
        late
    });
    let outcome = |id: &str| {
        let last = decision(&platform, id, "stage", "resolved");
        let work = platform.read("route.users").iter().map(|it| it.json()).find(|it| it["question_id"] == id).unwrap();
        let of_question = ["community", "title", "body", "category", "tags", "metadata"].map(|name| work[name].clone());
        (["route", "p_subjective", "reason", "signals"].map(|name| last[name].clone()), of_question)
    };
    let expected = outcome("plain");
    assert!(expected.0.iter().chain(&expected.1).all(|field| !field.is_null()), "{expected:?}");
    formats.iter().for_each(|format| assert_eq!(outcome(format), expected, "{format}"));

    // Schemas that the daemon has not met: one with a new field, and a nested message that imports another.
    let field = r#""fields": [{"name": "views", "type": "int", "default": 0},"#;
    let changed = write("event.avsc", &read("docs/schemas/event.avsc").replace(r#""fields": ["#, field));
    let changed = serialise(&platform, &registry, &changed, &[], &thread("changed", now));
    write("text.proto", "syntax = 'proto3'; message Text { string title = 1; } enum State { NEW = 0; OPEN = 1; }");
    let tables = "syntax = 'proto3'; import 'text.proto'; message Other {} message Tables {
        message Another {} message Row { int64 id = 1; Text text = 2; State state = 3; } }";
    let row = json!({"id": 7, "text": {"title": OPINION}, "state": "OPEN"});
    let row = serialise(&platform, &registry, &write("tables.proto", tables), &["Tables.Row"], &[row]);

    registry.kill();
    changed.iter().chain(known.iter().flatten()).for_each(|record| send(&platform, "events", record));
    send(&platform, "rows", &row[0]);
    wait_until("both partitions to wait", || daemon.log().matches("the partitions that need schema").count() >= 2);
    thread("meanwhile", now).iter().for_each(|event| send(&platform, "questions", event.to_string().as_bytes()));
    assert_eq!(outcome("meanwhile"), expected);
    assert_eq!(last_decision(&platform, "late-avsc"), None, "a partition keeps its order");

    registry.start();
    for id in ["changed", "late-avsc", "late-proto", "late-json"] {
        assert_eq!(outcome(id), expected, "{id}");
    }
    let all = ["7", "avsc", "changed", "json", "late-avsc", "late-json", "late-proto", "meanwhile", "plain", "proto"];
    assert_eq!(ids(&platform, "route.users", all.len()), all);
    assert!(platform.read("dead-letters").is_empty());
}
