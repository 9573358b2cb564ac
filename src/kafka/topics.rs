//! The topics: their names, and what they must look like.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rdkafka::Offset;
use rdkafka::admin::{AdminClient, AdminOptions, ResourceSpecifier};
use rdkafka::error::KafkaError;
use tracing::warn;

use super::Cluster;
use super::client::{Logger, OrFault, millis};
use super::iam::MakeClient;
use super::partitions::list;
use crate::runtime::Topic;
use crate::settings::TopicSettings;

/// The largest batch that the client sends.
const MIN_MESSAGE_BYTES: i64 = 1_000_000;
/// Dead letters hold inputs that were too large, and so get more room.
const DEAD_LETTER_BYTES: i64 = 8 << 20;

/// It gives erasure its deadline. Some services have no such setting.
const COMPACTION_LAG: &str = "max.compaction.lag.ms";

#[derive(Clone, Debug)]
pub struct Topics {
    pub inputs: Vec<String>,
    pub decisions: String,
    pub users: String,
    pub factual_qa: String,
    pub withdrawn: String,
    pub review: String,
    pub review_history: String,
    pub dead_letters: String,
    pub forward: String,
    pub changelog: String,
    pub lessons: String,
    pub snapshots: String,
    /// Only `askroute webhooks` uses it.
    pub deliveries: String,
    pub clock: String,
    partitions: u32,
    output_partitions: u32,
    retention: Duration,
    segment: Duration,
}

/// What the brokers say about the topics.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub shard_count: u32,
    pub tombstone_retention: Duration,
    pub max_dead_letter_bytes: usize,
}

/// The topics as they are, right or wrong.
pub struct Inspection {
    pub missing: Vec<String>,
    /// What is wrong with those that exist.
    pub faults: Vec<String>,
    /// What they lack that a daemon can run without.
    pub warning: Option<String>,
    pub(super) partitions: BTreeMap<String, u32>,
    configs: BTreeMap<(String, &'static str), String>,
}

impl Topics {
    pub(super) fn new(settings: &TopicSettings) -> Result<Self> {
        let name = |name: &String| settings.full_name(name);
        let topics = Self {
            inputs: settings.inputs.iter().map(name).collect(),
            decisions: name(&settings.decisions),
            users: name(&settings.users),
            factual_qa: name(&settings.factual_qa),
            withdrawn: name(&settings.withdrawn),
            review: name(&settings.review),
            review_history: name(&settings.review_history),
            dead_letters: name(&settings.dead_letters),
            forward: name(&settings.forward),
            changelog: name(&settings.changelog),
            lessons: name(&settings.lessons),
            snapshots: name(&settings.snapshots),
            deliveries: name(&settings.deliveries),
            clock: name(&settings.clock),
            partitions: settings.partitions.into(),
            output_partitions: settings.output_partitions.into(),
            retention: settings.retention,
            segment: settings.segment(),
        };
        let mut seen = BTreeSet::new();
        for name in topics.all().chain([&topics.deliveries, &topics.clock]) {
            let is_legal = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
            ensure!(
                is_legal && !name.is_empty(),
                "[topics]: `{name}` is no topic name: use letters, digits, . _ and -"
            );
            ensure!(seen.insert(name), "[topics]: `{name}` is named twice, and each topic has one job");
        }
        Ok(topics)
    }

    /// All that a daemon cannot run without.
    pub fn all(&self) -> impl Iterator<Item = &String> {
        self.inputs.iter().chain(self.outputs()).chain([&self.forward, &self.changelog, &self.lessons, &self.snapshots])
    }

    fn outputs(&self) -> [&String; 7] {
        [
            &self.decisions,
            &self.users,
            &self.factual_qa,
            &self.withdrawn,
            &self.review,
            &self.review_history,
            &self.dead_letters,
        ]
    }

    /// What the consumer group reads.
    pub(super) fn subscribed(&self) -> Vec<&str> {
        self.inputs.iter().chain([&self.forward]).map(String::as_str).collect()
    }

