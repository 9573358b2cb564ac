//! A worker's log on Kafka: the group, the changelog and the transactions, in the order that keeps them consistent.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use rdkafka::consumer::ConsumerGroupMetadata;
use rdkafka::{Offset, TopicPartitionList};
use tracing::warn;

use super::client::OrFault;
use super::member::Member;
use super::offsets::{ChangelogIdentity, Owner, Survey};
use super::partitions::{Place, bounds, list};
use super::publisher::Partition;
use super::takeover::Takeover;
use super::transactions::Transactions;
use super::{Cluster, KafkaChangelog, Layout, unreadable};
use crate::contract::Time;
use crate::runtime::{Assignment, Changelog, Extent, Fault, Log, Origin, Outbox, Polled, Shared, Topic, clock};
use crate::telemetry::Pulse;

pub struct KafkaLog {
    cluster: Cluster,
    layout: Layout,
    shared: Arc<Shared>,
    pulse: Pulse,
    name: String,
    member: Member,
    changelog: KafkaChangelog,
    /// Dropped at any failure.
    transactions: Option<Transactions>,
    term: Option<Term>,
    changelog_ends: BTreeMap<u32, i64>,
}

/// From one assignment to the next.
struct Term {
    /// The membership that the work began under. The broker refuses offsets sent with an outdated one.
    group: Arc<ConsumerGroupMetadata>,
    offsets: BTreeMap<Place, i64>,
    /// Where reading goes on, as of the last look. Records below it may be unhandled, so it can be ahead of `offsets`.
    positions: BTreeMap<Place, i64>,
    identities: BTreeMap<u32, ChangelogIdentity>,
    /// The topics with a partition for each shard, where a thread's events are expected on its shard's partition.
    copartitioned: BTreeSet<String>,
    /// Once reading has started, the shards whose partitions it leaves out.
    reading_without: Option<BTreeSet<u32>>,
    /// Whether the broker has every one of these offsets and identities.
    is_recorded: bool,
}

impl Term {
    /// Must come before reading stops.
    fn note_positions(&mut self, member: &Member) -> Result<(), Fault> {
        if self.reading_without.is_some() {
            for (place, offset) in member.positions()? {
                self.positions.entry(place).and_modify(|known| *known = offset.max(*known));
            }
        }
        Ok(())
    }
}

