//! librdkafka's mock broker. It speaks the protocol but keeps none of its promises, so it serves only the demo.

use std::time::Duration;

use anyhow::Result;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::DefaultProducerContext;

use super::{Layout, Topics};

pub struct InProcessBroker(MockCluster<'static, DefaultProducerContext>);

impl InProcessBroker {
    pub fn start() -> Result<Self> {
        Ok(Self(MockCluster::new(1)?))
    }

    pub fn address(&self) -> String {
        self.0.bootstrap_servers()
    }

    /// Gives every topic one partition.
    pub fn create(&self, topics: &Topics) -> Result<Layout> {
        topics.all().try_for_each(|topic| self.0.create_topic(topic, 1, 1))?;
        Ok(Layout { shard_count: 1, tombstone_retention: Duration::from_secs(3600), max_dead_letter_bytes: 1_000_000 })
    }
}
