//! Finds the compressed batches that the client library cannot unpack, so that a worker can go on after them.
//!
//! The library reports such a batch on every fetch, and names neither its partition nor its last offset.

use std::sync::Arc;

use rdkafka::Offset;

use super::partitions::Place;
use super::{Cluster, Reader};
use crate::contract::Cause;
use crate::runtime::{Fault, Headers, Incoming, Origin, clock};

/// If the next batch at `from` is unreadable: a record that stands for it, and the offset after it.
pub(super) fn find(
    cluster: &Cluster,
    (topic, partition): &Place,
    from: i64,
    end: i64,
) -> Result<Option<(Incoming, i64)>, Fault> {
    if from >= end {
        return Ok(None);
    }
    let reader = Reader::tuned(cluster, topic, &[("fetch.wait.max.ms", "10"), ("max.partition.fetch.bytes", "1")])?;
    let failure_at = |offset| {
        reader.start([(*partition as u32, Offset::Offset(offset))])?;
        reader.failure_to_unpack()
    };
    let Some(failure) = failure_at(from)? else { return Ok(None) };
    // The message holds the batch's first offset, so it is the same for all of its offsets and for no later one.
    let (mut inside, mut after) = (from, end);
    while after - inside > 1 {
        let middle = inside.midpoint(after);
        if failure_at(middle)?.as_ref() == Some(&failure) { inside = middle } else { after = middle }
    }
    let refusal = Cause::TooLarge.because(format!(
        "offsets {from} to {inside} are a compressed batch that is damaged, or unpacks to more than \
         receive.message.max.bytes"
    ));
    let record = Incoming {
        key: None,
        // A dead letter with no value would be taken for a marker.
        value: Some(Vec::new()),
        published_at: clock::now(),
        origin: Origin { topic: Arc::from(topic.as_str()), partition: *partition, offset: from },
        trace: Headers::new(),
        refusal: Some(Arc::new(refusal)),
    };
    Ok(Some((record, after)))
}