impl KafkaLog {
    pub fn new(
        cluster: &Cluster,
        layout: Layout,
        shared: Arc<Shared>,
        pulse: Pulse,
        instance: &str,
        worker: usize,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            member: Member::new(cluster, worker)?,
            changelog: KafkaChangelog::new(cluster, layout)?,
            cluster: cluster.clone(),
            layout,
            shared,
            pulse,
            name: format!("{instance}-{worker}"),
            transactions: None,
            term: None,
            changelog_ends: BTreeMap::new(),
        })
    }

    fn stay(&self) -> Result<(), Fault> {
        self.pulse.beat();
        if self.shared.is_stopping() { Err(Fault::Interrupted) } else { self.member.stay() }
    }

    fn copartitioned(&self) -> Result<BTreeSet<String>, Fault> {
        let mut topics = BTreeSet::new();
        for topic in self.cluster.topics.subscribed() {
            let partitions = self.changelog.uncommitted.partitions(topic)?;
            topics.extend((partitions == Some(self.layout.shard_count)).then(|| topic.into()));
        }
        Ok(topics)
    }

    /// Moves past each unreadable batch that a partition has come to, and gives a record that stands for it.
    fn skip_unreadable(&mut self) -> Result<Vec<Polled>, Fault> {
        let term = self.term.as_mut().context("a poll came before a join")?;
        term.note_positions(&self.member)?;
        self.member.stop()?;
        term.reading_without = None;
        let ends = bounds(&self.changelog.uncommitted.0, term.offsets.keys(), Offset::End, self.cluster.timeout())?;
        let mut records = Vec::new();
        for ((place, offset), end) in term.positions.iter_mut().zip(ends.into_values()) {
            self.pulse.beat();
            if let Some((record, after)) = unreadable::find(&self.cluster, place, *offset, end)? {
                warn!(topic = place.0, partition = place.1, from = *offset, after, "a batch cannot be unpacked");
                records.push(Polled { read_at: record.origin.clone(), record });
                *offset = after;
            }
        }
        Ok(records)
    }

    fn try_start_commit(&mut self, outbox: Outbox, unhandled: &[Origin]) -> Result<bool, Fault> {
        let term = self.term.as_mut().context("a commit came before a join")?;
        let transactions =
            self.transactions.as_mut().ok_or_else(|| Fault::Transient(anyhow!("the brokers were out of reach")))?;
        let topics = &self.cluster.topics;
        term.note_positions(&self.member)?;
        let mut moved = term.positions.clone();
        moved.extend(unhandled.iter().map(|first| ((first.topic.to_string(), first.partition), first.offset)));
        moved.retain(|place, offset| term.offsets.get(place).is_some_and(|known| known < offset));
        term.offsets.extend(moved.clone());
        if !std::mem::replace(&mut term.is_recorded, true) {
            moved = term.offsets.clone();
        }
        // An offset for every shard that is written to, moved or not: that is what fences its earlier owner.
        for (&(topic, shard), records) in &outbox {
            if let Some(identity) = term.identities.get_mut(&shard).filter(|_| topic == Topic::Changelog) {
                identity.length = self.changelog_ends[&shard] + records.len() as i64;
                let place = (topics.forward.clone(), shard as i32);
                moved.extend(term.offsets.get_key_value(&place).map(|(place, &offset)| (place.clone(), offset)));
            }
        }
        if moved.is_empty() {
            return if outbox.is_empty() {
                Ok(false)
            } else {
                Err(anyhow!("records without an offset to fence them").into())
            };
        }
        let mut offsets = TopicPartitionList::new();
        for ((topic, partition), offset) in moved {
            let mut element = offsets.add_partition(&topic, partition);
            element.set_offset(Offset::Offset(offset)).or_fault("cannot note an offset")?;
            if let Some(identity) = term.identities.get(&(partition as u32)).filter(|_| topic == topics.forward) {
                element.set_metadata(identity.to_string());
            }
        }
        let writes = outbox.into_iter().map(|((topic, shard), records)| {
            let partition = match topic {
                Topic::Changelog => Partition::Tracked(shard),
                Topic::Forward | Topic::Lessons => Partition::Exactly(shard),
                _ => Partition::ByKey,
            };
            (topics.name(topic).to_owned(), partition, records)
        });
        transactions.start_commit(offsets, term.group.clone(), writes.collect());
        Ok(true)
    }
}

