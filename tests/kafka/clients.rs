//! The programs in `examples/clients`, and the description that their authors work from.

use std::collections::BTreeSet;
use std::process::Command;

use askroute::kafka::Cluster;
use askroute::settings::Settings;
use serde_json::Value;

use crate::support::Platform;

fn run(command: &[&str]) -> String {
    let output = Command::new(command[0]).args(&command[1..]).current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn each_example_publishes_a_question_and_reads_its_route() {
    let platform = Platform::new(&[]);
    let _daemon = platform.start("a");
    let jars = format!("{}/*", run(&["scripts/kafka", "install"]).trim());
    for example in [
        &["examples/clients/kcat.sh"][..],
        &["/usr/bin/python3", "examples/clients/client.py"],
        &["java", "-XX:TieredStopAtLevel=1", "-cp", &jars, "examples/clients/Client.java"],
    ] {
        let work: Value =
            serde_json::from_str(&run(&[example, &[&platform.brokers, &platform.prefix]].concat())).unwrap();
        let topic = format!("route.{}", work["route"].as_str().unwrap().replace('_', "-"));
        assert!(platform.read(&topic).iter().any(|record| record.json() == work), "{example:?}");
        std::fs::write(platform.path("work.json"), work.to_string()).unwrap();
        let instance = platform.path("work.json").display().to_string();
        run(&["/usr/bin/python3", "-m", "jsonschema", "--instance", &instance, "docs/schemas/work.json"]);
    }
    assert_eq!(platform.read("decisions").len(), 3);
}

#[test]
fn the_asyncapi_file_names_every_public_topic() {
    let topics = Cluster::new(&Settings::default()).unwrap().topics;
    let internal = [&topics.forward, &topics.changelog, &topics.lessons, &topics.snapshots, &topics.review_history];
    let public: BTreeSet<_> = topics.all().filter(|name| !internal.contains(name)).map(String::as_str).collect();
    let lines = include_str!("../../docs/schemas/asyncapi.yaml").lines();
    assert_eq!(lines.filter_map(|line| line.trim().strip_prefix("address: ")).collect::<BTreeSet<_>>(), public);
}
