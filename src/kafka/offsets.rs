//! Where a worker starts, and whether the group's offsets and the changelog still belong together.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Result, anyhow, ensure};
use rdkafka::{Offset, TopicPartitionList};
use tracing::warn;

use super::client::{OrFault, Place};
use crate::runtime::Fault;
use crate::settings::LostOffsets;

/// Rides on the committed offset of a shard's forward partition.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct ChangelogIdentity {
    /// Drawn when the shard is first used, and so different for a recreated topic or another cluster.
    pub id: u64,
    pub shard_count: u32,
    /// The changelog is at least this long.
    pub length: i64,
}

impl fmt::Display for ChangelogIdentity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "askroute-1 {} {} {}", self.id, self.shard_count, self.length)
    }
}

impl ChangelogIdentity {
    fn parse(text: &str) -> Option<Self> {
        let mut words = text.strip_prefix("askroute-1 ")?.split(' ');
        Some(Self {
            id: words.next()?.parse().ok()?,
            shard_count: words.next()?.parse().ok()?,
            length: words.next()?.parse().ok()?,
        })
    }
}

/// The group's offsets, for the partitions that have one.
pub(super) type Committed = BTreeMap<Place, (i64, Option<ChangelogIdentity>)>;

pub(super) fn committed(list: &TopicPartitionList) -> Result<Committed, Fault> {
    let mut committed = Committed::new();
    for element in list.elements() {
        element.error().or_fault("cannot read the group's offsets")?;
        if let Offset::Offset(offset) = element.offset() {
            committed.insert(
                (element.topic().into(), element.partition()),
                (offset, ChangelogIdentity::parse(element.metadata())),
            );
        }
    }
    Ok(committed)
}

/// What the brokers say at the start of a term.
pub(super) struct Survey<'a> {
    pub forward: &'a str,
    pub shard_count: u32,
    pub policy: LostOffsets,
    pub committed: Committed,
    /// The first offset and the end of each assigned partition.
    pub spans: BTreeMap<Place, (i64, i64)>,
    pub changelog_ends: &'a BTreeMap<u32, i64>,
}

impl Survey<'_> {
    pub fn starts(&self) -> Result<BTreeMap<Place, i64>> {
        let has_orphaned_state = (self.changelog_ends.iter())
            .any(|(&shard, &end)| end > 0 && !self.committed.contains_key(&(self.forward.into(), shard as i32)));
        let start = |(place, &(first, end)): (&Place, &(i64, i64))| {
            let (topic, partition) = place;
            let loss = match self.committed.get(place) {
                Some(&(offset, _)) if (first..=end).contains(&offset) => return Ok((place.clone(), offset)),
                None if !has_orphaned_state => return Ok((place.clone(), first)),
                Some((offset, _)) => format!(
                    "the group is at offset {offset} of {topic} partition {partition}, which now holds {first} to {end}"
                ),
                None => {
                    format!("the group has no offset for {topic} partition {partition}, though thread state exists")
                }
            };
            self.accept(&loss)?;
            Ok((place.clone(), if self.policy == LostOffsets::Latest { end } else { first }))
        };
        self.spans.iter().map(start).collect()
    }

    pub fn identities(&self) -> Result<BTreeMap<u32, ChangelogIdentity>> {
        let identity = |(&shard, &end): (&u32, &i64)| {
            let fresh = ChangelogIdentity { id: fastrand::u64(..), shard_count: self.shard_count, length: end };
            let Some((_, Some(known))) = self.committed.get(&(self.forward.into(), shard as i32)) else {
                return Ok((shard, fresh));
            };
            ensure!(
                known.shard_count == self.shard_count,
                "the changelog had {} partitions and now has {}, so threads would lose their state: \
                 start again under a new topics.prefix",
                known.shard_count,
                self.shard_count
            );
            if end < known.length {
                self.accept(&format!("partition {shard} of the changelog has lost records: was it recreated?"))?;
                return Ok((shard, fresh));
            }
            Ok((shard, known.clone()))
        };
        self.changelog_ends.iter().map(identity).collect()
    }

    fn accept(&self, loss: &str) -> Result<()> {
        if self.policy == LostOffsets::Refuse {
            return Err(anyhow!(
                "{loss}. To go on, start once with kafka.on_lost_offsets = \"earliest\" or \"latest\""
            ));
        }
        warn!("{loss}; going on, as kafka.on_lost_offsets allows");
        Ok(())
    }
}