    pub(super) fn name(&self, topic: Topic) -> &str {
        match topic {
            Topic::Decisions => &self.decisions,
            Topic::Users => &self.users,
            Topic::FactualQa => &self.factual_qa,
            Topic::Withdrawn => &self.withdrawn,
            Topic::Review => &self.review,
            Topic::ReviewHistory => &self.review_history,
            Topic::DeadLetters => &self.dead_letters,
            Topic::Forward => &self.forward,
            Topic::Changelog => &self.changelog,
            Topic::Lessons => &self.lessons,
        }
    }

    /// These are read in one order, and cut only by askroute.
    pub(super) fn is_model_log(&self, topic: &str) -> bool {
        topic == self.lessons || topic == self.snapshots
    }

    pub(super) fn wanted_partitions(&self, topic: &String, shard_count: Option<u32>) -> u32 {
        match topic {
            _ if self.is_model_log(topic) || [&self.deliveries, &self.clock].contains(&topic) => 1,
            _ if self.outputs().contains(&topic) => self.output_partitions,
            _ => shard_count.unwrap_or(self.partitions),
        }
    }

    pub(super) fn wanted_config(&self, topic: &str) -> Vec<(&'static str, String)> {
        let retention = millis(if topic == self.deliveries { super::arrivals::RETENTION } else { self.retention });
        let mut config = vec![("segment.ms", millis(self.segment))];
        if topic == self.changelog {
            config.extend([("cleanup.policy", "compact".into()), (COMPACTION_LAG, retention)]);
            config.push(("segment.bytes", (128 << 20).to_string()));
        } else if self.is_model_log(topic) {
            config.extend([("cleanup.policy", "delete".into()), ("retention.ms", "-1".into())]);
            config.extend([("retention.bytes", "-1".into()), ("segment.bytes", (64 << 20).to_string())]);
        } else {
            config.extend([("cleanup.policy", "delete".into()), ("retention.ms", retention)]);
        }
        config.extend((topic == self.dead_letters).then(|| ("max.message.bytes", DEAD_LETTER_BYTES.to_string())));
        config.extend((topic == self.clock).then(|| ("message.timestamp.type", "LogAppendTime".into())));
        config
    }
}

impl Cluster {
    /// Refuses topics that would break a guarantee, naming every fault.
    pub fn check_topics(&self) -> Result<Layout> {
        let Inspection { missing, faults, warning, partitions, configs } = self.inspect_topics()?;
        let topics = &self.topics;
        warning.inspect(|warning| warn!("{warning}"));
        if let Some(name) = missing.first() {
            bail!("the topic {name} does not exist: create it, or run with topics.create = true");
        }
        ensure!(faults.is_empty(), "{}", faults.join("; "));
        let number = |topic: &String, key| anyhow::Ok(configs.get(&(topic.clone(), key)).context(key)?.parse::<i64>()?);
        Ok(Layout {
            shard_count: partitions[&topics.changelog],
            tombstone_retention: Duration::from_millis(number(&topics.changelog, "delete.retention.ms")? as u64),
            max_dead_letter_bytes: number(&topics.dead_letters, "max.message.bytes")?.min(DEAD_LETTER_BYTES) as usize,
        })
    }

