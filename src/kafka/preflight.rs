//! Whether the topics and the group's offsets are as the last run left them, found out without joining the group.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use rdkafka::Offset;
use rdkafka::error::KafkaError;
use tracing::warn;

use super::client::remedy;
use super::offsets::{self, Survey};
use super::partitions::{Place, bounds};
use super::staging::Staging;
use super::{Cluster, Layout};
use crate::runtime::Transient;

const RETRY_AFTER: Duration = Duration::from_millis(500);

fn is_transient(error: &anyhow::Error) -> bool {
    error.is::<Transient>() || error.downcast_ref::<KafkaError>().is_some_and(|error| remedy(error).is_none())
}

impl Cluster {
    /// All that comes before a daemon's start: the checks, and if it `creates` them, the missing topics.
    /// While a broker is being replaced, any request can fail.
    pub fn prepare(&self, creates: bool) -> Result<Layout> {
        let mut first_failure = None;
        loop {
            let error = match self.try_to_prepare(creates) {
                Err(error) if is_transient(&error) => error,
                outcome => return outcome,
            };
            if first_failure.get_or_insert_with(Instant::now).elapsed() > self.timeout() {
                return Err(error);
            }
            warn!("will try to start again: {error:#}");
            std::thread::sleep(RETRY_AFTER);
        }
    }

    fn try_to_prepare(&self, creates: bool) -> Result<Layout> {
        let (probe, names) = (self.probe()?, || self.topics.all().chain([&self.topics.clock]));
        let partitions = names().map(|name| probe.partitions(name)).collect::<Result<Vec<_>, _>>()?;
        let creates = creates && partitions.contains(&None);
        if creates {
            self.check_continuity()?;
            self.create_topics(names())?;
        }
        // Each spends most of its time waiting for its clients to connect and to close.
        std::thread::scope(|scope| {
            let continuity = scope.spawn(|| if creates { Ok(()) } else { self.check_continuity() });
            let (clock, layout) = (scope.spawn(|| self.check_clock()), self.check_topics());
            for check in [continuity, clock] {
                check.join().map_err(|_| anyhow!("a thread panicked"))??;
            }
            layout
        })
    }

    /// Refuses to take a deployment that has lost its internal topics for a new one, or to run one that is half
    /// resharded. Ask before creating any topic.
    pub fn check_continuity(&self) -> Result<()> {
        let (topics, probe, client, timeout) = (&self.topics, self.probe()?, self.uncommitted()?, self.timeout());
        let places = |topic: &String| -> Result<Vec<Place>> {
            let partitions = 0..probe.partitions(topic)?.unwrap_or(0);
            Ok(partitions.map(|partition| (topic.clone(), partition as i32)).collect())
        };
        let was_written = |topic| -> Result<bool> {
            Ok(bounds(&client, &places(topic)?, Offset::End, timeout)?.values().any(|&end| end > 0))
        };
        // Each of these is first written no earlier than the next, so a group that is starting cannot seem to have lost one.
        let has_decided = was_written(&topics.decisions)?;
        let committed = offsets::read(&client, &places(&topics.forward)?, timeout)?;
        // The offsets go when `reshard` deletes their topic. Whoever may not see its copy is refused further on.
        let is_staged = committed.is_empty() && matches!(probe.partitions(&Staging::new(self).changelog), Ok(Some(_)));
        ensure!(
            !is_staged && !offsets::is_resharding(&committed),
            "a change of shards has not ended: run `askroute reshard` again"
        );
        let had_threads = offsets::identities(&committed).any(|identity| identity.length > 0);
        let mut lost = Vec::new();
        let has_threads = was_written(&topics.changelog)?;
        if !has_threads && (had_threads || has_decided && committed.is_empty()) {
            lost.push(topics.changelog.as_str());
        }
        for topic in [&topics.lessons, &topics.snapshots] {
            if (has_decided && committed.is_empty() || had_threads || has_threads) && !was_written(topic)? {
                lost.push(topic);
            }
        }
        if lost.is_empty() {
            return Ok(());
        }
        let loss = format!(
            "askroute has run here before, but nothing is left of {}: see \"Restoring\" and \"Starting over\" in docs/operations.md",
            lost.join(", ")
        );
        offsets::accept(self.settings.on_lost_offsets, &loss)
    }

    /// Fails as a worker would at its start, or gives the number of offsets that wait to be read.
    pub fn check_offsets(&self) -> Result<i64> {
        let (topics, client, timeout) = (&self.topics, self.uncommitted()?, self.timeout());
        let partitions = self.inspect_topics()?.partitions;
        let places = |names: Vec<&str>| -> Vec<Place> {
            let named = partitions.iter().filter(|(name, _)| names.contains(&name.as_str()));
            named.flat_map(|(name, &count)| (0..count as i32).map(|partition| (name.clone(), partition))).collect()
        };
        let (inputs, shards) = (places(topics.subscribed()), places(vec![&topics.changelog]));
        // In this order, a group that is running cannot seem to be outside a topic.
        let firsts = bounds(&client, &inputs, Offset::Beginning, timeout)?;
        let committed = offsets::read(&client, &inputs, timeout)?;
        let ends = bounds(&client, &inputs, Offset::End, timeout)?;
        let changelog_ends = bounds(&client, &shards, Offset::End, timeout)?.into_iter();
        let survey = Survey {
            forward: &topics.forward,
            shard_count: *partitions.get(&topics.changelog).context("the changelog is gone")?,
            policy: self.settings.on_lost_offsets,
            committed,
            spans: firsts.into_iter().zip(ends.values()).map(|((place, first), &end)| (place, (first, end))).collect(),
            changelog_ends: &changelog_ends.map(|((_, shard), end)| (shard as u32, end)).collect(),
        };
        survey.identities()?;
        Ok(ends.values().sum::<i64>() - survey.starts()?.values().sum::<i64>())
    }
}