impl Log for KafkaLog {
    fn join(&mut self) -> Result<Assignment, Fault> {
        self.term = None;
        self.member.replace_if_fenced(&self.cluster)?;
        // A busy worker never polls this client, which may by now be waiting for a new token.
        self.changelog.uncommitted.serve();
        if self.transactions.is_none() {
            self.transactions = Some(Transactions::start(&self.cluster, &self.name, self.layout.shard_count)?);
        }
        let (places, group) = self.member.assignment()?;
        let (cluster, uncommitted) = (&self.cluster, &self.changelog.uncommitted);
        let takeover = Takeover { cluster, member: &self.member, uncommitted, name: &self.name };
        let committed = takeover.committed(&places, || self.stay())?;
        let (topics, timeout) = (&self.cluster.topics, self.cluster.timeout());
        let shards = places.iter().filter(|(topic, _)| *topic == topics.forward);
        let shards: Vec<_> = shards.map(|&(_, shard)| (topics.changelog.clone(), shard)).collect();
        if shards.iter().any(|&(_, shard)| shard as u32 >= self.layout.shard_count) {
            return Err(anyhow!("{} has more partitions than {}", topics.forward, topics.changelog).into());
        }
        let changelog_ends = bounds(&uncommitted.0, &shards, Offset::End, timeout)?.into_iter();
        let changelog_ends = changelog_ends.map(|((_, shard), end)| (shard as u32, end)).collect();
        let firsts = bounds(&uncommitted.0, &places, Offset::Beginning, timeout)?;
        let ends = bounds(&uncommitted.0, &places, Offset::End, timeout)?;
        let copartitioned = self.copartitioned()?;
        // Had the partitions moved on meanwhile, these answers would not belong together.
        self.stay()?;
        let survey = Survey {
            forward: &topics.forward,
            shard_count: self.layout.shard_count,
            policy: self.cluster.settings.on_lost_offsets,
            committed,
            spans: firsts
                .into_iter()
                .zip(ends.into_values())
                .map(|((place, first), end)| (place, (first, end)))
                .collect(),
            changelog_ends: &changelog_ends,
        };
        let (offsets, mut identities) = (survey.starts()?, survey.identities()?);
        let owner = Owner { name: self.name.clone(), routing_checksum: self.shared.settings.routing_checksum() };
        identities.values_mut().for_each(|identity| identity.owner = Some(owner.clone()));
        let is_recorded = offsets.iter().all(|(place, offset)| {
            let identity = identities.get(&(place.1 as u32)).filter(|_| place.0 == topics.forward);
            survey.committed.get(place) == Some(&(*offset, identity.cloned()))
        });
        let Layout { shard_count, tombstone_retention, max_dead_letter_bytes } = self.layout;
        let extent = |(&shard, identity): (&u32, &ChangelogIdentity)| {
            (shard, Extent { identity: identity.id.to_string(), end: changelog_ends[&shard], tombstone_retention })
        };
        let shards = identities.iter().map(extent).collect();
        self.changelog_ends = changelog_ends;
        let (group, positions) = (group.into(), offsets.clone());
        self.term =
            Some(Term { group, offsets, positions, identities, copartitioned, reading_without: None, is_recorded });
        // Before any state is written, so that state without offsets always means that they were lost.
        self.start_commit(Outbox::new(), &[])?;
        self.finish_commit()?;
        Ok(Assignment { shards, shard_count, max_dead_letter_bytes })
    }

    fn changelog(&mut self) -> &mut dyn Changelog {
        &mut self.changelog
    }

    fn poll(&mut self, wait: Duration, restoring: &BTreeSet<u32>) -> Result<Vec<Polled>, Fault> {
        self.member.check_term()?;
        if self.member.is_stuck {
            return self.skip_unreadable();
        }
        let term = self.term.as_mut().context("a poll came before a join")?;
        if term.reading_without.as_ref() != Some(restoring) {
            term.note_positions(&self.member)?;
            term.reading_without = None;
            self.member.stop()?;
            self.member.stay()?;
            let is_read =
                |(topic, shard): &Place| !(restoring.contains(&(*shard as u32)) && term.copartitioned.contains(topic));
            let starts = term.positions.iter().filter(|(place, _)| is_read(place));
            self.member.start(&list(starts.map(|(place, &offset)| (place, Offset::Offset(offset))))?)?;
            term.reading_without = Some(restoring.clone());
        }
        // Such a producer may never find its coordinator again, and a new one is quicker than finding that out.
        self.transactions.take_if(|transactions| transactions.was_cut_off());
        if self.transactions.is_none() {
            return Err(Fault::Interrupted);
        }
        let records = self.member.poll(wait, &self.shared.sources)?;
        if records.is_empty() && restoring.is_empty() && !wait.is_zero() {
            self.changelog.serve_idle_clients()?;
        }
        Ok(records)
    }

    fn start_commit(&mut self, outbox: Outbox, unhandled: &[Origin]) -> Result<bool, Fault> {
        self.try_start_commit(outbox, unhandled).inspect_err(|_| self.transactions = None)
    }

    fn finish_commit(&mut self) -> Result<(), Fault> {
        let mut transactions = self.transactions.take().context("no commit has been started")?;
        transactions.finish_commit()?;
        for (&shard, end) in &mut self.changelog_ends {
            *end = transactions.end(shard).max(*end);
        }
        self.transactions = Some(transactions);
        Ok(())
    }

    fn changelog_end(&self, shard: u32) -> i64 {
        self.changelog_ends.get(&shard).copied().unwrap_or(0)
    }

    fn now(&self) -> Time {
        clock::now()
    }
}
