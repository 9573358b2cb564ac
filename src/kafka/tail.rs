//! Follows the whole changelog from its beginning, in steps that each reach its end.

use rdkafka::{Message, Offset};

use super::scan::changelog_key;
use super::{Cluster, Reader};
use crate::engine::Key;
use crate::runtime::Fault;

pub struct ChangelogTail {
    reader: Reader,
    /// Where each partition goes on.
    next: Vec<Offset>,
}

impl ChangelogTail {
    pub fn new(cluster: &Cluster) -> Result<Self, Fault> {
        let (reader, partitions) = Reader::from_beginning(cluster, &cluster.topics.changelog)?;
        Ok(Self { reader, next: vec![Offset::Beginning; partitions as usize] })
    }

    /// Shows `visit` every record that was committed before this call, and that it has not seen yet.
    pub fn catch_up(
        &mut self,
        is_stopping: impl Fn() -> bool,
        mut visit: impl FnMut(Key, Option<&[u8]>) -> anyhow::Result<()>,
    ) -> Result<(), Fault> {
        let Self { reader, next } = self;
        // Only a fresh start makes the brokers say again where a quiet partition ends.
        reader.start((0..).zip(next.iter().copied()))?;
        reader.read_to_end(next.len(), |record| {
            if is_stopping() {
                return Err(Fault::Interrupted);
            }
            let Some(message) = record.map(|record| record.0) else { return Ok(()) };
            if let Some(key) = changelog_key(message.key().unwrap_or_default(), message.payload()) {
                visit(key, message.payload())?;
            }
            next[message.partition() as usize] = Offset::Offset(message.offset() + 1);
            Ok(())
        })?;
        reader.start([])
    }
}
