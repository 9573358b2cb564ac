use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::Context;
use crate::contract::{Change, Event};
use crate::daemon::Daemon;
use crate::intake::{Decoded, decode};
use crate::kafka::{Cluster, InProcessBroker, Publisher, Read, Reader};
use crate::review::Reviewer;
use crate::runtime::Shared;
use crate::runtime::store::StateFolder;
use crate::settings::Settings;

/// Events, and lines of narration that start with `#`.
const SCRIPT: &str = include_str!("demo.txt");

/// A step of 0 shows every change.
const SETTINGS: &str = "routing.step = 0.0\ndaemon.workers = 1";

/// Watch the daemon route sample threads and learn from them, on an in-process broker
#[derive(clap::Args)]
pub struct Args {
    /// Leave the second opinion out, and so download nothing
    #[arg(long)]
    fast: bool,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let (broker, state) = (InProcessBroker::start()?, tempfile::tempdir()?);
        let mut settings = Settings::from_toml(SETTINGS)?;
        settings.encoder = context.settings.encoder.clone();
        let reviewer = Arc::new(Reviewer::confined(&settings.encoder)?);
        if !self.fast
            && settings.encoder.review
            && let Err(cause) = reviewer.prepare(true).and_then(|()| reviewer.prepare(false))
        {
            eprintln!("Going on without some of what this shows: {cause:#}\n");
        }
        settings.encoder.review = reviewer.is_prepared(true);
        settings.kafka.brokers = vec![broker.address()];
        let cluster = Cluster::new(&settings)?;
        let layout = broker.create(&cluster.topics)?;
        let shared = Arc::new(Shared::new(settings));
        let daemon =
            Daemon::start(shared.clone(), &cluster, layout, StateFolder::open(state.path())?, reviewer.clone())?;
        let (decisions, _) = Reader::from_beginning(&cluster, &cluster.topics.decisions)?;
        let played =
            Demo { shared: &shared, reviewer: &reviewer, publisher: Publisher::new(&cluster)?, decisions }.play();
        shared.stop();
        daemon.wait().and(played)
    }
}

struct Demo<'a> {
    shared: &'a Shared,
    reviewer: &'a Reviewer,
    publisher: Publisher,
    decisions: Reader,
}

impl Demo<'_> {
    fn play(self) -> Result<()> {
        let mut out = std::io::stdout().lock();
        for line in SCRIPT.lines() {
            if line.is_empty() || line.starts_with('#') {
                writeln!(out, "{}", line.trim_start_matches(['#', ' ']))?;
                continue;
            }
            let Decoded::Event(event) = decode(line.as_bytes())? else { bail!("the demo has an unknown event") };
            writeln!(out, "  {}", describe(&event))?;
            let version = self.version();
            self.publisher.publish(&event)?;
            self.publisher.flush()?;
            let decision = self.next_decision()?;
            writeln!(out, "      {}", summarise(&decision))?;
            if matches!(event.change, Change::Question(_)) && decision["uncertain"] == true {
                match self.reviewer.is_prepared(decision["reason"] != "unreadable") {
                    true => writeln!(out, "      {}  [second opinion]", summarise(&self.next_decision()?))?,
                    false => writeln!(out, "      (the second opinion is left out)")?,
                }
            }
            if matches!(event.change, Change::Resolved(_) | Change::Label(_)) {
                self.wait_for(|| Ok((self.version() > version).then_some(())))?;
                writeln!(out, "      lesson learned: the model is now at version {}", self.version())?;
            }
        }
        Ok(())
    }

    fn version(&self) -> u64 {
        self.shared.replica.get().map_or(0, |replica| replica.read().version())
    }

    fn next_decision(&self) -> Result<Value> {
        self.wait_for(|| match self.decisions.poll(Duration::ZERO)? {
            Read::Record(record) => Ok(Some(serde_json::from_slice(record.value())?)),
            Read::End(_) | Read::Nothing => Ok(None),
        })
    }

    fn wait_for<T>(&self, attempt: impl Fn() -> Result<Option<T>>) -> Result<T> {
        let deadline = Instant::now() + Duration::from_secs(30);
        loop {
            if let Some(found) = attempt()? {
                return Ok(found);
            }
            ensure!(Instant::now() < deadline && !self.shared.is_stopping(), "the daemon did not answer");
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

fn describe(event: &Event) -> String {
    let text = |text: &Option<String>| text.clone().unwrap_or_default();
    let what = match &event.change {
        Change::Question(question) => format!("asks      {}", text(&question.title)),
        Change::Answer(answer) => format!("answer    {}", text(&answer.body)),
        Change::Label(label) => format!("labelled  {:?}", label.orientation).to_lowercase(),
        other => <&str>::from(other).into(),
    };
    format!("{:<9} {what}", event.question_id)
}

fn summarise(decision: &Value) -> String {
    let word = |name: &str| decision[name].as_str().unwrap_or_default();
    let (revision, p) = (&decision["revision"], decision["p_subjective"].as_f64().unwrap_or(f64::NAN));
    let mut line = format!("revision {revision}: p(subjective) {p:.2} -> {}", word("route"));
    if word("reason") != "model" {
        line += &format!("  ({})", word("reason"));
    }
    if !["", word("route")].contains(&word("previous_route")) {
        line += &format!("  (was {})", word("previous_route"));
    }
    for (signal, says) in decision["signals"].as_object().into_iter().flatten() {
        line += &format!("  [{signal}: {}]", says.as_str().unwrap_or_default());
    }
    line
}
