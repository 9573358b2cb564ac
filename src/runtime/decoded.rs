//! A shard's decoded threads. Most are quick to decode again, so few are kept. Those with very many answers are not,
//! and may borrow most of the shard's memory.

use anyhow::Result;
use hashlink::LinkedHashMap;
use hashlink::linked_hash_map::RawEntryMut;

use crate::contract::{Id, Time};
use crate::engine::{Phase, Thread};

/// For the threads that were used last. Each takes a tenth of the room in the store.
const MAX_RECENT_BYTES: usize = 1 << 20;

/// A thread of this size has a few hundred answers.
const LARGE_BYTES: usize = 64 << 10;

/// Each map has the least recently used first.
#[derive(Default)]
pub struct DecodedThreads {
    /// These may have unsaved changes.
    in_use: LinkedHashMap<Id, Box<Cached>>,
    recent: LinkedHashMap<Id, Box<Cached>>,
    recent_bytes: usize,
    max_recent_bytes: usize,
    /// The large threads that have left `recent`.
    large: LinkedHashMap<Id, Box<Cached>>,
    large_bytes: usize,
    max_large_bytes: usize,
}

pub struct Cached {
    pub thread: Thread,
    /// As it was when the thread was last saved.
    pub timer: Option<(Phase, Time)>,
    size_bytes: usize,
}

impl Cached {
    pub fn is_large(&self) -> bool {
        self.thread.size_bytes() >= LARGE_BYTES
    }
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

    /// A thread, which is in use until it is released.
    pub fn acquire(&mut self, id: &Id, decode: impl FnOnce() -> Result<Thread>) -> Result<&mut Thread> {
        let cached = match self.in_use.raw_entry_mut().from_key(id) {
            RawEntryMut::Occupied(mut entry) => {
                entry.to_back();
                entry.into_mut()
            }
            RawEntryMut::Vacant(entry) => {
                let kept = self.recent.remove(id).inspect(|cached| self.recent_bytes -= cached.size_bytes);
                let cached = match kept
                    .or_else(|| self.large.remove(id).inspect(|it| self.large_bytes -= it.size_bytes))
                {
                    Some(cached) => cached,
                    None => decode().map(|thread| Box::new(Cached { timer: thread.timer(), thread, size_bytes: 0 }))?,
                };
                entry.insert(id.clone(), cached).1
            }
        };
        Ok(&mut cached.thread)
    }

    pub fn is_in_use(&self, id: &Id) -> bool {
        self.in_use.contains_key(id)
    }

    /// Hands over a thread in use, to be saved.
    pub fn release(&mut self, id: &Id) -> Option<Box<Cached>> {
        self.in_use.remove(id)
    }

    /// The same for the least recently used, if more than `most` are in use.
    pub fn release_beyond(&mut self, most: usize) -> Option<Box<Cached>> {
        (self.in_use.len() > most).then(|| self.in_use.pop_front())?.map(|(_, cached)| cached)
    }

    /// Takes back a thread that has been saved, and drops those that then do not fit.
    pub fn keep(&mut self, mut cached: Box<Cached>) {
        cached.size_bytes = cached.thread.size_bytes();
        self.recent_bytes += cached.size_bytes;
        self.recent.insert(cached.thread.id.clone(), cached);
        while self.recent_bytes > self.max_recent_bytes
            && let Some((id, cached)) = self.recent.pop_front()
        {
            self.recent_bytes -= cached.size_bytes;
            if cached.size_bytes >= LARGE_BYTES {
                self.large_bytes += cached.size_bytes;
                self.large.insert(id, cached);
            }
        }
        // The last may overdraw, or a storm on one huge thread would decode it again for every batch.
        while self.large_bytes > self.max_large_bytes
            && self.large.len() > 1
            && let Some((_, cached)) = self.large.pop_front()
        {
            self.large_bytes -= cached.size_bytes;
        }
    }

    /// Only between batches.
    pub fn forget(&mut self, id: &Id) {
        self.recent_bytes -= self.recent.remove(id).map_or(0, |cached| cached.size_bytes);
        self.large_bytes -= self.large.remove(id).map_or(0, |cached| cached.size_bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::{Key, Part};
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
        let mut changes = threads.finish(finishing).unwrap().records.into_vec().into_iter();
        let is_answer = |key: &[u8]| matches!(Key::parse(key).unwrap().part, Part::Answer(_));
        changes.find(|change| is_answer(change.key.as_ref().unwrap())).unwrap().value.unwrap()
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
            let cached = threads.release(&id).unwrap();
            threads.keep(cached);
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
