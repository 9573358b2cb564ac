//! Watches the whole group's progress: its lag, and the time up to which it has handled everything.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rdkafka::Offset;
use rdkafka::consumer::BaseConsumer;
use tracing::warn;

use super::client::Logger;
use super::partitions::{Place, Probe, bounds};
use super::{Cluster, offsets};
use crate::contract::Time;
use crate::runtime::{Fault, Shared, clock};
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
    let mut warnings = Warnings::default();
    while !shared.is_stopping() {
        warnings.compare_clocks();
        let started = Instant::now();
        let survey = survey(cluster, &probe, &client);
        let was_up = METRICS.broker_up.get() == 1;
        METRICS.broker_up.set(survey.is_ok().into());
        pulse.set_ready(survey.is_ok());
        match survey {
            Ok((latest, committed)) => {
                warnings.compare_settings(&committed);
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
    let (at, mut places) = (clock::now(), Vec::new());
    for topic in cluster.topics.subscribed() {
        let partitions =
            probe.partitions(topic)?.with_context(|| format!("{topic} is gone")).map_err(Fault::Transient)?;
        places.extend((0..partitions).map(|partition| (topic.to_owned(), partition as i32)));
    }
    let committed = offsets::read(client, &places, cluster.timeout())?;
    Ok((Mark { at, ends: bounds(client, &places, Offset::End, cluster.timeout())? }, committed))
}

/// Tells the operator of what this instance cannot mend, once each time that it begins.
#[derive(Default)]
struct Warnings {
    surveys_with_differing_settings: u32,
    has_clock_jumped: bool,
}

impl Warnings {
    /// The workers of a restarted instance record their new settings a moment apart.
    const SURVEYS_TO_BE_SURE: u32 = 3;
    /// Events may be dated this far ahead, so a smaller jump does no harm.
    const HARMLESS_JUMP_SECONDS: i64 = 60;

    fn compare_settings(&mut self, committed: &offsets::Committed) {
        let checksums = BTreeSet::from_iter(offsets::owners(committed).map(|owner| owner.routing_checksum));
        let surveys = &mut self.surveys_with_differing_settings;
        *surveys = if checksums.len() > 1 { surveys.saturating_add(1) } else { 0 };
        if *surveys == Self::SURVEYS_TO_BE_SURE {
            warn!("instances differ in [routing], [threads], [signals] or topics.inputs, and so route differently");
        }
        METRICS.settings_differ.set((*surveys >= Self::SURVEYS_TO_BE_SURE).into());
    }

    fn compare_clocks(&mut self) {
        let seconds = clock::jump_seconds();
        let had_jumped = std::mem::replace(&mut self.has_clock_jumped, seconds.abs() > Self::HARMLESS_JUMP_SECONDS);
        if self.has_clock_jumped && !had_jumped {
            warn!(seconds, "the system's clock has jumped, and is ignored: if it is now right, restart askroute");
        }
    }
}
