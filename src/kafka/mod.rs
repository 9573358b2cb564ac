//! Everything that speaks to Kafka. No other module knows the client library.

mod client;
mod dead_letters;
mod follower;
mod lessons;
mod log;
mod member;
mod mock;
mod monitor;
mod offsets;
mod partitions;
mod preflight;
mod publisher;
mod reader;
mod records;
mod reviews;
mod scan;
mod sink;
mod snapshots;
mod topics;
mod transactions;
mod unreadable;

pub use client::Cluster;
pub use dead_letters::{DeadLetter, DeadLetters};
pub use follower::{OTHER_LEARNER_SETTINGS, follow_lessons};
pub use lessons::LessonLog;
pub use log::KafkaLog;
pub use mock::InProcessBroker;
pub use monitor::monitor;
pub use publisher::Publisher;
pub use reader::{Read, Reader};
pub use reviews::ReviewQueue;
pub use sink::Sink;
pub use snapshots::{Snapshot, Snapshots};
pub use topics::{Inspection, Layout, Topics};
