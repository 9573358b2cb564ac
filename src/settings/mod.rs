//! Settings, in layers. `config/askroute.toml` holds the defaults and explains each one.

mod communities;
mod load;
mod phrases;
mod rules;
mod sections;
mod sources;
mod teacher;
mod webhooks;

pub use phrases::Phrases;
pub use rules::Rule;
pub use sections::*;
pub use sources::{RegistrySettings, SourceSettings};
pub use teacher::TeacherSettings;
pub use webhooks::{DiscourseSettings, GithubSettings, Secret, WebhookSettings};

use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Deserialize;

#[derive(Clone, Deserialize)]
pub struct Settings {
    pub kafka: KafkaSettings,
    pub topics: TopicSettings,
    pub registry: RegistrySettings,
    pub routing: RoutingSettings,
    pub threads: ThreadSettings,
    pub signals: SignalSettings,
    pub learning: LearningSettings,
    pub model: ModelSettings,
    pub encoder: EncoderSettings,
    pub teacher: TeacherSettings,
    pub daemon: DaemonSettings,
    pub http: HttpSettings,
    pub webhooks: WebhookSettings,
    pub log: LogSettings,
}

/// Many times what the encoder needs, and still short for a person who has just asked.
const DEFAULT_WAIT: Duration = Duration::from_secs(2);

impl Settings {
    /// The longest that a route record waits for its second opinion.
    pub fn routing_wait(&self) -> Duration {
        self.routing.wait.unwrap_or(if self.encoder.review { DEFAULT_WAIT } else { Duration::ZERO })
    }

    /// Whether anything is meant to give second opinions, inside this process or outside it.
    pub fn expects_review(&self) -> bool {
        self.encoder.review || !self.routing_wait().is_zero()
    }

    /// Equal on instances that route alike, given one model.
    pub fn routing_checksum(&self) -> u32 {
        let Self { routing, threads, signals, topics, .. } = self;
        crc32fast::hash(format!("{:?}", (routing, self.routing_wait(), threads, signals, &topics.inputs)).as_bytes())
    }

    fn validate(&self) -> Result<()> {
        let Self { routing, signals, learning, threads, topics, model, encoder, daemon, .. } = self;
        for (name, value) in [
            ("routing.threshold", routing.threshold),
            ("routing.margin", routing.margin),
            ("routing.step", routing.step),
            ("routing.uncertain_band", routing.uncertain_band),
            ("signals.beta", signals.beta),
            ("signals.gamma", signals.gamma),
            ("learning.max_mix_shift", learning.max_mix_shift),
            ("learning.max_disagreement", learning.max_disagreement),
        ] {
            ensure!((0.0..=1.0).contains(&value), "{name} is {value}, and must be between 0 and 1");
        }
        for (name, value) in [
            ("topics.partitions", topics.partitions as usize),
            ("topics.output_partitions", topics.output_partitions as usize),
            ("topics.inputs", topics.inputs.len()),
            ("signals.theta", signals.theta as usize),
            ("model.snapshot_every", model.snapshot_every as usize),
            ("model.snapshots_kept", model.snapshots_kept),
            ("encoder.threads", encoder.threads),
            ("daemon.max_batch", daemon.max_batch),
            ("http.max_requests", self.http.max_requests.into()),
            ("http.cores", self.http.cores.into()),
        ] {
            ensure!(value > 0, "{name} cannot be zero or empty");
        }
        ensure!(encoder.epochs > 0 || !encoder.fresh, "with encoder.fresh, encoder.epochs cannot be zero");
        ensure!(encoder.learning_rate > 0.0, "encoder.learning_rate must be above 0");
        // Beyond this a count could overflow.
        ensure!((100..=200_000).contains(&learning.half_life), "learning.half_life must be between 100 and 200000");
        ensure!(learning.max_label_loss > 0.0, "learning.max_label_loss must be above zero");
        ensure!(signals.alpha >= 1.0, "signals.alpha must be at least 1");
        ensure!(signals.beta < signals.gamma, "signals.beta must be below signals.gamma");
        ensure!(
            threads.settle_after <= threads.expire_after,
            "threads.settle_after cannot exceed threads.expire_after"
        );
        self.teacher.validate()
    }
}