    pub fn inspect_topics(&self) -> Result<Inspection> {
        let (probe, topics) = (self.probe()?, &self.topics);
        let (mut partitions, mut missing, mut faults) = (BTreeMap::new(), Vec::new(), Vec::new());
        for name in topics.all() {
            match probe.partitions(name)? {
                Some(count) => drop(partitions.insert(name.clone(), count)),
                None => missing.push(name.clone()),
            }
        }
        let configs = self.configs(partitions.keys().filter(|name| !topics.inputs.contains(name)))?;
        let required = [
            (&topics.changelog, "cleanup.policy", "compact"),
            (&topics.forward, "cleanup.policy", "delete"),
            (&topics.dead_letters, "cleanup.policy", "delete"),
        ];
        let unlimited = [("cleanup.policy", "delete"), ("retention.ms", "-1"), ("retention.bytes", "-1")];
        let model_logs = [&topics.lessons, &topics.snapshots];
        let of_model_logs = model_logs.into_iter().flat_map(|topic| unlimited.map(|(key, value)| (topic, key, value)));
        for (topic, key, wanted) in required.into_iter().chain(of_model_logs) {
            let wrong = configs.get(&(topic.clone(), key)).filter(|found| *found != wanted);
            faults.extend(wrong.map(|found| format!("{topic} has {key}={found}, and needs {key}={wanted}")));
        }
        let of_forward = partitions.get(&topics.changelog).map(|&shard_count| (&topics.forward, shard_count));
        for (topic, wanted) in of_forward.into_iter().chain([(&topics.lessons, 1), (&topics.snapshots, 1)]) {
            let wrong = partitions.get(topic).filter(|&&found| found != wanted);
            faults.extend(wrong.map(|found| format!("{topic} has {found} partitions, and needs {wanted}")));
        }
        for ((topic, key), value) in &configs {
            if *key == "max.message.bytes" && value.parse::<i64>()? < MIN_MESSAGE_BYTES {
                faults.push(format!("{topic} needs a max.message.bytes of at least {MIN_MESSAGE_BYTES}"));
            }
        }
        let lag = configs.get(&(topics.changelog.clone(), COMPACTION_LAG)).and_then(|millis| millis.parse().ok());
        let is_late = lag.is_none_or(|millis| Duration::from_millis(millis) > topics.retention);
        let warning = (is_late && partitions.contains_key(&topics.changelog)).then(|| {
            format!(
                "{} has no {COMPACTION_LAG} within topics.retention, so erased text can stay longer",
                topics.changelog
            )
        });
        Ok(Inspection { missing, faults, warning, partitions, configs })
    }

    /// Deletes the records of a one-partition topic below `offset`.
    pub(super) fn cut(&self, topic: &str, offset: i64) -> Result<()> {
        let below = list([(&(topic.into(), 0), Offset::Offset(offset))])?;
        let cut = wait(self.admin()?.delete_records(&below, &self.admin_options()))??;
        Ok(cut.elements().iter().try_for_each(|element| element.error()).or_fault(&format!("cannot cut {topic}"))?)
    }

    fn configs<'a>(
        &self,
        topics: impl Iterator<Item = &'a String>,
    ) -> Result<BTreeMap<(String, &'static str), String>> {
        const KEYS: [&str; 5] =
            ["cleanup.policy", "retention.ms", "retention.bytes", "max.message.bytes", "delete.retention.ms"];
        let topics: Vec<_> = topics.collect();
        let resources: Vec<_> = topics.iter().map(|topic| ResourceSpecifier::Topic(topic)).collect();
        let mut configs = BTreeMap::new();
        if resources.is_empty() {
            return Ok(configs);
        }
        for result in wait(self.admin()?.describe_configs(&resources, &self.admin_options()))?? {
            let resource = result.map_err(KafkaError::AdminOp).or_fault("cannot read the topics' settings")?;
            let rdkafka::admin::OwnedResourceSpecifier::Topic(topic) = &resource.specifier else { continue };
            let value = |key| resource.get(key).and_then(|entry| entry.value.clone());
            configs.extend(value(COMPACTION_LAG).map(|value| ((topic.clone(), COMPACTION_LAG), value)));
            for key in KEYS {
                let unreadable = || anyhow!("cannot read {key} of {topic}: is the DescribeConfigs ACL missing?");
                configs.insert((topic.clone(), key), value(key).ok_or_else(unreadable)?);
            }
        }
        Ok(configs)
    }

    pub(super) fn admin(&self) -> Result<AdminClient<Logger>> {
        Ok(self.config().set("enable.idempotence", "false").make(Logger::default())?)
    }

    pub(super) fn admin_options(&self) -> AdminOptions {
        AdminOptions::new().request_timeout(Some(2 * self.timeout())).operation_timeout(Some(self.timeout()))
    }
}

pub(super) fn wait<T>(request: impl Future<Output = T>) -> Result<T> {
    Ok(tokio::runtime::Builder::new_current_thread().build()?.block_on(request))
}
