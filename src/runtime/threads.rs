//! The threads of one changelog partition: a store, a cache over it, and the engine's work on them.

use std::collections::BTreeSet;

use anyhow::Result;

use super::decoded::{Cached, DecodedThreads};
use super::{Headers, Records};
use crate::contract::{Change, Event, Id, Time};
use crate::engine::{Engine, Key, Outcome, Output, Part, Parts, Phase, Scorer, Thread};
use crate::model::text::Features;
use crate::runtime::store::Store;
use crate::settings::Settings;

/// Bounds the size of a transaction when many threads fall due together.
const MAX_TIMERS: u32 = 500;

/// For all that a batch writes.
pub const MAX_OUTPUT_BYTES: usize = 8 << 20;

/// Most of a thread's events come close together, and are saved as one change. With more threads unsaved than this,
/// their memory would leave the processor's cache before it is used again.
const MAX_UNSAVED: usize = 64;

pub struct Threads {
    writer: PartWriter,
    decoded: DecodedThreads,
    memory_bytes: usize,
    features: Features,
    pub open_threads: i64,
    /// The threads whose route records wait, by when they began to. The store's timers are too slow to ask each batch.
    held: BTreeSet<(Time, Id)>,
}

/// Writes parts to the store, and keeps them for the changelog.
struct PartWriter {
    store: Store,
    changes: Changes,
}

/// A batch's records for one shard's changelog.
#[derive(Default)]
pub struct Changes {
    pub records: Records,
    pub has_deletion: bool,
}

impl Changes {
    pub fn add(&mut self, key: &[u8], value: Option<&[u8]>) {
        self.records.push(Some(key), value, Headers::new());
        self.has_deletion |= value.is_none();
    }
}

impl Parts for PartWriter {
    fn read(&mut self, key: &Key) -> Result<Vec<u8>> {
        self.store.read(key)
    }

    fn write(&mut self, key: Key, value: Option<Vec<u8>>) -> Result<()> {
        self.store.write(&key, value.as_deref())?;
        self.changes.add(&key.to_bytes(), value.as_deref());
        Ok(())
    }
}

/// What the engine needs besides the thread.
pub struct EngineContext<'a> {
    pub settings: &'a Settings,
    pub scorer: Scorer<'a>,
    pub now: Time,
    pub waits: bool,
    pub outputs: &'a mut Vec<Output>,
}

impl Threads {
    pub fn new(store: Store) -> Self {
        Self {
            writer: PartWriter { store, changes: Changes::default() },
            decoded: DecodedThreads::default(),
            memory_bytes: 0,
            features: Features::default(),
            open_threads: 0,
            held: BTreeSet::new(),
        }
    }

    pub fn store(&mut self) -> &mut Store {
        &mut self.writer.store
    }

    /// A small edit of a large post rewrites all of it, so bounding a batch's input does not bound its output.
    pub fn changed_bytes(&self) -> usize {
        self.writer.changes.records.size_bytes()
    }

    /// Shares this much memory between decoded threads and the store.
    pub fn limit_memory(&mut self, bytes: usize) {
        self.memory_bytes = bytes;
        self.decoded.limit_memory(bytes);
        self.give_store_the_rest();
    }

    fn give_store_the_rest(&mut self) {
        self.writer
            .store
            .limit_memory(self.memory_bytes - self.decoded.reserved_bytes().min(self.memory_bytes / 4 * 3));
    }

    /// Applies a changelog record.
    pub fn restore(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        let key = Key::parse(key)?;
        self.decoded.forget(&key.thread);
        self.writer.store.write(&key, value)?;
        match key.part {
            Part::Summary => self.writer.store.set_timer(&key.thread, value.map(Phase::of_summary).transpose()?),
            _ => Ok(()),
        }
    }

    /// Reads what is kept in memory about all threads, once a restore has finished.
    pub fn take_stock(&mut self) -> Result<()> {
        let store = &mut self.writer.store;
        self.open_threads = store.count(Phase::Open)? + store.count(Phase::Held)?;
        self.held.clear();
        for id in store.due(Phase::Held, Time::from_millis(i64::MAX), u32::MAX)? {
            self.held.extend(store.thread(&id)?.timer().map(|(_, since)| (since, id)));
        }
        Ok(())
    }

    /// When the route record that has waited longest began to.
    pub fn held_since(&self) -> Option<Time> {
        self.held.first().map(|&(since, _)| since)
    }

