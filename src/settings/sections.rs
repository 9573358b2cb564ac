use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use serde::Deserialize;

use super::Rule;
use super::communities::{self, CommunitySettings};
use super::load::{hosts, list, optional_duration, optional_time, properties};
use crate::contract::{CommunityKey, Time};

/// Not `Debug`, since the properties hold secrets.
#[derive(Clone, Deserialize)]
pub struct KafkaSettings {
    #[serde(deserialize_with = "list")]
    pub brokers: Vec<String>,
    pub group: String,
    pub instance: String,
    #[serde(with = "humantime_serde")]
    pub session_timeout: Duration,
    #[serde(with = "humantime_serde")]
    pub transaction_timeout: Duration,
    #[serde(with = "humantime_serde")]
    pub connect_timeout: Duration,
    pub on_lost_offsets: LostOffsets,
    pub msk_iam_region: String,
    #[serde(deserialize_with = "properties")]
    pub properties: BTreeMap<String, String>,
    #[serde(deserialize_with = "properties")]
    pub property_files: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LostOffsets {
    Refuse,
    Earliest,
    Latest,
}

#[derive(Clone, Debug, Deserialize)]
pub struct TopicSettings {
    pub prefix: String,
    #[serde(deserialize_with = "list")]
    pub inputs: Vec<String>,
    pub sources: Vec<super::SourceSettings>,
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
    pub deliveries: String,
    pub clock: String,
    pub create: bool,
    pub partitions: u16,
    pub output_partitions: u16,
    #[serde(with = "humantime_serde")]
    pub retention: Duration,
}

impl TopicSettings {
    /// How long a segment stays open. Retention and compaction act only on closed ones.
    pub fn segment(&self) -> Duration {
        (self.retention / 7).max(Duration::from_secs(1))
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct RoutingSettings {
    /// See also [`Self::threshold_in`].
    pub threshold: f64,
    pub margin: f64,
    pub step: f64,
    pub uncertain_band: f64,
    #[serde(with = "humantime_serde")]
    pub max_age: Duration,
    #[serde(deserialize_with = "optional_duration")]
    pub(super) wait: Option<Duration>,
    #[serde(deserialize_with = "optional_time")]
    pub muted_before: Option<Time>,
    pub self_harm_to_users: bool,
    pub(super) to_users: Rule,
    pub(super) to_factual_qa: Rule,
    #[serde(deserialize_with = "communities::by_key")]
    pub(super) communities: BTreeMap<CommunityKey, CommunitySettings>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct ThreadSettings {
    #[serde(with = "humantime_serde")]
    pub settle_after: Duration,
    #[serde(with = "humantime_serde")]
    pub expire_after: Duration,
    #[serde(with = "humantime_serde")]
    pub forget_after: Duration,
    pub max_answers: usize,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct SignalSettings {
    pub alpha: f64,
    pub beta: f64,
    pub gamma: f64,
    pub min_votes: u64,
    pub theta: u32,
    #[serde(deserialize_with = "list")]
    pub poll_tags: Vec<String>,
    #[serde(deserialize_with = "hosts")]
    pub own_hosts: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct LearningSettings {
    pub enabled: bool,
    pub half_life: u32,
    pub use_answers: bool,
    pub use_signals: bool,
    pub max_label_loss: f64,
    pub max_mix_shift: f64,
    pub max_disagreement: f64,
}

#[derive(Clone, Debug, Deserialize)]
pub struct ModelSettings {
    path: PathBuf,
    pub snapshot_every: u64,
    pub snapshots_kept: usize,
}

impl ModelSettings {
    /// Nothing stands for the built-in model.
    pub fn path(&self) -> Option<&Path> {
        given(&self.path)
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct EncoderSettings {
    pub review: bool,
    pub threads: usize,
    pub base: String,
    pub multilingual_base: String,
    pub hub: String,
    pub cache: PathBuf,
    path: PathBuf,
    multilingual_path: PathBuf,
    pub fresh: bool,
    pub epochs: usize,
    pub learning_rate: f32,
}

impl EncoderSettings {
    /// Nothing stands for the built-in encoder.
    pub fn path(&self) -> Option<&Path> {
        given(&self.path)
    }

    pub fn multilingual_path(&self) -> Option<&Path> {
        given(&self.multilingual_path)
    }
}

fn given(path: &Path) -> Option<&Path> {
    (!path.as_os_str().is_empty()).then_some(path)
}

#[derive(Clone, Debug, Deserialize)]
pub struct DaemonSettings {
    pub listen: SocketAddr,
    pub state_dir: PathBuf,
    pub workers: usize,
    pub standby: bool,
    pub cache: ByteSize,
    pub max_batch: usize,
    #[serde(with = "humantime_serde")]
    pub linger: Duration,
    #[serde(with = "humantime_serde")]
    pub stall_timeout: Duration,
    #[serde(with = "humantime_serde")]
    pub shutdown_grace: Duration,
}

#[derive(Clone, Debug, Deserialize)]
pub struct HttpSettings {
    pub max_body: ByteSize,
    pub max_threads: usize,
    pub max_requests: u16,
    pub cores: u16,
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
}

#[derive(Clone, Debug, Deserialize)]
pub struct LogSettings {
    pub format: LogFormat,
    pub level: String,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogFormat {
    Text,
    Json,
}
