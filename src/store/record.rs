//! A thread's parts in one run of bytes. A change is appended, so its cost does not grow with the thread.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;

use crate::engine::Part;

/// Superseded entries may take this much room, and as much again as the others.
const SLACK_BYTES: usize = 512;

#[derive(Default)]
pub(super) struct Record {
    bytes: Vec<u8>,
    /// No entry in so many of the first bytes supersedes another.
    tidy_bytes: usize,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Value<'a> {
    Small(#[serde(borrow)] &'a Bytes),
    /// Its number among the texts.
    Large(i64),
    Removed,
}

/// A part's letter and answer id, and its value.
type Entry<'a> = ((u8, &'a Bytes), Value<'a>);

impl Record {
    /// From the bytes of a tidy record.
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { tidy_bytes: bytes.len(), bytes }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn size_bytes(&self) -> usize {
        self.bytes.capacity()
    }

    pub fn set(&mut self, part: &Part, value: Value) -> Result<()> {
        let (letter, answer) = part.name();
        postcard::to_io(&((letter, Bytes::new(answer)), value), &mut self.bytes)?;
        Ok(())
    }

    pub fn get(&self, part: &Part) -> Result<Value<'_>> {
        let (letter, answer) = part.name();
        let latest = |found, entry: Result<_>| {
            entry.map(|(name, value)| if name == (letter, Bytes::new(answer)) { value } else { found })
        };
        self.entries().try_fold(Value::Removed, latest)
    }

    /// Ask only when it is tidy.
    pub fn small_parts(&self) -> impl Iterator<Item = Result<(Part, &[u8])>> {
        self.entries().filter_map(|entry| match entry {
            Ok(((letter, answer), Value::Small(bytes))) => {
                Some(Part::named(letter, answer).map(|part| (part, &**bytes)))
            }
            Ok(_) => None,
            Err(error) => Some(Err(error)),
        })
    }

    pub fn is_cluttered(&self) -> bool {
        self.bytes.len() > 2 * self.tidy_bytes + SLACK_BYTES
    }

    /// Drops what is superseded or removed, and shows `discard` the number of each such large part.
    pub fn tidy(&mut self, mut discard: impl FnMut(i64) -> Result<()>) -> Result<()> {
        if self.tidy_bytes == self.bytes.len() {
            return Ok(());
        }
        let mut entries = Vec::with_capacity(32);
        self.entries().try_for_each(|entry| entry.map(|entry| entries.push(entry)))?;
        entries.sort_by_key(|&(name, _)| name);
        let mut kept = Vec::with_capacity(self.bytes.len());
        for (at, entry @ (name, value)) in entries.iter().enumerate() {
            let is_superseded = entries.get(at + 1).is_some_and(|(next, _)| next == name);
            match (value, is_superseded) {
                (Value::Large(number), true) => discard(*number)?,
                (Value::Removed, _) | (_, true) => {}
                (_, false) => drop(postcard::to_io(entry, &mut kept)?),
            }
        }
        *self = Self::new(kept);
        Ok(())
    }

    fn entries(&self) -> impl Iterator<Item = Result<Entry<'_>>> {
        let mut rest = self.bytes.as_slice();
        std::iter::from_fn(move || {
            let taken = (!rest.is_empty()).then(|| postcard::take_from_bytes(std::mem::take(&mut rest)))?;
            Some(taken.map_err(Into::into).map(|(entry, after)| {
                rest = after;
                entry
            }))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contract::Id;

    #[test]
    fn the_last_entry_counts_and_tidying_discards_the_texts_of_the_others() {
        let (mut record, answer) = (Record::default(), Id::from(7));
        for (part, value) in [
            (Part::Question, Value::Large(1)),
            (Part::Summary, Value::Small(Bytes::new(b"old"))),
            (Part::AnswerText(answer.clone()), Value::Large(2)),
            (Part::Answer(answer.clone()), Value::Small(Bytes::new(b"liked"))),
            (Part::Question, Value::Large(3)),
            (Part::AnswerText(answer.clone()), Value::Removed),
            (Part::Summary, Value::Small(Bytes::new(b"new"))),
        ] {
            record.set(&part, value).unwrap();
        }
        assert!(matches!(record.get(&Part::Question).unwrap(), Value::Large(3)));

        let mut discarded = Vec::new();
        record.tidy(|number| Ok(discarded.push(number))).unwrap();
        assert_eq!(discarded, [2, 1]);
        assert!(matches!(record.get(&Part::Question).unwrap(), Value::Large(3)));
        let small = Vec::from_iter(record.small_parts().map(Result::unwrap));
        assert_eq!(small, [(Part::Answer(answer), &b"liked"[..]), (Part::Summary, b"new")]);
    }
}
