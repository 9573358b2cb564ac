//! A worker's log on Kafka: the group, the changelog and the transactions, in the order that keeps them consistent.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use rdkafka::consumer::{BaseConsumer, ConsumerGroupMetadata};
use rdkafka::{Message, Offset, TopicPartitionList};
use tracing::warn;

use super::client::{Logger, OrFault};
use super::member::Member;
use super::offsets::{self, ChangelogIdentity, Owner, Survey};
use super::partitions::{Place, Probe, bounds, list};
use super::publisher::Partition;
use super::transactions::Transactions;
use super::{Cluster, Layout, Reader, unreadable};
use crate::contract::Time;
use crate::runtime::{Assignment, Fault, Incoming, Log, Outbox, Restorer, Shared, Topic, clock};
use crate::telemetry::{Contribution, METRICS, Pulse};

/// The library has one fetch under way at a time, so a restore asks for more in each.
const RESTORE_TUNING: &[(&str, &str)] = &[
    ("max.partition.fetch.bytes", "2097152"),
    ("queued.max.messages.kbytes", "32768"),
    ("fetch.queue.backoff.ms", "1"),
    ("fetch.wait.max.ms", "10"),
];

pub struct KafkaLog {
    cluster: Cluster,
    layout: Layout,
    shared: Arc<Shared>,
    pulse: Pulse,
    name: String,
    member: Member,
    changelog: Reader,
    /// Sees a partition end at its first open transaction.
    stable: Probe,
    /// Sees it end at its last record.
    uncommitted: BaseConsumer<Logger>,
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
    identities: BTreeMap<u32, ChangelogIdentity>,
    is_reading: bool,
    /// Whether the broker has every one of these offsets and identities.
    is_recorded: bool,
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
            changelog: Reader::tuned(cluster, &cluster.topics.changelog, RESTORE_TUNING)?,
            stable: cluster.probe()?,
            uncommitted: cluster.uncommitted()?,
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

    /// Under `read_committed` the broker withholds offsets while a transaction that moves them is open. So once they
    /// arrive, no earlier owner of these partitions can still commit.
    fn committed(&self, places: &[Place]) -> Result<offsets::Committed, Fault> {
        let deadline = Instant::now() + self.cluster.timeout() + self.cluster.settings.transaction_timeout;
        loop {
            match offsets::read(&self.member.consumer, places, Duration::from_millis(500)) {
                Err(Fault::Transient(_)) if Instant::now() < deadline => self.stay()?,
                answer => return answer,
            }
        }
    }

