//! Makes clients, and is the one place that decides which of their errors can be retried.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::{ClientConfig, ClientContext};
use tracing::{debug, warn};

use super::Topics;
use super::iam::{self, MakeClient, renews_tokens};
use super::partitions::Probe;
use crate::runtime::Fault;
use crate::settings::{KafkaSettings, Settings};

/// Ours, unless the settings say otherwise.
const DEFAULTS: &[(&str, &str)] = &[
    ("client.id", "askroute"),
    ("allow.auto.create.topics", "false"),
    // The group notices added partitions only this often.
    ("topic.metadata.refresh.interval.ms", "5000"),
    ("reconnect.backoff.max.ms", "1000"),
    ("socket.nagle.disable", "true"),
    // A transaction cannot begin until the markers of the last one are written, which takes about this long.
    ("retry.backoff.ms", "1"),
    ("linger.ms", "1"),
    ("partitioner", "murmur2_random"),
    ("message.max.bytes", "16777216"),
    ("queue.buffering.max.kbytes", "65536"),
    ("queued.max.messages.kbytes", "8192"),
    ("fetch.max.bytes", "16777216"),
    ("max.partition.fetch.bytes", "1048576"),
    ("fetch.queue.backoff.ms", "5"),
    ("fetch.error.backoff.ms", "100"),
    ("fetch.wait.max.ms", "100"),
];

/// What the guarantees rest on.
const FIXED: &[(&str, &str)] = &[
    ("isolation.level", "read_committed"),
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("auto.offset.reset", "error"),
    ("enable.idempotence", "true"),
    ("enable.partition.eof", "false"),
    // Only this assignor keeps the partitions of several topics together.
    ("partition.assignment.strategy", "range"),
    ("group.protocol", "classic"),
];

const FROM_SETTINGS: [&str; 3] = ["group.id", "group.instance.id", "transactional.id"];

/// The library's other names for properties that we tune.
const ALIASES: &[(&str, &str)] =
    &[("fetch.message.max.bytes", "max.partition.fetch.bytes"), ("queue.buffering.max.ms", "linger.ms")];

/// How to reach one askroute cluster.
#[derive(Clone)]
pub struct Cluster {
    pub topics: Topics,
    pub(super) settings: KafkaSettings,
    pub(super) group: String,
    config: ClientConfig,
    /// The properties that the settings give, which no tuning overrides.
    chosen: BTreeSet<String>,
    /// The settings' `fetch.max.bytes`, which is for input alone: other consumers would refuse a small one.
    pub(super) input_fetch_bytes: Option<String>,
}

impl Cluster {
    /// Checks the settings, and connects to nothing yet.
    pub fn new(settings: &Settings) -> Result<Self> {
        let kafka = settings.kafka.clone();
        let group = if kafka.group.is_empty() { &settings.topics.prefix } else { &kafka.group }.clone();
        let mut properties = kafka.properties.clone();
        for (key, path) in &kafka.property_files {
            let value = std::fs::read_to_string(path).with_context(|| format!("cannot read {key} from {path}"))?;
            properties.insert(key.clone(), value.trim_end_matches(['\r', '\n']).into());
        }
        for key in properties.keys().map(String::as_str) {
            let is_ours = FROM_SETTINGS.contains(&key) || FIXED.iter().any(|(fixed, _)| *fixed == key);
            ensure!(!is_ours, "kafka.properties cannot set `{key}`: askroute's delivery guarantees depend on it");
        }
        for &(alias, key) in ALIASES {
            if let Some(value) = properties.remove(alias) {
                properties.insert(key.into(), value);
            }
        }
        let input_fetch_bytes = properties.remove("fetch.max.bytes");
        let chosen = properties.keys().cloned().collect();
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", kafka.brokers.join(",")).set("group.id", &group);
        config.set("session.timeout.ms", millis(kafka.session_timeout));
        // Members learn of a rebalance from a heartbeat, and all of them wait for the last.
        config.set("heartbeat.interval.ms", millis((kafka.session_timeout / 3).min(Duration::from_millis(250))));
        config.extend(DEFAULTS.iter().chain(FIXED).map(|&(key, value)| (key.into(), value.into())));
        config
            .extend(iam::properties(&kafka.msk_iam_region)?.into_iter().map(|(key, value)| (key.into(), value.into())));
        config.extend(properties);
        config.set_log_level(RDKafkaLogLevel::Debug);
        // The library's own message would quote the value, which may be a secret.
        if let Err(KafkaError::ClientConfig(_, problem, key, _)) = config.create_native_config() {
            bail!("kafka.properties: `{key}`: {problem}");
        }
        Ok(Self { topics: Topics::new(&settings.topics)?, settings: kafka, group, config, chosen, input_fetch_bytes })
    }

    /// Fails with the cause unless a broker answers.
    pub fn connect(settings: &Settings) -> Result<Self> {
        let cluster = Self::new(settings)?;
        let (probe, deadline) = (cluster.probe()?, Instant::now() + cluster.timeout());
        while probe.0.fetch_metadata(Some(&cluster.topics.lessons), Duration::from_millis(500)).is_err() {
            while probe.0.poll(Duration::from_millis(1)).is_some() {}
            let last = probe.0.context().last_error.lock().clone();
            if Instant::now() > deadline || matches!(last, Some((Code::Authentication | Code::SSL, _))) {
                let cause = last.map_or_else(|| "no answer".into(), |(_, reason)| reason);
                bail!("cannot reach Kafka at {}: {cause}", cluster.settings.brokers.join(","));
            }
        }
        Ok(cluster)
    }

    pub(super) fn config(&self) -> ClientConfig {
        self.config.clone()
    }

