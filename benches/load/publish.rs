//! Publishes standard input, whose lines are a key, a tab and a value.
//!
//! Both ways print the time at which the first record is due to be visible.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rdkafka::ClientConfig;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

use crate::{TIMEOUT, epoch_seconds, flush, send};

/// One transaction, so that a job that is already running and warm meets the whole backlog at once.
pub fn backlog(mut config: ClientConfig, topic: &str) -> Result<()> {
    config.set("transactional.id", format!("{topic}-backlog")).set("transaction.timeout.ms", "900000");
    // Small batches, as a platform's producers would leave them.
    config.set("linger.ms", "20").set("batch.size", "65536").set("queue.buffering.max.kbytes", "65536");
    let producer: BaseProducer = config.create()?;
    producer.init_transactions(TIMEOUT)?;
    producer.begin_transaction()?;
    for line in std::io::stdin().lines() {
        publish(&producer, topic, &line?)?;
    }
    flush(&producer);
    println!("{}", epoch_seconds()?);
    Ok(producer.commit_transaction(TIMEOUT)?)
}

/// Line `n` is due at `n / rate` seconds, however late the one before it went out.
pub fn pace(config: ClientConfig, topic: &str, rate: f64) -> Result<()> {
    let producer: BaseProducer = config.create()?;
    // Time to connect, and to get a producer id.
    producer.client().fetch_metadata(Some(topic), TIMEOUT)?;
    std::thread::sleep(Duration::from_secs(1));
    let start = Instant::now();
    println!("{}", epoch_seconds()?);
    for (index, line) in std::io::stdin().lines().enumerate() {
        std::thread::sleep(Duration::from_secs_f64(index as f64 / rate).saturating_sub(start.elapsed()));
        publish(&producer, topic, &line?)?;
    }
    Ok(producer.flush(TIMEOUT)?)
}

fn publish(producer: &BaseProducer, topic: &str, line: &str) -> Result<()> {
    let (key, value) = line.split_once('\t').context("a line has no value")?;
    send(producer, BaseRecord::to(topic).key(key.as_bytes()).payload(value.as_bytes()))?;
    producer.poll(Duration::ZERO);
    Ok(())
}
