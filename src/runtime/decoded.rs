//! A shard's decoded threads. Most are quick to decode again, so few are kept. Those with very many answers are not,
//! and may borrow most of the shard's memory.

use anyhow::Result;
use hashlink::LinkedHashMap;
use hashlink::linked_hash_map::RawEntryMut;

use crate::contract::{Id, Time};
use crate::engine::{Phase, Thread};

/// For the threads that were used last. Each takes a tenth of the room in the store.
const MAX_RECENT_BYTES: usize = 4 << 20;

/// A thread of this size has a few hundred answers.
const LARGE_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct DecodedThreads {
    /// Least recently used first. The last `in_use` of them may have unsaved changes.
    recent: LinkedHashMap<Id, Cached>,
    in_use: usize,
    recent_bytes: usize,
    max_recent_bytes: usize,
    /// The large threads that have left `recent`, in that order.
    large: LinkedHashMap<Id, Cached>,
    large_bytes: usize,
    max_large_bytes: usize,
}

pub struct Cached {
    pub thread: Thread,
    /// As it was after the last batch that used it.
    pub timer: Option<(Phase, Time)>,
    /// Nothing while a batch is using it.
    size_bytes: Option<usize>,
}

impl DecodedThreads {
    pub fn limit_memory(&mut self, bytes: usize) {
        self.max_recent_bytes = MAX_RECENT_BYTES.min(bytes / 4);
        self.max_large_bytes = bytes / 4 * 3 - self.max_recent_bytes;
    }

    /// The memory that is not free for other uses.
    pub fn reserved_bytes(&self) -> usize {
        self.max_recent_bytes + self.large_bytes
    }

    /// A thread, which stays at least until the next `release`.
    pub fn acquire(&mut self, id: &Id, decode: impl FnOnce() -> Result<Thread>) -> Result<&mut Thread> {
        let cached = match self.recent.raw_entry_mut().from_key(id) {
            RawEntryMut::Occupied(mut entry) => {
                entry.to_back();
                let cached = entry.into_mut();
                if let Some(size_bytes) = cached.size_bytes.take() {
                    self.recent_bytes -= size_bytes;
                    self.in_use += 1;
                }
                cached
            }
            RawEntryMut::Vacant(entry) => {
                let thread = match self.large.remove(id) {
                    Some(cached) => {
                        self.large_bytes -= cached.size_bytes.unwrap_or(0);
                        cached.thread
                    }
                    None => decode()?,
                };
                self.in_use += 1;
                entry.insert(id.clone(), Cached { timer: thread.timer(), thread, size_bytes: None }).1
            }
        };
        Ok(&mut cached.thread)
    }

    /// Shows `save` each thread that was acquired since the last call, and then drops those that do not fit.
    pub fn release(&mut self, mut save: impl FnMut(&mut Cached) -> Result<()>) -> Result<()> {
        for cached in self.recent.values_mut().rev().take(std::mem::take(&mut self.in_use)) {
            save(cached)?;
            self.recent_bytes += *cached.size_bytes.insert(cached.thread.size_bytes());
        }
        while self.recent_bytes > self.max_recent_bytes
            && let Some((id, cached)) = self.recent.pop_front()
        {
            let size_bytes = cached.size_bytes.unwrap_or(0);
            self.recent_bytes -= size_bytes;
            if size_bytes >= LARGE_BYTES {
                self.large_bytes += size_bytes;
                self.large.insert(id, cached);
            }
        }
        // The last may overdraw, or a storm on one huge thread would decode it again for every batch.
        while self.large_bytes > self.max_large_bytes
            && self.large.len() > 1
            && let Some((_, cached)) = self.large.pop_front()
        {
            self.large_bytes -= cached.size_bytes.unwrap_or(0);
        }
        Ok(())
    }

    /// Only between batches.
    pub fn forget(&mut self, id: &Id) {
        self.recent_bytes -= self.recent.remove(id).and_then(|cached| cached.size_bytes).unwrap_or(0);
        self.large_bytes -= self.large.remove(id).and_then(|cached| cached.size_bytes).unwrap_or(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Part;
    use crate::intake::{Decoded, decode};
    use crate::model::Model;
    use crate::runtime::ModelReplica;
    use crate::runtime::store::Store;
    use crate::runtime::threads::{EngineContext, Threads};
    use crate::settings::Settings;

    /// The bytes of an answer's small part.
    fn stored_answer() -> Vec<u8> {
        let settings = Settings::from_toml("").unwrap();
        let (replica, now) = (ModelReplica::new(Model::default(), &settings).unwrap(), Time::now());
        let like = br#"{"type": "answer", "question_id": "q", "answer_id": 1, "likes": 1}"#;
        let Ok(Decoded::Event(event)) = decode(like) else { panic!("the event is valid") };
        let mut outputs = [Vec::new(), Vec::new()];
        let [applying, finishing] = outputs.each_mut().map(|outputs| EngineContext {
            settings: &settings,
            scorer: replica.scorer(),
            now,
            waits: false,
            outputs,
        });
        let mut threads = Threads::new(Store::temporary().unwrap());
        threads.apply(event, now, applying).unwrap();
        let mut changes = threads.finish(finishing).unwrap().into_iter();
        changes.find(|(key, _)| matches!(key.part, Part::Answer(_))).unwrap().1.unwrap()
    }

    /// How often eight threads of 4,000 answers are decoded when each is used in turn, twice.
    fn decodings(memory_bytes: usize) -> usize {
        let (mut threads, answer, mut count) = (DecodedThreads::default(), stored_answer(), 0);
        threads.limit_memory(memory_bytes);
        for id in (0..8).chain(0..8).map(Id::from) {
            let decode = || {
                count += 1;
                let mut thread = Thread::new(id.clone());
                (0..4000).try_for_each(|number| thread.load(Part::Answer(Id::from(number)), &answer))?;
                assert!(8 * thread.size_bytes() > 2 * MAX_RECENT_BYTES);
                Ok(thread)
            };
            threads.acquire(&id, decode).unwrap();
            threads.release(|_| Ok(())).unwrap();
            assert!(threads.reserved_bytes() <= memory_bytes);
        }
        count
    }

    #[test]
    fn huge_threads_are_decoded_once_if_the_cache_has_room() {
        assert_eq!(decodings(128 << 20), 8);
        assert_eq!(decodings(8 << 20), 16);
    }
}
