//! Whether the workers would accept the group's offsets, found out without joining the group.

use anyhow::{Context, Result};
use rdkafka::Offset;
use rdkafka::consumer::Consumer;

use super::Cluster;
use super::client::{OrFault, Place, bounds, list};
use super::offsets::{self, Survey};

impl Cluster {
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
        let asked = list(inputs.iter().map(|place| (place, Offset::Invalid)))?;
        let committed = client.committed_offsets(asked, timeout).or_fault("cannot read the group's offsets")?;
        let ends = bounds(&client, &inputs, Offset::End, timeout)?;
        let changelog_ends = bounds(&client, &shards, Offset::End, timeout)?.into_iter();
        let survey = Survey {
            forward: &topics.forward,
            shard_count: *partitions.get(&topics.changelog).context("the changelog is gone")?,
            policy: self.settings.on_lost_offsets,
            committed: offsets::committed(&committed)?,
            spans: firsts.into_iter().zip(ends.values()).map(|((place, first), &end)| (place, (first, end))).collect(),
            changelog_ends: &changelog_ends.map(|((_, shard), end)| (shard as u32, end)).collect(),
        };
        survey.identities()?;
        Ok(ends.values().sum::<i64>() - survey.starts()?.values().sum::<i64>())
    }
}
