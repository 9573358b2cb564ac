//! Topics of a platform's own records: mapped, forwarded as events, and read through a registry that fails.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use apache_avro::Schema;
use apache_avro::writer::datum::GenericDatumWriter;
use rdkafka::producer::BaseRecord;
use serde_json::{Value, json};

use crate::support::{Platform, wait_until};

const TITLE: &str = "Which kiln do you like best, and why?";
const EVENT_SCHEMA: &str = include_str!("../../docs/schemas/event.avsc");
const ROW_SCHEMA: &str = r#"{"type": "record", "name": "Row", "fields": [
    {"name": "id", "type": "long"}, {"name": "title", "type": ["null", "string"]}, {"name": "state", "type": STATE}]}"#;
const STATE_SCHEMA: &str = r#"{"type": "enum", "name": "State", "symbols": ["open"]}"#;

fn add_settings(platform: &Platform, toml: &str) {
    let mut file = std::fs::File::options().append(true).open(platform.path("askroute.toml")).unwrap();
    writeln!(file, "{}", toml.replace("EXAMPLES", concat!(env!("CARGO_MANIFEST_DIR"), "/examples/mappings"))).unwrap();
}

fn send(platform: &Platform, topic: &str, value: &[u8]) {
    platform.send(BaseRecord::to(&platform.topic(topic)).partition(0).payload(value));
    platform.flush();
}

fn ids(platform: &Platform, topic: &str, count: usize) -> Vec<String> {
    let id = |record: Value| record["question_id"].as_str().unwrap().to_owned();
    let mut ids = Vec::from_iter(platform.expect(topic, count).iter().map(|record| id(record.json())));
    ids.sort();
    ids
}

#[test]
fn a_table_is_routed_and_erased_through_every_shard() {
    let platform = Platform::new(&["daemon.workers=2"]);
    add_settings(&platform, "topics.sources = [{topic = '.rows', mapping = 'EXAMPLES/questions.jq'}]");
    let _daemon = platform.start("a");
    let change = |op: &str, id: u32| {
        let row = json!({"id": id, "title": TITLE});
        send(&platform, "rows", json!({"op": op, "before": row, "after": row, "source": {}}).to_string().as_bytes());
    };
    change("r", 0);
    send(&platform, "rows", br#"{"title": "No id"}"#);
    (1..=8).for_each(|id| change("c", id));
    let live = Vec::from_iter((1..=8).map(|id| id.to_string()));
    assert_eq!(ids(&platform, "decisions", 9).len(), 9);
    assert_eq!(ids(&platform, "route.users", 8), live);
    (1..=8).for_each(|id| change("d", id));
    assert_eq!(ids(&platform, "route.withdrawn", 8), live);

    let forwarded = platform.read("forward");
    assert!(!forwarded.is_empty() && forwarded.iter().all(|record| record.json()["type"].is_string()));
    let [letter] = &platform.read("dead-letters")[..] else { panic!("one record was refused") };
    assert_eq!((&letter.headers["topic"], letter.json()), (&platform.topic("rows"), json!({"title": "No id"})));
}

/// The address of a registry that knows two schemas, wants a password, and fails unless `is_up`.
fn registry(is_up: Arc<AtomicBool>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let references = json!([{"name": "State", "subject": "row/state", "version": 1}]);
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let head =
                Vec::from_iter(BufReader::new(&stream).lines().map(Result::unwrap).take_while(|it| !it.is_empty()));
            let (status, body) = match head[0].split(' ').nth(1).unwrap() {
                // A proxy with nothing behind it may well say this.
                _ if !is_up.load(Ordering::Relaxed) => (404, json!({"error_code": 404})),
                _ if !head.iter().any(|line| line.ends_with("Basic cG90OmNsYXk=")) => {
                    (401, json!({"error_code": 40101}))
                }
                "/schemas/ids/1" => (200, json!({"schema": EVENT_SCHEMA})),
                "/schemas/ids/2" => {
                    (200, json!({"schema": ROW_SCHEMA.replace("STATE", "\"State\""), "references": references}))
                }
                "/subjects/row%2Fstate/versions/1" => (200, json!({"schema": STATE_SCHEMA})),
                _ => (404, json!({"error_code": 40403})),
            };
            write!(stream, "HTTP/1.1 {status} -\r\nConnection: close\r\n\r\n{body}").unwrap();
        }
    });
    format!("http://{address}")
}

fn avro(id: u32, schema: &str, record: Value) -> Vec<u8> {
    let schema = Schema::parse_str(schema).unwrap();
    let record = apache_avro::types::Value::try_from(record).unwrap().resolve(&schema).unwrap();
    let datum = GenericDatumWriter::builder(&schema).build().unwrap().write_value_to_vec(record).unwrap();
    [&[0][..], &id.to_be_bytes(), &datum].concat()
}

#[test]
fn a_registry_that_is_down_delays_events_and_loses_none() {
    let (mut platform, is_up) =
        (Platform::new(&["registry.username=pot", "registry.password=clay"]), Arc::new(true.into()));
    platform.set(&format!("registry.url={}", registry(Arc::clone(&is_up))));
    let rows = "{topic = '.rows', registry = true, mapping = 'EXAMPLES/questions.jq'}";
    add_settings(&platform, &format!("topics.sources = [{{topic = '.questions', registry = true}}, {rows}]"));
    let (daemon, question) = (platform.start("a"), |id| json!({"type": "question", "question_id": id, "title": TITLE}));
    let event = avro(1, EVENT_SCHEMA, question("avro"));
    send(&platform, "questions", &event[..event.len() / 2]);
    send(&platform, "questions", &avro(3, EVENT_SCHEMA, question("lost")));
    send(&platform, "questions", &event);
    send(&platform, "questions", question("json").to_string().as_bytes());
    let twins = platform.expect("decisions", 2);
    assert_eq!(twins[0].json()["p_subjective"], twins[1].json()["p_subjective"]);

    is_up.store(false, Ordering::Relaxed);
    let row = json!({"id": 7, "title": TITLE, "state": "open"});
    send(&platform, "rows", &avro(2, &ROW_SCHEMA.replace("STATE", STATE_SCHEMA), row));
    wait_until("the daemon to say what it waits for", || daemon.log().contains("the schema registry: status 404"));
    is_up.store(true, Ordering::Relaxed);
    assert_eq!(ids(&platform, "decisions", 3), ["7", "avro", "json"]);
    let letters = platform.read("dead-letters");
    let mut causes = Vec::from_iter(letters.iter().map(|letter| letter.headers["reason"].split(':').next().unwrap()));
    causes.sort();
    assert_eq!(causes, ["not_avro", "unknown_schema"]);
    assert!(!daemon.log().contains("clay"));
}