    pub fn apply(&mut self, event: Event, published_at: Time, mut context: EngineContext) -> Result<Outcome> {
        let (id, resolves) = (event.thread(), matches!(event.change, Change::Resolved(_)));
        let outcome =
            self.with_thread(&id, &mut context, |engine, thread| engine.apply(thread, event, published_at))?;
        // Few events follow a resolution, so its lesson is made now, while the features are in the processor's cache.
        let done = if resolves { self.decoded.release(&id) } else { self.decoded.release_beyond(MAX_UNSAVED) };
        if let Some(mut cached) = done {
            self.save(&mut cached, &mut context)?;
            if !resolves || cached.is_large() {
                self.decoded.keep(cached);
            }
        }
        Ok(outcome)
    }

    /// Brings one thread's lesson up to date now, which `finish` does for all.
    pub fn teach(&mut self, id: &Id, mut context: EngineContext) -> Result<()> {
        if !self.decoded.is_in_use(id) {
            return Ok(());
        }
        self.with_thread(id, &mut context, |engine, thread| engine.teach(thread))
    }

    /// Some threads in this phase that may have had no event after `since`. Ask only when no change is unfinished.
    pub fn due(&mut self, phase: Phase, since: Time) -> Result<Vec<Id>> {
        if phase != Phase::Held {
            return self.writer.store.due(phase, since, MAX_TIMERS);
        }
        let overdue = self.held.iter().take_while(|(held_since, _)| *held_since <= since).take(MAX_TIMERS as usize);
        Ok(overdue.map(|(_, id)| id.clone()).collect())
    }

    /// Ages a thread from `due`, or sets its timer again if it has had an event since.
    pub fn age(&mut self, id: &Id, due: (Phase, Time), mut context: EngineContext) -> Result<()> {
        let timer = self.with_thread(id, &mut context, |engine, thread| match thread.timer() {
            Some((phase, seen_at)) if phase == due.0 && seen_at <= due.1 => engine.age(thread).map(|()| None),
            timer => Ok(Some(timer)),
        })?;
        timer.map_or(Ok(()), |timer| self.writer.store.set_timer(id, timer))
    }

    /// Ends a batch: saves each thread that is still in use, and returns the changelog's records.
    pub fn finish(&mut self, mut context: EngineContext) -> Result<Changes> {
        while let Some(mut cached) = self.decoded.release_beyond(0) {
            self.save(&mut cached, &mut context)?;
            self.decoded.keep(cached);
        }
        self.give_store_the_rest();
        Ok(std::mem::take(&mut self.writer.changes))
    }

    /// Brings its lesson, its parts and its timer up to date, once for any number of events.
    fn save(&mut self, cached: &mut Cached, context: &mut EngineContext) -> Result<()> {
        let mut engine = engine(context, &mut self.features, &mut self.writer);
        engine.teach(&mut cached.thread)?;
        cached.thread.save(engine.parts)?;
        let (id, timer) = (&cached.thread.id, cached.thread.timer());
        let phase = |timer: Option<(Phase, Time)>| timer.map(|(phase, _)| phase);
        if phase(timer) != phase(cached.timer) {
            let count = |timer| i64::from(phase(timer).is_some_and(Phase::is_open));
            self.open_threads += count(timer) - count(cached.timer);
            self.writer.store.set_timer(id, timer)?;
        }
        if let Some((Phase::Held, since)) = cached.timer {
            self.held.remove(&(since, id.clone()));
        }
        if let Some((Phase::Held, since)) = timer {
            self.held.insert((since, id.clone()));
        }
        cached.timer = timer;
        Ok(())
    }

    fn with_thread<T>(
        &mut self,
        id: &Id,
        context: &mut EngineContext,
        work: impl FnOnce(&mut Engine, &mut Thread) -> Result<T>,
    ) -> Result<T> {
        let thread = self.decoded.acquire(id, || self.writer.store.thread(id))?;
        work(&mut engine(context, &mut self.features, &mut self.writer), thread)
    }
}

fn engine<'a>(context: &'a mut EngineContext, features: &'a mut Features, parts: &'a mut PartWriter) -> Engine<'a> {
    let EngineContext { settings, scorer, now, waits, ref mut outputs } = *context;
    Engine { settings, scorer, now, waits, features, parts, outputs }
}
