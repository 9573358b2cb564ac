use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use tracing::info;

use super::Context;
use crate::contract::Id;
use crate::intake::archive::{self, Options, Timeline};
use crate::kafka::{Cluster, Publisher};
use crate::settings::Settings;
use crate::telemetry::progress;

/// Turn a platform's history into events in time order: printed or, with --brokers, published
#[derive(clap::Args)]
pub struct Args {
    /// Threads as JSON Lines, CSV or TSV; Discourse's or GitHub's JSON, or a folder of it; a Stack Exchange dump's
    /// folder; or - for standard input
    path: PathBuf,
    /// Put every thread in this community, as in --community forum.example
    #[arg(long, value_name = "NAME", value_parser = |name: &str| Id::new(name))]
    community: Option<Id>,
    /// Put this in front of every question id, as in --id-prefix beer: to keep sites apart
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    id_prefix: String,
    /// Move the times to the present, so that questions are sent to the route topics
    #[arg(long)]
    as_live: bool,
    /// Give each labelled thread a `label` event, which decides its route and teaches the model
    #[arg(long)]
    with_labels: bool,
}

impl Args {
    pub(super) fn run(self, Context { settings, bad_lines, brokers_given }: &Context) -> Result<()> {
        let Self { path, community, id_prefix, as_live, with_labels } = self;
        let (live_within, platforms) = (as_live.then_some(settings.routing.max_age), settings.webhooks.clone());
        let options = Options { id_prefix, community, with_labels, live_within, platforms };
        let timeline = archive::read(&path, &options, bad_lines)?;
        if *brokers_given {
            return publish(&timeline, settings);
        }
        let mut out = super::stdout();
        timeline.replay(|_, json| Ok(out.write_all(json).and_then(|()| out.write_all(b"\n"))?))?;
        Ok(out.flush()?)
    }
}

fn publish(timeline: &Timeline, settings: &Settings) -> Result<()> {
    let cluster = Cluster::connect(settings)?;
    if settings.topics.create {
        cluster.create_topics(&cluster.topics.inputs)?;
    }
    let (publisher, bar) = (Publisher::new(&cluster)?, progress("publishing", Some(timeline.count()?)));
    timeline.replay(|question_id, json| {
        bar.inc(1);
        Ok(publisher.publish_json(&cluster.topics.inputs[0], question_id, json)?)
    })?;
    publisher.flush()?;
    let published = bar.position();
    bar.suspend(|| info!("published {published} events"));
    Ok(())
}
