//! Records that wait for their commit, packed into a few large buffers.
//!
//! An allocation for each would have left the processor's cache long before it is freed and used again, and would
//! then cost more than writing the record.

use super::{Headers, Outgoing};

/// Small enough that the allocator reuses them, and that sending frees memory as it goes.
const CHUNK_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Records {
    chunks: Vec<Chunk>,
    len: usize,
    size_bytes: usize,
}

struct Chunk {
    /// Each record's key, and then its value.
    bytes: Vec<u8>,
    entries: Vec<Entry>,
}

struct Entry {
    key_bytes: Option<u32>,
    value_bytes: Option<u32>,
    headers: Headers,
}

impl Records {
    pub fn push(&mut self, key: Option<&[u8]>, value: Option<&[u8]>, headers: Headers) {
        let size_bytes = key.map_or(0, <[u8]>::len) + value.map_or(0, <[u8]>::len);
        (self.len, self.size_bytes) = (self.len + 1, self.size_bytes + size_bytes);
        let mut chunk =
            self.chunks.pop_if(|last| last.bytes.capacity() - last.bytes.len() >= size_bytes).unwrap_or_else(|| {
                let capacity = self.size_bytes.min(CHUNK_BYTES).max(size_bytes);
                Chunk { bytes: Vec::with_capacity(capacity), entries: Vec::new() }
            });
        let [key_bytes, value_bytes] = [key, value].map(|bytes| {
            chunk.bytes.extend_from_slice(bytes?);
            bytes.map(|bytes| bytes.len() as u32)
        });
        chunk.entries.push(Entry { key_bytes, value_bytes, headers });
        self.chunks.push(chunk);
    }

    pub fn append(&mut self, mut other: Self) {
        self.chunks.append(&mut other.chunks);
        (self.len, self.size_bytes) = (self.len + other.len, self.size_bytes + other.size_bytes);
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Of keys and values.
    pub fn size_bytes(&self) -> usize {
        self.size_bytes
    }

    /// Shows `visit` each key, value and list of headers, in order.
    pub fn try_for_each<E>(
        self,
        mut visit: impl FnMut(Option<&[u8]>, Option<&[u8]>, Headers) -> Result<(), E>,
    ) -> Result<(), E> {
        for Chunk { bytes, entries } in self.chunks {
            let mut rest = bytes.as_slice();
            for Entry { key_bytes, value_bytes, headers } in entries {
                let [key, value] = [key_bytes, value_bytes].map(|length| rest.split_off(..length? as usize));
                visit(key, value, headers)?;
            }
        }
        Ok(())
    }

    pub fn into_vec(self) -> Vec<Outgoing> {
        let mut records = Vec::with_capacity(self.len);
        let Ok(()) = self.try_for_each::<std::convert::Infallible>(|key, value, headers| {
            records.push(Outgoing { key: key.map(Vec::from), value: value.map(Vec::from), headers });
            Ok(())
        });
        records
    }
}

impl From<Outgoing> for Records {
    fn from(Outgoing { key, value, headers }: Outgoing) -> Self {
        let mut records = Self::default();
        records.push(key.as_deref(), value.as_deref(), headers);
        records
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_come_back_in_order_and_empty_stays_apart_from_null() {
        let lengths = [None, Some(0), Some(7), Some(CHUNK_BYTES - 9), Some(3 * CHUNK_BYTES)];
        let pairs = lengths.into_iter().flat_map(|key| lengths.map(|value| (key, value)));
        let written = Vec::from_iter(pairs.zip(0..).map(|((key, value), number)| Outgoing {
            key: key.map(|length| vec![number; length]),
            value: value.map(|length| vec![!number; length]),
            headers: vec![("number", vec![number])],
        }));
        let mut records = Records::from(written[0].clone());
        records.append(written[1].clone().into());
        written[2..].iter().for_each(|it| records.push(it.key.as_deref(), it.value.as_deref(), it.headers.clone()));
        assert_eq!(records.len(), written.len());
        assert!(records.into_vec() == written);
    }
}
