//! Prints a topic's committed values, each after the time at which it was read and a tab.

use std::io::{BufWriter, Write};
use std::time::Duration;

use anyhow::{Context, Result};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::BorrowedMessage;
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

use crate::{TIMEOUT, epoch_seconds};

/// From the beginning to the end.
pub fn dump(config: ClientConfig, topic: &str) -> Result<()> {
    let mut out = BufWriter::new(std::io::stdout().lock());
    read_to_end(config, topic, Offset::Beginning, &mut out)?;
    Ok(out.flush()?)
}

/// From the end on. An empty first line says that nothing can be missed any more.
pub fn follow(config: ClientConfig, topic: &str) -> Result<()> {
    let mut out = BufWriter::new(std::io::stdout().lock());
    let consumer = read_to_end(config, topic, Offset::End, &mut std::io::sink())?;
    writeln!(out)?;
    loop {
        let next = match consumer.poll(Duration::ZERO) {
            None => out.flush().map(|()| consumer.poll(TIMEOUT))?,
            ready => ready,
        };
        match next {
            None | Some(Err(KafkaError::PartitionEOF(_))) => {}
            Some(message) => print(&message?, &mut out)?,
        }
    }
}

fn read_to_end(mut config: ClientConfig, topic: &str, from: Offset, out: &mut impl Write) -> Result<BaseConsumer> {
    let consumer: BaseConsumer = config.set("group.id", "reader").set("enable.partition.eof", "true").create()?;
    let metadata = consumer.fetch_metadata(Some(topic), TIMEOUT)?;
    let mut unfinished = Vec::from_iter(metadata.topics()[0].partitions().iter().map(|partition| partition.id()));
    let mut list = TopicPartitionList::new();
    unfinished.iter().try_for_each(|&partition| list.add_partition_offset(topic, partition, from))?;
    consumer.assign(&list)?;
    while !unfinished.is_empty() {
        match consumer.poll(TIMEOUT).context("the broker sent nothing")? {
            Err(KafkaError::PartitionEOF(ended)) => unfinished.retain(|&partition| partition != ended),
            message => print(&message?, out)?,
        }
    }
    Ok(consumer)
}

fn print(message: &BorrowedMessage, out: &mut impl Write) -> Result<()> {
    write!(out, "{}\t", epoch_seconds()?)?;
    out.write_all(message.payload().unwrap_or_default())?;
    Ok(writeln!(out)?)
}
