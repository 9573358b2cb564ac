//! Creates, grows and deletes topics.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rdkafka::admin::{ConfigSource, NewPartitions, NewTopic, ResourceSpecifier, TopicReplication, TopicResult};
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use tracing::{info, warn};

use super::Cluster;
use super::client::OrFault;
use super::partitions::Probe;
use super::topics::wait;

const RETRY_AFTER: Duration = Duration::from_millis(20);

/// What a topic lacks without a setting that its brokers refuse. Nothing if askroute cannot do without it.
fn loss(key: &str, value: &str) -> Option<&'static str> {
    Some(match (key, value) {
        ("cleanup.policy", "compact") | ("retention.ms", "-1") => return None,
        ("max.compaction.lag.ms", _) => "erased text stays in it until the brokers choose to compact it",
        ("segment.ms", _) => "erased text can outlast topics.retention by the brokers' own segment.ms",
        ("segment.bytes", _) => "it is compacted or cut in larger steps, and so takes more room",
        ("retention.ms", _) => "it keeps records, and erased text, as long as the brokers' default says",
        ("max.message.bytes", _) => "the dead letters of large events are cut short",
        ("message.timestamp.type", _) => "an instance cannot tell that it starts under a wrong clock",
        _ => "nothing is lost if the brokers' default is the same, which each start checks",
    })
}

impl Cluster {
    /// Creates those of these topics that are missing, without any setting that the brokers refuse and we can spare.
    pub fn create_topics<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> Result<()> {
        let (probe, topics) = (self.probe()?, &self.topics);
        let mut missing = Vec::new();
        for name in names {
            missing.extend(probe.partitions(name)?.is_none().then(|| (name, topics.wanted_config(name))));
        }
        if missing.is_empty() {
            return Ok(());
        }
        // Topics that exist have the say: inputs that match the shards need no forwarding.
        let mut shard_count = None;
        for name in [&topics.changelog, &topics.forward, &topics.inputs[0]] {
            shard_count = shard_count.map_or_else(|| probe.partitions(name), |known| Ok(Some(known)))?;
        }
        let requests = Vec::from_iter(missing.iter().map(|(name, config)| {
            let partitions = topics.wanted_partitions(name, shard_count) as i32;
            let request = NewTopic::new(name, partitions, TopicReplication::Fixed(-1));
            config.iter().fold(request, |request, (key, value)| request.set(key, value))
        }));
        for result in self.try_to_create(&requests, false)? {
            let result = match result {
                Err((name, Code::PolicyViolation | Code::InvalidConfig)) => {
                    let request = requests.iter().find(|request| request.name == name).context("an unknown topic")?;
                    self.create_with_accepted_settings(request)?
                }
                result => result,
            };
            match result {
                Ok(topic) => info!(topic, "created a topic"),
                Err((_, Code::TopicAlreadyExists)) => {}
                refused => check(refused, "create")?,
            }
        }
        requests.iter().try_for_each(|request| self.wait_for(&probe, request.name, |found| found >= Some(1)))
    }

    /// The client library does not pass on which setting was refused, so each is tried alone.
    fn create_with_accepted_settings(&self, wanted: &NewTopic) -> Result<TopicResult> {
        let NewTopic { name: topic, num_partitions, .. } = *wanted;
        let with = |config| NewTopic { config, ..NewTopic::new(topic, num_partitions, TopicReplication::Fixed(-1)) };
        let create = |config, is_trial| self.try_to_create(&[with(config)], is_trial)?.pop().context("no answer");
        if let refused @ Err(_) = create(Vec::new(), true)? {
            return Ok(refused);
        }
        let mut accepted = Vec::new();
        for &(key, value) in &wanted.config {
            match (create(vec![(key, value)], true)?, loss(key, value)) {
                (Err((_, Code::PolicyViolation | Code::InvalidConfig)), Some(loss)) => {
                    warn!("the brokers refuse {key}={value} for {topic}, so {loss}");
                }
                (Err((_, Code::PolicyViolation | Code::InvalidConfig)), None) => {
                    bail!("the brokers refuse {key}={value} for {topic}, and without it they would delete our state");
                }
                _ => accepted.push((key, value)),
            }
        }
        create(accepted, false)
    }

    fn try_to_create(&self, requests: &[NewTopic], is_trial: bool) -> Result<Vec<TopicResult>> {
        Ok(wait(self.admin()?.create_topics(requests, &self.admin_options().validate_only(is_trial)))??)
    }

    /// Replaces a topic with an empty one that has the settings and the replication factor of `like`.
    pub(super) fn recreate_topic(&self, topic: &str, like: &str, partitions: u32) -> Result<()> {
        let described =
            wait(self.admin()?.describe_configs([&ResourceSpecifier::Topic(like)], &self.admin_options()))??;
        let described = described.into_iter().next().context("no answer")?.map_err(KafkaError::AdminOp);
        let entries = described.or_fault(&format!("cannot read the settings of {like}"))?.entries;
        ensure!(!entries.is_empty(), "cannot read the settings of {like}: is the DescribeConfigs ACL missing?");
        let own = entries.iter().filter(|entry| entry.source == ConfigSource::DynamicTopic);
        let config = own.filter_map(|entry| Some((entry.name.as_str(), entry.value.as_deref()?))).collect();
        let probe = self.probe()?;
        let metadata = probe.0.fetch_metadata(Some(like), self.timeout())?;
        let first = metadata.topics().first().and_then(|like| like.partitions().first());
        let replication =
            TopicReplication::Fixed(first.with_context(|| format!("{like} is gone"))?.replicas().len() as i32);
        let request = NewTopic { name: topic, num_partitions: partitions as i32, replication, config };
        self.delete_topic(topic)?;
        self.try_to_create(&[request], false)?.into_iter().try_for_each(|result| check(result, "create"))?;
        self.wait_for(&probe, topic, |found| found == Some(partitions))
    }

    /// Does nothing if there is no such topic.
    pub(super) fn delete_topic(&self, topic: &str) -> Result<()> {
        let probe = self.probe()?;
        if probe.partitions(topic)?.is_some() {
            let results = wait(self.admin()?.delete_topics(&[topic], &self.admin_options()))??;
            results.into_iter().try_for_each(|result| check(result, "delete"))?;
            info!(topic, "deleted a topic");
        }
        self.wait_for(&probe, topic, |found| found.is_none())
    }

    /// Does nothing if it has as many.
    pub(super) fn add_partitions(&self, topic: &str, total: u32) -> Result<()> {
        let probe = self.probe()?;
        if probe.partitions(topic)? < Some(total) {
            let growth = [NewPartitions::new(topic, total as usize)];
            let results = wait(self.admin()?.create_partitions(&growth, &self.admin_options()))??;
            results.into_iter().try_for_each(|result| check(result, "add partitions to"))?;
        }
        self.wait_for(&probe, topic, |found| found >= Some(total))
    }

    /// Brokers hear of a change to a topic a moment after the controller has made it.
    fn wait_for(&self, probe: &Probe, topic: &str, is_done: impl Fn(Option<u32>) -> bool) -> Result<()> {
        let deadline = Instant::now() + self.timeout();
        while !probe.partitions(topic).is_ok_and(&is_done) {
            ensure!(Instant::now() < deadline, "the brokers took a change to {topic}, but do not show it");
            std::thread::sleep(RETRY_AFTER);
        }
        Ok(())
    }
}

fn check(result: TopicResult, verb: &str) -> Result<()> {
    let Err((topic, code)) = result else { return Ok(()) };
    Ok(Err(KafkaError::AdminOp(code)).or_fault(&format!("cannot {verb} {topic}"))?)
}