    /// With other defaults for one kind of client.
    pub(super) fn tuned(&self, defaults: &[(&str, &str)]) -> ClientConfig {
        let (mut config, unchosen) = (self.config(), defaults.iter().filter(|(key, _)| !self.chosen.contains(*key)));
        config.extend(unchosen.map(|&(key, value)| (key.into(), value.into())));
        config
    }

    pub(super) fn timeout(&self) -> Duration {
        self.settings.connect_timeout
    }

    /// A client that sees open transactions too, and waits for none.
    pub(super) fn uncommitted(&self) -> Result<BaseConsumer<Logger>> {
        Ok(self.config().set("isolation.level", "read_uncommitted").make(Logger::default())?)
    }

    /// A client that waits for open transactions.
    pub(super) fn committed(&self) -> Result<BaseConsumer<Logger>> {
        Ok(self.config().make(Logger::default())?)
    }

    pub(super) fn probe(&self) -> Result<Probe> {
        // Without a group the client has nothing to close, and so goes at once.
        let mut config = self.config();
        Ok(Probe(config.remove("group.id").make(Logger::default())?, self.timeout()))
    }
}

pub(super) fn millis(duration: Duration) -> String {
    duration.as_millis().to_string()
}

/// Sends the library's messages to our log.
#[derive(Default)]
pub(super) struct Logger {
    last_error: Mutex<Option<(Code, String)>>,
    /// The text of the last error or notice, which holds offsets that the wrapper's errors leave out.
    last_message: Mutex<String>,
    has_rebalanced: AtomicBool,
}

impl Logger {
    pub fn last_message(&self) -> String {
        self.last_message.lock().clone()
    }

    /// Whether its consumer has been given a place in its group.
    pub fn has_rebalanced(&self) -> bool {
        self.has_rebalanced.load(Ordering::Relaxed)
    }
}

impl ClientContext for Logger {
    renews_tokens!();

    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        debug!(target: "librdkafka", facility, "{message}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let code = error.rdkafka_error_code().unwrap_or(Code::Unknown);
        reason.clone_into(&mut self.last_message.lock());
        if !matches!(code, Code::AllBrokersDown | Code::PartitionEOF) {
            let previous = self.last_error.lock().replace((code, reason.into()));
            // Each attempt to reconnect reports again.
            if previous.is_none_or(|(previous, _)| previous != code) {
                warn!(target: "librdkafka", "{reason}");
            }
        }
    }
}

impl ConsumerContext for Logger {
    fn post_rebalance(&self, _: &BaseConsumer<Self>, _: &Rebalance) {
        self.has_rebalanced.store(true, Ordering::Relaxed);
    }
}

pub(super) trait OrFault<T> {
    fn or_fault(self, doing: &str) -> Result<T, Fault>;
}

impl<T> OrFault<T> for KafkaResult<T> {
    fn or_fault(self, doing: &str) -> Result<T, Fault> {
        self.map_err(|error| match remedy(&error) {
            Some(remedy) => Fault::Fatal(anyhow!("{doing}: {error}; {remedy}")),
            None => Fault::Transient(anyhow!("{doing}: {error}")),
        })
    }
}

/// What a person must do about an error that no retry cures.
pub(super) fn remedy(error: &KafkaError) -> Option<&'static str> {
    let code = match error {
        KafkaError::ClientConfig(..) | KafkaError::ClientCreation(_) => return Some("check kafka.properties"),
        KafkaError::MessageConsumptionFatal(_) => return Some("does another instance have this kafka.instance?"),
        KafkaError::AdminOp(code) => *code,
        other => other.rdkafka_error_code()?,
    };
    match code {
        Code::TopicAuthorizationFailed
        | Code::GroupAuthorizationFailed
        | Code::ClusterAuthorizationFailed
        | Code::TransactionalIdAuthorizationFailed => Some("an ACL is missing: docs/security.md lists those needed"),
        Code::MessageSizeTooLarge | Code::MessageBatchTooLarge => Some("raise the topic's max.message.bytes to 1 MiB"),
        Code::InvalidTransactionTimeout => Some("lower kafka.transaction_timeout to what the brokers allow"),
        Code::InvalidSessionTimeout => Some("set kafka.session_timeout within what the brokers allow"),
        Code::InconsistentGroupProtocol => Some("another program uses this group: change kafka.group"),
        Code::InvalidRecord | Code::InvalidTimestamp => {
            Some("check this machine's clock against the brokers', and the topic's cleanup.policy")
        }
        Code::BadCompression | Code::BadMessage | Code::NotImplemented => Some("a batch of records cannot be read"),
        _ => None,
    }
}

/// Passes on a consumer's error unless it is one that the library retries by itself.
pub(super) fn check_poll_error(error: KafkaError) -> Result<(), Fault> {
    let needs_us = remedy(&error).is_some() || error.rdkafka_error_code() == Some(Code::AutoOffsetReset);
    if needs_us { Err(error).or_fault("cannot read") } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_settings_override_our_tuning_under_either_name_of_a_property() {
        let properties = "[kafka.properties]\n'fetch.wait.max.ms' = '77'\n'fetch.message.max.bytes' = '999'";
        let cluster = Cluster::new(&Settings::from_toml(properties).unwrap()).unwrap();
        let keys = ["fetch.wait.max.ms", "max.partition.fetch.bytes", "fetch.min.bytes"];
        let config = cluster.tuned(&keys.map(|key| (key, "5"))).create_native_config().unwrap();
        assert_eq!(keys.map(|key| config.get(key).unwrap()), ["77", "999", "5"]);
    }
}
