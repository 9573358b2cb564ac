//! The limit for any exactly-once job: the same bytes from topic to topic, in transactions.

use std::time::Duration;

use anyhow::{Context, Result};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Message};

use crate::{TIMEOUT, flush, send};

const MAX_BATCH: usize = 10_000;

pub fn run(mut config: ClientConfig, prefix: &str) -> Result<()> {
    let consumer: BaseConsumer = config.set("group.id", prefix).create()?;
    let producer: BaseProducer = config.set("transactional.id", prefix).create()?;
    let output = format!("{prefix}.decisions");
    producer.init_transactions(TIMEOUT)?;
    consumer.subscribe(&[&format!("{prefix}.questions")])?;
    loop {
        let Some(first) = consumer.poll(Duration::from_millis(100)) else { continue };
        let rest = std::iter::from_fn(|| consumer.poll(Duration::ZERO));
        let batch = std::iter::once(first).chain(rest).take(MAX_BATCH).collect::<Result<Vec<_>, _>>()?;
        producer.begin_transaction()?;
        // With records first, the library waits a fixed 20 ms for the last transaction's markers.
        let group = consumer.group_metadata().context("the consumer has no group")?;
        producer.send_offsets_to_transaction(&consumer.position()?, &group, TIMEOUT)?;
        for message in &batch {
            let mut record = BaseRecord::to(&output);
            (record.key, record.payload) = (message.key(), message.payload());
            send(&producer, record)?;
        }
        flush(&producer);
        producer.commit_transaction(TIMEOUT)?;
    }
}
