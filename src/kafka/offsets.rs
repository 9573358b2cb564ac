//! Where a worker starts, and whether the group's offsets and the changelog still belong together.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::{Offset, TopicPartitionList};
use tracing::warn;

use super::client::OrFault;
use super::partitions::{Place, list};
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
    /// The first release wrote none, and ignores it.
    pub owner: Option<Owner>,
}

/// The number of shards while it is being changed. Every release refuses to run with it.
pub(super) const RESHARDING: u32 = 0;

/// The worker that last committed for a shard.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Owner {
    /// What its transactional ids are made from.
    pub name: String,
    pub routing_checksum: u32,
}

impl fmt::Display for ChangelogIdentity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "askroute-1 {} {} {}", self.id, self.shard_count, self.length)?;
        self.owner.iter().try_for_each(|owner| write!(f, " {} {}", owner.name, owner.routing_checksum))
    }
}

impl ChangelogIdentity {
    fn parse(text: &str) -> Option<Self> {
        let mut words = text.strip_prefix("askroute-1 ")?.split(' ');
        Some(Self {
            id: words.next()?.parse().ok()?,
            shard_count: words.next()?.parse().ok()?,
            length: words.next()?.parse().ok()?,
            owner: (words.next().zip(words.next().and_then(|checksum| checksum.parse().ok())))
                .map(|(name, routing_checksum)| Owner { name: name.into(), routing_checksum }),
        })
    }
}

/// The group's offsets, for the partitions that have one.
pub(super) type Committed = BTreeMap<Place, (i64, Option<ChangelogIdentity>)>;

pub(super) fn identities(committed: &Committed) -> impl Iterator<Item = &ChangelogIdentity> {
    committed.values().filter_map(|(_, identity)| identity.as_ref())
}

pub(super) fn is_resharding(committed: &Committed) -> bool {
    identities(committed).any(|identity| identity.shard_count == RESHARDING)
}

pub(super) fn owners(committed: &Committed) -> impl Iterator<Item = &Owner> {
    identities(committed).filter_map(|identity| identity.owner.as_ref())
}

/// Asks for them once. Under `read_committed`, no answer comes while an open transaction is moving one of them.
pub(super) fn read<C: ConsumerContext>(
    client: &BaseConsumer<C>,
    places: &[Place],
    timeout: Duration,
) -> Result<Committed, Fault> {
    if places.is_empty() {
        return Ok(Committed::new());
    }
    let asked = list(places.iter().map(|place| (place, Offset::Invalid)))?;
    committed(&client.committed_offsets(asked, timeout).or_fault("cannot read the group's offsets")?)
}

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
            accept(self.policy, &loss)?;
            Ok((place.clone(), if self.policy == LostOffsets::Latest { end } else { first }))
        };
        self.spans.iter().map(start).collect()
    }

    pub fn identities(&self) -> Result<BTreeMap<u32, ChangelogIdentity>> {
        let identity = |(&shard, &end): (&u32, &i64)| {
            let fresh =
                ChangelogIdentity { id: fastrand::u64(..), shard_count: self.shard_count, length: end, owner: None };
            let Some((_, Some(known))) = self.committed.get(&(self.forward.into(), shard as i32)) else {
                return Ok((shard, fresh));
            };
            ensure!(
                known.shard_count == self.shard_count,
                "the threads are laid out for {} shards, and the changelog has {} partitions: run `askroute reshard`",
                known.shard_count,
                self.shard_count
            );
            if end < known.length {
                accept(
                    self.policy,
                    &format!("partition {shard} of the changelog has lost records: was it recreated?"),
                )?;
                return Ok((shard, fresh));
            }
            Ok((shard, known.clone()))
        };
        self.changelog_ends.iter().map(identity).collect()
    }
}

pub(super) fn accept(policy: LostOffsets, loss: &str) -> Result<()> {
    if policy == LostOffsets::Refuse {
        return Err(anyhow!("{loss}. To go on, start once with kafka.on_lost_offsets = \"earliest\" or \"latest\""));
    }
    warn!("{loss}; going on, as kafka.on_lost_offsets allows");
    Ok(())
}
