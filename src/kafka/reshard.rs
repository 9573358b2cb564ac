//! Changes the number of shards of a stopped deployment. Each step can be done again, so it may be interrupted anywhere.
//!
//! 1. The group's offsets are marked. No instance starts while they are.
//! 2. For more shards, the changelog and the forward topic gain partitions. Each part that now belongs elsewhere is
//!    copied there, and then deleted where it was. For fewer, both topics are made anew by way of [`Staging`].
//! 3. The offsets get the new number.

use anyhow::{Result, ensure};
use rdkafka::Offset;
use tracing::info;

use super::maintenance::{Maintenance, send, shard_of};
use super::offsets::{self, Committed, RESHARDING};
use super::partitions::Place;
use super::staging::Staging;
use super::{Cluster, Publisher};

impl Cluster {
    /// Says how many changelog records it moved.
    pub fn reshard(&self, count: u32) -> Result<usize> {
        let (stopped, staging) = (Maintenance::new(self)?, Staging::new(self));
        if !staging.is_complete(&stopped)? {
            let committed = stopped.mark()?;
            let present =
                stopped.places(&self.topics.changelog)?.len().max(stopped.places(&self.topics.forward)?.len());
            if count as usize >= present {
                staging.delete()?;
                return stopped.grow(committed, count);
            }
            staging.fill(&stopped, &committed)?;
        }
        let moved = staging.empty_into(&stopped, count)?;
        // A new client, which remembers nothing of the deleted topics.
        let (stopped, mut committed) = (Maintenance::new(self)?, Committed::new());
        stopped.commit_shards(&mut committed, RESHARDING)?;
        staging.delete()?;
        stopped.commit_shards(&mut committed, count).map(|()| moved)
    }
}

impl Maintenance<'_> {
    /// Marks the forward topic's offsets, unless that would hide that some, or their changelog, were lost.
    fn mark(&self) -> Result<Committed> {
        let (topics, mut committed) = (&self.cluster.topics, self.committed()?);
        let is_whole = |((_, shard), end): (Place, i64)| match committed.get(&(topics.forward.clone(), shard)) {
            Some((_, Some(identity))) => identity.length <= end,
            _ => end == 0 || offsets::is_resharding(&committed),
        };
        ensure!(
            offsets::identities(&committed).next().is_some()
                && self.bounds(&topics.changelog, Offset::End)?.into_iter().all(is_whole),
            "the group's offsets do not fit the changelog: start `askroute run` once first"
        );
        committed.values_mut().flat_map(|(_, identity)| identity).for_each(|it| it.shard_count = RESHARDING);
        self.commit(&committed).map(|()| committed)
    }

    /// Local copies stay valid, since the moves are in their changelogs.
    fn grow(&self, mut committed: Committed, count: u32) -> Result<usize> {
        let (cluster, changelog) = (self.cluster, &self.cluster.topics.changelog);
        cluster.add_partitions(changelog, count)?;
        cluster.add_partitions(&cluster.topics.forward, count)?;
        let (publisher, mut moved) = (Publisher::new(cluster)?, 0);
        for (place, end) in self.bounds(changelog, Offset::End)? {
            let (shard, mut leaving) = (place.1 as u32, Vec::new());
            self.scan_parts(&place, end, |key, value| match shard_of(key, count)? {
                target if target == shard => Ok(()),
                target => {
                    leaving.push(key.to_vec());
                    send(&publisher, changelog, target, key, Some(value))
                }
            })?;
            publisher.flush()?;
            leaving.iter().try_for_each(|key| send(&publisher, changelog, shard, key, None))?;
            publisher.flush()?;
            info!(shard, records = leaving.len(), "moved what belongs to other shards");
            moved += leaving.len();
        }
        self.commit_shards(&mut committed, count).map(|()| moved)
    }
}
