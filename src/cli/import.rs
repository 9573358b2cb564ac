use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use tracing::info;

use super::Context;
use crate::contract::Event;
use crate::intake::archive::{self, Options};
use crate::kafka::{Cluster, Publisher};
use crate::settings::Settings;
use crate::telemetry::progress;

/// Turn a platform's history into events in time order: printed or, with --brokers, published
#[derive(clap::Args)]
pub struct Args {
    /// A Stack Exchange dump's folder, or threads as JSON Lines, CSV or TSV; - is standard input
    path: PathBuf,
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
        let live_within = self.as_live.then_some(settings.routing.max_age);
        let options = Options { id_prefix: self.id_prefix, with_labels: self.with_labels, live_within };
        let events = archive::events(&self.path, &options, bad_lines)?;
        if *brokers_given {
            return publish(events, settings);
        }
        let mut out = super::stdout();
        for event in events {
            crate::json::write_line(&mut out, &event)?;
        }
        Ok(out.flush()?)
    }
}

fn publish(events: impl IntoIterator<Item = Event>, settings: &Settings) -> Result<()> {
    let cluster = Cluster::connect(settings)?;
    if settings.topics.create {
        cluster.create_topics(&cluster.topics.inputs)?;
    }
    let (publisher, events) = (Publisher::new(&cluster)?, events.into_iter());
    let bar = progress("publishing", events.size_hint().1.map(|count| count as u64));
    for event in events {
        publisher.publish(&event)?;
        bar.inc(1);
    }
    publisher.flush()?;
    let published = bar.position();
    bar.suspend(|| info!("published {published} events"));
    Ok(())
}
