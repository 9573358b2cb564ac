//! Topics of a platform's own records: mapped, forwarded as events, and read through a registry that fails.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use apache_avro::Schema;
use apache_avro::writer::datum::GenericDatumWriter;
use askroute::intake::{Sources, Unread};
use askroute::settings::Settings;
use rdkafka::producer::BaseRecord;
use serde_json::{Value, json};

use crate::support::{Platform, stand_in, wait_until};

const TITLE: &str = "Which kiln do you like best, and why?";
const EVENT_SCHEMA: &str = include_str!("../../docs/schemas/event.avsc");
const ROW_SCHEMA: &str = r#"{"type": "record", "name": "Row", "fields": [
    {"name": "id", "type": "long"}, {"name": "title", "type": ["null", "string"]}, {"name": "state", "type": STATE}]}"#;
const STATE_SCHEMA: &str = r#"{"type": "enum", "name": "State", "symbols": ["open"]}"#;
/// As Confluent's converter for Kafka Connect writes it, with imports that it does not register.
const PROTO_SCHEMA: &str = r#"syntax = "proto3";
    import "confluent/meta.proto"; import "google/protobuf/wrappers.proto"; import "state.proto";
    message Row { int32 id = 1 [(confluent.field_meta) = {params: [{key: "connect.type", value: "int16"}]}];
        google.protobuf.StringValue title = 2; State state = 3; map<int32, double> scores = 4; }"#;

pub fn add_settings(platform: &Platform, toml: &str) {
    let mut file = std::fs::File::options().append(true).open(platform.path("askroute.toml")).unwrap();
    writeln!(file, "{}", toml.replace("EXAMPLES", concat!(env!("CARGO_MANIFEST_DIR"), "/examples/mappings"))).unwrap();
}

pub fn send(platform: &Platform, topic: &str, value: &[u8]) {
    platform.send(BaseRecord::to(&platform.topic(topic)).partition(0).payload(value));
    platform.flush();
}

pub fn ids(platform: &Platform, topic: &str, count: usize) -> Vec<String> {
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

/// The address of a registry that knows a few schemas, wants credentials, and fails unless `is_up`.
fn registry(is_up: Arc<AtomicBool>) -> String {
    let references = |name, subject| json!([{"name": name, "subject": subject, "version": 1}]);
    stand_in(move |path, authorization| match path {
        // A proxy with nothing behind it may well say this.
        _ if !is_up.load(Ordering::Relaxed) => (404, json!({"error_code": 404})),
        _ if !["Basic cG90OmNsYXk=", "Bearer slip"].contains(&authorization) => (401, json!({"error_code": 40101})),
        "/schemas/ids/1" => (200, json!({"schema": EVENT_SCHEMA})),
        "/schemas/ids/2" => {
            let schema = ROW_SCHEMA.replace("STATE", "\"State\"");
            (200, json!({"schema": schema, "references": references("State", "row/state")}))
        }
        "/schemas/ids/4" => {
            let references = references("state.proto", "state");
            (200, json!({"schema": PROTO_SCHEMA, "schemaType": "PROTOBUF", "references": references}))
        }
        "/schemas/ids/5" => (200, json!({"schema": PROTO_SCHEMA, "schemaType": "PROTOBUF"})),
        "/subjects/row%2Fstate/versions/1" => (200, json!({"schema": STATE_SCHEMA})),
        "/subjects/state/versions/1" => (200, json!({"schema": "syntax = 'proto3'; enum State { OPEN = 0; }"})),
        _ => (404, json!({"error_code": 40403})),
    })
}

#[test]
fn protobuf_is_read_by_its_source_text_and_what_does_not_fit_is_refused() {
    let mapping = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/mappings/questions.jq");
    let url = registry(Arc::new(true.into()));
    let read = |token: &str, record: &[u8]| {
        let source = format!("topics.sources = [{{topic = 'rows', registry = true, mapping = '{mapping}'}}]");
        let settings = Settings::from_toml(&format!("{source}\nregistry = {{url = '{url}', token = '{token}'}}"));
        let sources = Sources::load(&settings.unwrap()).unwrap();
        match sources.of("rows").unwrap().read(None, Some(record), &mut |_| {}) {
            Ok(events) => serde_json::to_string(&events[0].0).unwrap(),
            Err(Unread::Refused(refusal)) => refusal.to_string(),
            Err(Unread::RegistryDown(error)) => format!("waits: {error:#}"),
        }
    };
    // Schema 4, its first message, the id 7, the title in its wrapper, one score, and a field of a later schema.
    let row = b"\0\0\0\0\x04\0\x08\x07\x12\x06\x0a\x04Why?\x22\x02\x08\x01\x48\x01";
    assert_eq!(read("slip", row), r#"{"type":"question","title":"Why?","body_format":"markdown","question_id":"7"}"#);
    assert!(read("a guess", row).starts_with("waits: the schema registry: status 401"));
    for (record, cause) in [
        (&row[..12], "not_protobuf"),
        (b"\0\0\0\0\x04", "not_protobuf"),
        (b"\0\0\0\0\x04\x01", "not_protobuf: by schema 4: a message index is below zero"),
        (b"\0\0\0\0\x04\x02\x02", "not_protobuf: by schema 4: there is no message"),
        (b"\0\0\0\0\x04\xfe\xff\xff\xff\x0f\0", "not_protobuf"),
        (b"\0\0\0\0\x05\0", "unknown_schema: schema 5: import 'state.proto' not found"),
    ] {
        let refusal = read("slip", record);
        assert!(refusal.starts_with(cause), "{refusal}");
    }
}

fn avro(id: u32, schema: &str, record: Value) -> Vec<u8> {
    let schema = Schema::parse_str(schema).unwrap();
    let record = apache_avro::types::Value::try_from(record).unwrap().resolve(&schema).unwrap();
    let datum = GenericDatumWriter::builder(&schema).build().unwrap().write_value_to_vec(record).unwrap();
    [&[0][..], &id.to_be_bytes(), &datum].concat()
}

#[test]
fn a_registry_that_is_down_delays_one_partition_and_loses_nothing() {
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
    send(&platform, "questions", &avro(1, EVENT_SCHEMA, question("meanwhile")));
    assert_eq!(ids(&platform, "decisions", 3), ["avro", "json", "meanwhile"]);
    assert!(!daemon.log().contains("clay"));

    // The record that waits must not have been committed with the others.
    daemon.stop();
    let daemon = platform.start("a");
    wait_until("the daemon to wait again", || daemon.log().contains("the schema registry: status 404"));
    is_up.store(true, Ordering::Relaxed);
    assert_eq!(ids(&platform, "decisions", 4), ["7", "avro", "json", "meanwhile"]);
    let letters = platform.read("dead-letters");
    let mut causes = Vec::from_iter(letters.iter().map(|letter| letter.headers["reason"].split(':').next().unwrap()));
    causes.sort();
    assert_eq!(causes, ["not_avro", "unknown_schema"]);
}
