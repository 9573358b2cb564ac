//! A thread's parts in one run of bytes. A change is appended, so its cost does not grow with the thread.

use anyhow::Result;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;

use crate::engine::Part;

/// Superseded entries may take this much room, and as much again as the others.
const SLACK_BYTES: usize = 512;

/// Room for one more answer.
const MIN_GROWTH_BYTES: usize = 64;

/// A longer record keeps an index, or reading all of its texts would take quadratic time.
const LONG_BYTES: usize = 2048;

type Numbers = HashMap<Part, i64>;

#[derive(Default)]
pub(super) struct ThreadRow {
    bytes: Vec<u8>,
    /// No entry in so many of the first bytes supersedes another.
    tidy_bytes: usize,
    numbers: Option<Box<Numbers>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Value<'a> {
    Small(#[serde(borrow)] &'a Bytes),
    /// Its number among the texts.
    Large(i64),
    Removed,
}

impl Value<'_> {
    fn note(self, part: Part, numbers: &mut Numbers) {
        match self {
            Self::Large(number) => numbers.insert(part, number),
            Self::Small(_) | Self::Removed => numbers.remove(&part),
        };
    }
}

/// A part's letter and answer id, and its value.
type Entry<'a> = ((u8, &'a Bytes), Value<'a>);

impl ThreadRow {
    /// From the bytes of a tidy record.
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { tidy_bytes: bytes.len(), bytes, numbers: None }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn size_bytes(&self) -> usize {
        self.bytes.capacity() + self.numbers.as_ref().map_or(0, |numbers| numbers.capacity() * size_of::<(Part, i64)>())
    }

    pub fn set(&mut self, part: &Part, value: Value) -> Result<()> {
        let (letter, answer) = part.name();
        let entry = ((letter, Bytes::new(answer)), value);
        let size_bytes = postcard::serialize_with_flavor(&entry, postcard::ser_flavors::Size::default())?;
        // Doubling would waste a third of the memory that open threads take.
        if self.bytes.capacity() - self.bytes.len() < size_bytes {
            self.bytes.reserve_exact(size_bytes.max(self.bytes.len() / 4).max(MIN_GROWTH_BYTES));
        }
        postcard::to_io(&entry, &mut self.bytes)?;
        if let Some(numbers) = self.numbers.as_mut().filter(|_| part.is_large()) {
            value.note(part.clone(), numbers);
        }
        Ok(())
    }

    /// A large part's number among the texts.
    pub fn number(&mut self, part: &Part) -> Result<Option<i64>> {
        let numbers = self.numbers.take().map_or_else(|| self.find_numbers().map(Box::new), Ok)?;
        let number = numbers.get(part).copied();
        self.numbers = Some(numbers).filter(|_| self.bytes.len() > LONG_BYTES);
        Ok(number)
    }

    fn find_numbers(&self) -> Result<Numbers> {
        let mut numbers = Numbers::default();
        for entry in self.entries() {
            let ((letter, answer), value) = entry?;
            if !matches!(value, Value::Small(_)) {
                value.note(Part::named(letter, answer)?, &mut numbers);
            }
        }
        Ok(numbers)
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
        (self.tidy_bytes, self.bytes) = (kept.len(), kept);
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
        let (mut record, answer) = (ThreadRow::default(), Id::from(7));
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
        assert_eq!(record.number(&Part::Question).unwrap(), Some(3));

        let mut discarded = Vec::new();
        let discard = |number| {
            discarded.push(number);
            Ok(())
        };
        record.tidy(discard).unwrap();
        assert_eq!(discarded, [2, 1]);
        assert_eq!(record.number(&Part::Question).unwrap(), Some(3));
        let small = Vec::from_iter(record.small_parts().map(Result::unwrap));
        assert_eq!(small, [(Part::Answer(answer), &b"liked"[..]), (Part::Summary, b"new")]);
    }

    #[test]
    fn the_index_of_a_long_record_follows_its_changes() {
        let (mut record, text) = (ThreadRow::default(), |answer| Part::AnswerText(Id::from(answer)));
        (0..1000).for_each(|answer| record.set(&text(answer), Value::Large(answer as i64)).unwrap());
        assert_eq!(record.number(&text(7)).unwrap(), Some(7));
        assert!(record.numbers.is_some());
        record.set(&text(7), Value::Large(2000)).unwrap();
        record.set(&text(8), Value::Removed).unwrap();
        record.tidy(|_| Ok(())).unwrap();
        assert_eq!([7, 8, 9].map(|answer| record.number(&text(answer)).unwrap()), [Some(2000), None, Some(9)]);
    }
}
