//! Watches the whole group's progress: its lag, and the time up to which it has handled everything.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, Consumer};
use tracing::warn;

use super::client::{Logger, OrFault, Place, Probe, bounds, list};
use super::{Cluster, offsets};
use crate::contract::Time;
use crate::runtime::{Fault, Shared};
use crate::telemetry::{METRICS, Pulse};

const PERIOD: Duration = Duration::from_secs(1);

/// Where the partitions ended at one time.
struct Mark {
    at: Time,
    ends: BTreeMap<Place, i64>,
}

pub fn monitor(cluster: &Cluster, shared: &Shared, pulse: &Pulse) -> Result<()> {
    let (probe, client) = (cluster.probe()?, cluster.uncommitted()?);
    let (mut awaited, mut passed_at): (Option<Mark>, _) = (None, None);
    while !shared.is_stopping() {
        let started = Instant::now();
        let survey = survey(cluster, &probe, &client);
        let was_up = METRICS.broker_up.get() == 1;
        METRICS.broker_up.set(survey.is_ok().into());
        pulse.set_ready(survey.is_ok());
        match survey {
            Ok((latest, committed)) => {
                let lag = |place: &Place, end: i64| (end - committed.get(place).map_or(0, |known| known.0)).max(0);
                for (place, &end) in &latest.ends {
                    METRICS.lag.with_label_values(&[&place.0, &place.1.to_string()]).set(lag(place, end));
                }
                if let Some(passed) = awaited.take_if(|mark| mark.ends.iter().all(|(place, &end)| lag(place, end) == 0))
                {
                    // An event below one mark may have been forwarded, and is then below the next.
                    *shared.watermark.lock() = passed_at.replace(passed.at);
                }
                awaited.get_or_insert(latest);
            }
            Err(Fault::Fatal(error)) => return Err(error),
            Err(fault) if was_up => warn!("{:#}", anyhow::Error::from(fault)),
            Err(_) => {}
        }
        while started.elapsed() < PERIOD && !shared.is_stopping() {
            client.poll(Duration::ZERO);
            std::thread::sleep(PERIOD / 10);
        }
    }
    Ok(())
}

fn survey(
    cluster: &Cluster,
    probe: &Probe,
    client: &BaseConsumer<Logger>,
) -> Result<(Mark, offsets::Committed), Fault> {
    let (at, mut places) = (Time::now(), Vec::new());
    for topic in cluster.topics.subscribed() {
        let partitions =
            probe.partitions(topic)?.with_context(|| format!("{topic} is gone")).map_err(Fault::Transient)?;
        places.extend((0..partitions).map(|partition| (topic.to_owned(), partition as i32)));
    }
    let asked = list(places.iter().map(|place| (place, Offset::Invalid)))?;
    let committed = client.committed_offsets(asked, cluster.timeout()).or_fault("cannot read the group's offsets")?;
    Ok((Mark { at, ends: bounds(client, &places, Offset::End, cluster.timeout())? }, offsets::committed(&committed)?))
}
