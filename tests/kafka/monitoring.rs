//! The metrics, the alerts and the dashboard, under a real Prometheus.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::process::{Child, Command};

use serde_json::{Value, json};

use crate::support::{Broker, Instance, Platform, eventually, wait_until};
use crate::traffic::{FACT, OPINION};

const ALERTS: &str = include_str!("../../deploy/prometheus/alerts.yml");
const DASHBOARD: &str = include_str!("../../deploy/grafana/dashboard.json");
const SCALER: &str = include_str!("../../deploy/kubernetes/scaled-object.yaml");

fn promtool(args: &[&str], input: Option<File>) -> String {
    let mut promtool = Command::new("promtool");
    promtool.args(args).current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/prometheus"));
    let output = promtool.stdin(input.map_or(std::process::Stdio::null(), Into::into)).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "promtool {args:?}: {stdout}{stderr}");
    stdout
}

struct Prometheus {
    child: Child,
    url: String,
}

impl Prometheus {
    /// With the shipped settings and rules, but for the target and two shorter waits.
    fn watch(platform: &Platform, daemon: &Instance) -> Self {
        let config = include_str!("../../deploy/prometheus/prometheus.yml");
        let config = config.replace("askroute:9464", &daemon.address()).replace("15s", "500ms");
        fs::write(platform.path("prometheus.yml"), config).unwrap();
        fs::write(platform.path("alerts.yml"), ALERTS.replace("for: 1m", "for: 2s")).unwrap();
        let mut command = Command::new("prometheus");
        command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb", "--web.listen-address=127.0.0.1:0"]);
        command.current_dir(&platform.folder).stderr(File::create(platform.path("prometheus.log")).unwrap());
        let mut prometheus = Self { child: command.spawn().unwrap(), url: String::new() };
        prometheus.url = eventually("Prometheus to start", || {
            let log = fs::read_to_string(platform.path("prometheus.log")).unwrap();
            let address = log.split_once("Listening on\"")?.1.split_once("address=")?.1.split_whitespace().next()?;
            log.contains("Server is ready").then(|| format!("http://{address}"))
        });
        prometheus
    }

    fn query(&self, query: &str) -> Vec<Value> {
        serde_json::from_str(&promtool(&["query", "--format=json", "instant", &self.url, query], None)).unwrap()
    }

    fn firing(&self) -> Vec<Value> {
        let alerts = self.query("ALERTS{alertstate='firing'}");
        alerts.iter().map(|alert| alert["metric"]["alertname"].clone()).collect()
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

fn dashboard_queries() -> Vec<String> {
    let dashboard: Value = serde_json::from_str(DASHBOARD).unwrap();
    let targets = dashboard["panels"].as_array().unwrap().iter().filter_map(|panel| panel["targets"].as_array());
    let queries = targets.flatten().map(|target| target["expr"].as_str().unwrap());
    queries.map(|query| query.replace("$namespace", ".*").replace("$__rate_interval", "1m")).collect()
}

fn alert_queries() -> Vec<&'static str> {
    let query = |rest: &'static str| {
        let end = ["\n        for:", "\n        labels:"].iter().filter_map(|key| rest.find(key)).min();
        rest[..end.unwrap()].trim_start_matches('|')
    };
    ALERTS.split(" expr: ").skip(1).map(query).collect()
}

/// Each metric that a query names, with its label matchers.
fn selectors(query: &str) -> impl Iterator<Item = &str> {
    let starts = ["askroute_", "process_", "up{job"].into_iter().flat_map(|start| query.match_indices(start));
    starts.map(|(at, _)| {
        let rest = &query[at..];
        let name = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(rest.len());
        &rest[..if rest[name..].starts_with('{') { rest.find('}').unwrap() + 1 } else { name }]
    })
}

#[test]
fn every_query_runs_during_a_replay_and_a_stopped_broker_fires_its_alert() {
    let broker = Broker::start(|_| String::new());
    let platform = Platform::on(&broker, &["kafka.connect_timeout=5s"]);
    let daemon = platform.start("a");
    let prometheus = Prometheus::watch(&platform, &daemon);
    wait_until("the first scrape", || !prometheus.query("askroute_ready == 1").is_empty());
    let thread = |id: usize| json!({"id": id, "title": ([OPINION, FACT][id % 2]), "answers": [{"body": "I love it."}]});
    fs::write(platform.path("threads"), (0..100).map(|id| format!("{}\n", thread(id))).collect::<String>()).unwrap();
    platform.run(&["import", "--as-live", platform.path("threads").to_str().unwrap()]);
    wait_until("the replay to show", || !prometheus.query("askroute_first_decision_seconds_count == 100").is_empty());

    let (mut charts, alerts) = (dashboard_queries(), alert_queries());
    charts.push(SCALER.split_once("query: ").unwrap().1.lines().next().unwrap().into());
    for query in &charts {
        assert!(!prometheus.query(query).is_empty(), "{query} shows nothing");
    }
    for query in &alerts {
        prometheus.query(query);
        assert!(selectors(query).next().is_some(), "{query} names no metric of ours");
    }
    let queries = charts.iter().map(String::as_str).chain(alerts);
    for selector in queries.flat_map(selectors).collect::<BTreeSet<_>>() {
        assert!(!prometheus.query(selector).is_empty(), "{selector} does not exist");
    }
    assert!(prometheus.firing().is_empty());

    broker.pause();
    wait_until("the alert to fire", || prometheus.firing() == ["AskrouteBrokerUnreachable"]);
}

#[test]
fn the_metrics_follow_the_conventions_and_match_the_manual() {
    let platform = Platform::new(&[]);
    let (_, metrics) = platform.start("a").get("/metrics");
    fs::write(platform.path("metrics"), &metrics).unwrap();
    promtool(&["check", "metrics"], Some(File::open(platform.path("metrics")).unwrap()));

    let served = metrics.lines().filter_map(|line| line.strip_prefix("# TYPE askroute_")?.split(' ').next());
    let table = include_str!("../../docs/metrics.md").lines();
    let described = table.filter_map(|line| line.strip_prefix("| `askroute_")?.split('`').next());
    assert_eq!(served.collect::<BTreeSet<_>>(), described.collect());
}

#[test]
fn each_alert_has_a_test_that_passes_and_a_runbook_entry() {
    promtool(&["check", "config", "prometheus.yml"], None);
    promtool(&["test", "rules", "alerts.test.yml"], None);
    let after = |text: &'static str, start| -> BTreeSet<_> {
        text.lines().filter_map(|line| line.trim().strip_prefix(start)).collect()
    };
    let alerts = after(ALERTS, "- alert: ");
    assert_eq!(alerts, after(include_str!("../../deploy/prometheus/alerts.test.yml"), "- alertname: "));
    assert_eq!(alerts, after(include_str!("../../docs/runbook.md"), "## "));
}
