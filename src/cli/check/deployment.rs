//! Makes the checks that `askroute run` makes at its start, and says what to do about each failure.

use std::io::{self, Write};

use anyhow::{Result, ensure};

use crate::intake::Sources;
use crate::kafka::{Cluster, Inspection, LessonLog};
use crate::model::Model;
use crate::settings::Settings;

const BROKER_ADVICE: &str = "Check that Kafka runs there, and that kafka.brokers and the brokers' advertised.listeners \
    are right. For TLS or SASL, set security.protocol and the credentials in [kafka.properties]";
const TOPIC_ADVICE: &str = "Change a topic's settings with `kafka-configs.sh --alter`. For a wrong partition count, \
    delete the topic if it is unused, and otherwise run `askroute reshard` or choose another topics.prefix";

pub fn check(settings: &Settings, offline: bool) -> Result<()> {
    let mut findings = Findings::default();
    findings.find(settings, offline);
    let written = io::stdout().write_all(findings.text.as_bytes());
    ensure!(findings.failures == 0, "{} of the checks failed", findings.failures);
    Ok(written?)
}

#[derive(Default)]
struct Findings {
    text: String,
    failures: usize,
}

impl Findings {
    /// Stops where the remaining checks would fail for the same cause.
    fn find(&mut self, settings: &Settings, offline: bool) -> Option<()> {
        let path = settings.model.path();
        let name = path.map_or("the built-in one".into(), |path| path.display().to_string());
        self.note("model", Model::load(path), |_| format!("a new cluster starts from {name}"));
        if !settings.topics.sources.is_empty() {
            self.note("sources", Sources::load(settings), |_| "every mapping compiles".into());
        }
        self.note("settings", Cluster::new(settings), |_| "all are known and in range".into()).filter(|_| !offline)?;
        let connected = Cluster::connect(settings).map_err(|error| anyhow::anyhow!("{error:#}\n{BROKER_ADVICE}"));
        let cluster = self.note("brokers", connected, |_| format!("reached {}", settings.kafka.brokers.join(",")))?;
        let topics = self.note("topics", inspect(&cluster, settings), |it| match (&it.missing[..], &it.warning) {
            ([], None) => "all exist, and are set up as needed".into(),
            ([], Some(warning)) => format!("all exist, but {warning}"),
            (missing, _) => format!("`askroute run` will create {}", missing.join(", ")),
        })?;
        topics.missing.is_empty().then_some(())?;
        self.note("offsets", cluster.check_offsets(), |lag| format!("they fit the topics, with a lag of {lag}"));
        self.note("lessons", describe_model(&cluster), String::clone)?;
        Some(())
    }

    fn note<T>(&mut self, subject: &str, result: Result<T>, describe: impl FnOnce(&T) -> String) -> Option<T> {
        let (verdict, detail) = match &result {
            Ok(found) => ("ok", describe(found)),
            Err(error) => ("FAILED", format!("{error:#}")),
        };
        self.failures += usize::from(result.is_err());
        self.text += &format!("{verdict:<8}{subject:<10}{}\n", detail.replace('\n', &format!("\n{:18}", "")));
        result.ok()
    }
}

/// Fails unless the daemon could run on these topics, once it has created those that are missing.
fn inspect(cluster: &Cluster, settings: &Settings) -> Result<Inspection> {
    let inspection = cluster.inspect_topics()?;
    let mut problems = inspection.faults.clone();
    if !problems.is_empty() {
        problems.push(TOPIC_ADVICE.into());
    }
    if !settings.topics.create && !inspection.missing.is_empty() {
        problems.push(format!("Create {}, or set topics.create = true", inspection.missing.join(", ")));
    }
    ensure!(problems.is_empty(), "{}", problems.join("\n"));
    cluster.check_continuity()?;
    Ok(inspection)
}

/// Reads the cluster's model as a start would. Any stray record is named in the log.
fn describe_model(cluster: &Cluster) -> Result<String> {
    let Some(replica) = LessonLog::new(cluster)?.load_if_any()? else {
        return Ok("the cluster has no model yet".into());
    };
    Ok(format!("they give the model {}", replica.read().scorer().name))
}
