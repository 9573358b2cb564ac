//! The Kafka clients of `scripts/bench`: a load generator, a reader and the bare copy loop.
//!
//! It shares no code with askroute, so that a change to the daemon cannot move its own yardstick.

mod copy;
mod publish;
mod read;

use std::time::{Duration, SystemTime};

use anyhow::{Result, bail};
use rdkafka::ClientConfig;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

const TIMEOUT: Duration = Duration::from_secs(60);

fn main() -> Result<()> {
    let args = Vec::from_iter(std::env::args().skip(1).filter(|arg| arg != "--bench"));
    match Vec::from_iter(args.iter().map(String::as_str))[..] {
        ["copy", brokers, prefix] => copy::run(config(brokers), prefix),
        ["backlog", brokers, topic] => publish::backlog(config(brokers), topic),
        ["pace", brokers, topic, rate] => publish::pace(config(brokers), topic, rate.parse()?),
        ["dump", brokers, topic] => read::dump(config(brokers), topic),
        ["follow", brokers, topic] => read::follow(config(brokers), topic),
        // A plain `cargo bench` runs every target.
        [] => Ok(()),
        _ => bail!("scripts/bench runs this program"),
    }
}

fn config(brokers: &str) -> ClientConfig {
    let properties = [
        ("bootstrap.servers", brokers),
        ("isolation.level", "read_committed"),
        ("enable.auto.commit", "false"),
        ("enable.idempotence", "true"),
        ("auto.offset.reset", "earliest"),
        ("partitioner", "murmur2_random"),
        ("socket.nagle.disable", "true"),
        ("linger.ms", "1"),
        ("retry.backoff.ms", "1"),
        ("fetch.wait.max.ms", "100"),
        ("fetch.queue.backoff.ms", "5"),
    ];
    properties.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

fn send(producer: &BaseProducer, mut record: BaseRecord<[u8], [u8]>) -> Result<()> {
    loop {
        match producer.send(record) {
            Ok(()) => return Ok(()),
            Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), unsent)) => record = unsent,
            Err((error, _)) => return Err(error.into()),
        }
        flush(producer);
    }
}

/// The library's own flush rounds its wait up to 100 ms.
fn flush(producer: &BaseProducer) {
    while let waiting @ 1.. = producer.in_flight_count() {
        producer.poll(Duration::ZERO);
        if producer.in_flight_count() == waiting {
            std::thread::sleep(Duration::from_micros(200));
        }
    }
}

fn epoch_seconds() -> Result<f64> {
    Ok(SystemTime::UNIX_EPOCH.elapsed()?.as_secs_f64())
}
