//! Makes sure that no earlier owner of a worker's partitions can still commit.
//!
//! Under `read_committed` the broker withholds offsets while a transaction that moves them is open, and every
//! transaction of ours sends its offsets first. So once they arrive, all earlier ones have ended.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Context;
use rdkafka::producer::Producer;
use tracing::{info, warn};

use super::client::millis;
use super::member::Member;
use super::offsets::{self, Committed};
use super::partitions::{Place, Probe};
use super::transactions::Transactions;
use super::{Cluster, Publisher};
use crate::runtime::Fault;

/// A coordinator that withholds nothing answers well within this.
const PROMPT: Duration = Duration::from_millis(100);
const ATTEMPT: Duration = Duration::from_millis(500);

pub(super) struct Takeover<'a> {
    pub cluster: &'a Cluster,
    pub member: &'a Member,
    pub uncommitted: &'a Probe,
    /// This worker's.
    pub name: &'a str,
}

impl Takeover<'_> {
    /// `stay` is called while it waits, and ends the wait by failing.
    pub fn committed(&self, places: &[Place], stay: impl Fn() -> Result<(), Fault>) -> Result<Committed, Fault> {
        let deadline = Instant::now() + self.cluster.timeout() + self.cluster.settings.transaction_timeout;
        let mut has_fenced = false;
        loop {
            match offsets::read(&self.member.consumer, places, if has_fenced { ATTEMPT } else { PROMPT }) {
                Err(Fault::Transient(_)) if Instant::now() < deadline => stay()?,
                answer => return answer,
            }
            has_fenced = has_fenced || self.fence_dead_owners(places)?;
        }
    }

    /// A member ends its transaction before it gives up a partition, so one that is still open is a dead or frozen
    /// owner's. Taking its transactional ids has the broker abort that now, and not after its timeout. Safety does not
    /// rest on this: a live owner that is fenced by mistake goes back to its last commit. Says whether the coordinator
    /// named the owners.
    fn fence_dead_owners(&self, places: &[Place]) -> Result<bool, Fault> {
        let latest = match offsets::read(&self.uncommitted.0, places, ATTEMPT) {
            // Then it is the coordinator that is slow.
            Err(Fault::Transient(_)) => return Ok(false),
            latest => latest?,
        };
        let mut by_owner = BTreeMap::<&str, Vec<Place>>::new();
        for ((_, shard), (_, identity)) in &latest {
            if let Some(owner) = identity.as_ref().and_then(|identity| identity.owner.as_ref()) {
                by_owner.entry(&owner.name).or_default().extend(places.iter().filter(|it| it.1 == *shard).cloned());
            }
        }
        for (owner, places) in by_owner {
            if owner != self.name && offsets::read(&self.member.consumer, &places, PROMPT).is_err() {
                info!(owner, "aborting the open transaction of an earlier owner");
                for id in Transactions::ids(self.cluster, owner) {
                    self.fence(id)?;
                }
            }
        }
        Ok(true)
    }

    /// The broker aborts at the first request, and the library then waits half a second to ask again. So nothing waits
    /// for it: the offsets show when the transaction has ended.
    fn fence(&self, id: String) -> Result<(), Fault> {
        let cluster = self.cluster.clone();
        let fence = move || take_id(&cluster, &id).unwrap_or_else(|error| warn!(id, "cannot fence: {error:#}"));
        std::thread::Builder::new().name("fence".into()).spawn(fence).context("cannot start a thread")?;
        Ok(())
    }
}

fn take_id(cluster: &Cluster, id: &str) -> anyhow::Result<()> {
    let mut config = cluster.config();
    config.set("transactional.id", id).set("transaction.timeout.ms", millis(cluster.settings.transaction_timeout));
    let producer = Publisher::with(&config, cluster, 0, cluster.timeout())?.producer;
    // With no connection beyond the bootstrap one, the library may look for the coordinator only after half a second.
    producer.client().fetch_watermarks(&cluster.topics.changelog, 0, ATTEMPT).ok();
    Ok(producer.init_transactions(cluster.timeout())?)
}
