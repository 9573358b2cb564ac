//! Pauses each partition whose next record needs a schema that the registry has yet to give. The others go on.

use std::collections::BTreeMap;

use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};

use super::client::OrFault;
use super::partitions::{Place, list};
use crate::intake::Sources;
use crate::runtime::{Fault, Incoming, Polled};

/// The record that each paused partition waits at. The library drops what it had fetched, and resumes after it.
#[derive(Default)]
pub(super) struct Waiting(BTreeMap<Place, Polled>);

impl Waiting {
    /// Hands a record back, unless it must wait.
    pub fn admit<C: ConsumerContext>(
        &mut self,
        Polled { read_at, record }: Polled,
        consumer: &BaseConsumer<C>,
        sources: &Sources,
    ) -> Result<Option<Polled>, Fault> {
        if is_ready(&record, sources) {
            return Ok(Some(Polled { read_at, record }));
        }
        let place = (read_at.topic.to_string(), read_at.partition);
        consumer.pause(&list([(&place, Offset::Invalid)])?).or_fault("cannot pause a partition")?;
        self.0.insert(place, Polled { read_at, record });
        Ok(None)
    }

    /// The records that need wait no longer.
    pub fn release<C: ConsumerContext>(
        &mut self,
        consumer: &BaseConsumer<C>,
        sources: &Sources,
    ) -> Result<Vec<Polled>, Fault> {
        self.resume(consumer, |record| is_ready(record, sources))
    }

    /// For when reading stops, since a pause would outlast the assignment.
    pub fn clear<C: ConsumerContext>(&mut self, consumer: &BaseConsumer<C>) -> Result<(), Fault> {
        self.resume(consumer, |_| true).map(drop)
    }

    /// How far each paused partition may be committed.
    pub fn positions(&self) -> impl Iterator<Item = (Place, i64)> {
        self.0.iter().map(|(place, Polled { read_at, .. })| (place.clone(), read_at.offset))
    }

    fn resume<C: ConsumerContext>(
        &mut self,
        consumer: &BaseConsumer<C>,
        is_chosen: impl Fn(&Incoming) -> bool,
    ) -> Result<Vec<Polled>, Fault> {
        let chosen = self.0.extract_if(.., |_, held| is_chosen(&held.record)).map(|(place, held)| {
            consumer.resume(&list([(&place, Offset::Invalid)])?).or_fault("cannot resume a partition").map(|()| held)
        });
        chosen.collect()
    }
}

fn is_ready(record: &Incoming, sources: &Sources) -> bool {
    let source = sources.of(&record.origin.topic);
    source.is_none_or(|source| source.is_ready(record.key.as_deref(), record.value.as_deref()))
}