    /// The end of each shard's changelog, once no transaction below it is open.
    fn settled_ends(&self, shards: &[Place]) -> Result<BTreeMap<u32, i64>, Fault> {
        let timeout = self.cluster.timeout();
        let ends = bounds(&self.uncommitted, shards, Offset::End, timeout)?;
        let mut overdue_at = Some(Instant::now() + 2 * self.cluster.settings.transaction_timeout);
        while bounds(&self.stable.0, shards, Offset::End, timeout)?
            .iter()
            .any(|(shard, stable)| Some(stable) < ends.get(shard))
        {
            self.stay()?;
            if overdue_at.take_if(|at| *at < Instant::now()).is_some() {
                warn!("still waiting for an open transaction in {}", self.cluster.topics.changelog);
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(ends.into_iter().map(|((_, shard), end)| (shard as u32, end)).collect())
    }

    /// Moves past each unreadable batch that a partition has come to, and gives a record that stands for it.
    fn skip_unreadable(&mut self) -> Result<Vec<Incoming>, Fault> {
        let term = self.term.as_mut().context("a poll came before a join")?;
        self.member.stop()?;
        (term.is_reading, term.is_recorded) = (false, false);
        let ends = bounds(&self.uncommitted, term.offsets.keys(), Offset::End, self.cluster.timeout())?;
        let mut records = Vec::new();
        for ((place, offset), end) in term.offsets.iter_mut().zip(ends.into_values()) {
            self.pulse.beat();
            if let Some((record, after)) = unreadable::find(&self.cluster, place, *offset, end)? {
                warn!(topic = place.0, partition = place.1, from = *offset, after, "a batch cannot be unpacked");
                records.push(record);
                *offset = after;
            }
        }
        Ok(records)
    }

    fn try_commit(&mut self, outbox: &Outbox, unhandled: usize) -> Result<bool, Fault> {
        let (term, transactions) =
            self.term.as_mut().zip(self.transactions.as_mut()).context("a commit came before a join")?;
        let topics = &self.cluster.topics;
        let mut moved = if term.is_reading { self.member.positions(unhandled)? } else { BTreeMap::new() };
        moved.retain(|place, offset| term.offsets.get(place).is_some_and(|known| known < offset));
        term.offsets.extend(moved.clone());
        if !std::mem::replace(&mut term.is_recorded, true) {
            moved = term.offsets.clone();
        }
        // An offset for every shard that is written to, moved or not: that is what fences its earlier owner.
        for (&(topic, shard), records) in outbox {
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
        transactions.commit(offsets, &term.group, |publisher| {
            outbox.iter().try_for_each(|(&(topic, shard), records)| {
                let partition = match topic {
                    Topic::Changelog => Partition::Tracked(shard),
                    Topic::Forward | Topic::Lessons => Partition::Exactly(shard),
                    _ => Partition::ByKey,
                };
                records.iter().try_for_each(|record| publisher.send(topics.name(topic), partition, record))
            })
        })?;
        for (&shard, end) in &mut self.changelog_ends {
            *end = transactions.end(shard).max(*end);
        }
        Ok(true)
    }
}

impl Log for KafkaLog {
    fn join(&mut self) -> Result<Assignment, Fault> {
        self.term = None;
        if self.transactions.is_none() {
            self.transactions = Some(Transactions::start(&self.cluster, &self.name, self.layout.shard_count)?);
        }
        let (places, group) = self.member.assignment()?;
        let committed = self.committed(&places)?;
        let (topics, timeout) = (&self.cluster.topics, self.cluster.timeout());
        let shards = places.iter().filter(|(topic, _)| *topic == topics.forward);
        let shards: Vec<_> = shards.map(|&(_, shard)| (topics.changelog.clone(), shard)).collect();
        if shards.iter().any(|&(_, shard)| shard as u32 >= self.layout.shard_count) {
            return Err(anyhow!("{} has more partitions than {}", topics.forward, topics.changelog).into());
        }
        let changelog_ends = self.settled_ends(&shards)?;
        let firsts = bounds(&self.uncommitted, &places, Offset::Beginning, timeout)?;
        let ends = bounds(&self.uncommitted, &places, Offset::End, timeout)?;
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
        let shards = identities.iter().map(|(&shard, identity)| (shard, identity.id.to_string())).collect();
        self.changelog_ends = changelog_ends;
        self.term = Some(Term { group: group.into(), offsets, identities, is_reading: false, is_recorded });
        // Before any state is written, so that state without offsets always means that they were lost.
        self.commit(&Outbox::new(), 0)?;
        let Layout { shard_count, tombstone_retention, max_dead_letter_bytes } = self.layout;
        Ok(Assignment { shards, shard_count, tombstone_retention, max_dead_letter_bytes })
    }

    fn restore(&mut self, from: &BTreeMap<u32, i64>, apply: &mut Restorer) -> Result<(), Fault> {
        let mut next: BTreeMap<_, _> = from.clone();
        next.retain(|shard, offset| *offset < self.changelog_ends[shard]);
        let start = |offset| if offset == 0 { Offset::Beginning } else { Offset::Offset(offset) };
        self.changelog.start(next.iter().map(|(&shard, &offset)| (shard, start(offset))))?;
        let (mut remaining, mut calls) = (Contribution::to(&METRICS.restore_remaining), 0_u32);
        let restored = self.changelog.read_to_end(next.len(), |record| {
            if let Some(message) = record.as_ref().map(|record| &record.0) {
                let shard = message.partition() as u32;
                // Anything later is from a new owner, in which case our first commit will be refused.
                if message.offset() < self.changelog_ends[&shard] {
                    apply(shard, message.key().unwrap_or_default(), message.payload())?;
                    next.insert(shard, message.offset() + 1);
                }
            }
            calls = calls.wrapping_add(1);
            if record.is_none() || calls % 4096 == 1 {
                remaining.set(next.iter().map(|(shard, offset)| self.changelog_ends[shard] - offset).sum());
                self.stay()?;
            }
            Ok(())
        });
        self.changelog.start([]).and(restored)
    }

    fn poll(&mut self, wait: Duration) -> Result<Vec<Incoming>, Fault> {
        if self.member.is_stuck {
            return self.skip_unreadable();
        }
        let term = self.term.as_mut().context("a poll came before a join")?;
        if !std::mem::replace(&mut term.is_reading, true) {
            self.member.stay()?;
            self.member.start(&list(term.offsets.iter().map(|(place, &offset)| (place, Offset::Offset(offset))))?)?;
        }
        let records = self.member.poll(self.shared.settings.daemon.max_batch, wait)?;
        if records.is_empty() {
            // Idle clients still queue up log lines.
            self.changelog.poll(Duration::ZERO)?;
            while self.stable.0.poll(Duration::ZERO).or(self.uncommitted.poll(Duration::ZERO)).is_some() {}
        }
        // Such a producer may never find its coordinator again, and a new one is quicker than finding that out.
        if self.transactions.take_if(|transactions| transactions.was_cut_off()).is_some() {
            return Err(Fault::Interrupted);
        }
        Ok(records)
    }

    fn commit(&mut self, outbox: &Outbox, unhandled: usize) -> Result<bool, Fault> {
        self.try_commit(outbox, unhandled).inspect_err(|_| self.transactions = None)
    }

    fn changelog_end(&self, shard: u32) -> i64 {
        self.changelog_ends.get(&shard).copied().unwrap_or(0)
    }

    fn now(&self) -> Time {
        clock::now()
    }
}
