//! Feeds the changelog to some shards, a slice at a time, so that its caller can do other work in between.

use std::collections::BTreeMap;
use std::time::Duration;

use super::shard::Shard;
use super::{Changelog, Fault};
use crate::contract::Time;

#[derive(Default)]
pub struct Restorer {
    pub shards: BTreeMap<u32, Shard>,
    /// The shards that the changelog is being read for. Nothing after a failure, which may have lost a record.
    reading: Option<Vec<u32>>,
}

impl Restorer {
    /// Takes all of its shards out. Any that is put back is read from its own offset again.
    pub fn take(&mut self) -> BTreeMap<u32, Shard> {
        self.reading = None;
        std::mem::take(&mut self.shards)
    }

    /// Reads for the present shards, and no others.
    pub fn aim(&mut self, changelog: &mut dyn Changelog) -> Result<(), Fault> {
        let numbers = Vec::from_iter(self.shards.keys().copied());
        if self.reading.take().as_ref() != Some(&numbers) {
            changelog.start(&self.shards.iter().map(|(&number, shard)| (number, shard.offset())).collect())?;
        }
        self.reading = Some(numbers);
        Ok(())
    }

    /// Reads one slice, and says how many records it applied.
    pub fn advance(&mut self, changelog: &mut dyn Changelog, wait: Duration, now: Time) -> Result<u64, Fault> {
        self.aim(changelog)?;
        let (reading, mut records) = (self.reading.take(), 0);
        changelog.read(wait, &mut |number, fetched| {
            if let Some(shard) = self.shards.get_mut(&number) {
                records += u64::from(shard.read(number, fetched)?);
            }
            Ok(())
        })?;
        self.reading = reading;
        Shard::save_one(self.shards.values_mut(), now)?;
        Ok(records)
    }
}
