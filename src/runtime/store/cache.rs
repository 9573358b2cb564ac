//! One shard's store. Records change in memory, and go to their rows later, together and in the file's order.

use std::path::Path;

use anyhow::Result;
use foldhash::HashMap;
use serde_bytes::Bytes;

use super::database::{Checkpoint, Damage};
use super::row::{ThreadRow, Value};
use super::rows::{Rows, Timer};
use super::texts::Texts;
use crate::contract::{Id, Time};
use crate::engine::{Key, Phase, Thread};

/// Bounds how long writing them stops the worker.
const MAX_UNWRITTEN: usize = 65_536;

/// What a record takes besides its bytes, in a table that is half full.
const OVERHEAD_BYTES: usize = 2 * size_of::<(Id, Held)>();

pub struct Store {
    rows: Rows,
    texts: Texts,
    held: HashMap<Id, Held>,
    held_bytes: usize,
    max_held_bytes: usize,
    /// Threads that are ahead of their rows, with each row's number.
    unwritten: Vec<(Option<i64>, Id)>,
    /// Those of them whose timer is.
    retimed: Vec<Id>,
}

#[derive(Default)]
struct Held {
    record: ThreadRow,
    timer: Timer,
    row: Option<i64>,
    is_unwritten: bool,
    is_retimed: bool,
    /// Since the last eviction.
    was_used: bool,
}

impl Store {
    pub fn temporary() -> Result<Self> {
        Self::open(Path::new(""), Path::new(""))
    }

    pub(super) fn open(rows: &Path, texts: &Path) -> Result<Self> {
        Ok(Self {
            rows: Rows::open(rows)?,
            texts: Texts::open(texts)?,
            held: HashMap::default(),
            held_bytes: 0,
            max_held_bytes: 0,
            unwritten: Vec::new(),
            retimed: Vec::new(),
        })
    }

    pub fn limit_memory(&mut self, bytes: usize) {
        self.max_held_bytes = bytes;
    }

    /// Nothing if a crash came between the commits of the two files.
    pub fn checkpoint(&self) -> Result<Option<Checkpoint>> {
        let (of_rows, of_texts) = (self.rows.0.checkpoint()?, self.texts.0.checkpoint()?);
        Ok(of_rows.filter(|checkpoint| of_texts.as_ref() == Some(checkpoint)))
    }

    /// Keeps everything written so far.
    pub fn save(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        self.write_rows()?;
        self.texts.0.save(checkpoint)?;
        self.rows.0.save(checkpoint)
    }

    /// A thread with its small parts, or a blank one.
    pub fn thread(&mut self, id: &Id) -> Result<Thread> {
        self.with(id, |held, texts| {
            held.record.tidy(|number| texts.remove(number))?;
            let mut thread = Thread::new(id.clone());
            for small in held.record.small_parts() {
                let (part, value) = small?;
                thread.load(part, value)?;
            }
            Ok(thread)
        })
    }

    /// A large part, which its thread says is there.
    pub fn read(&mut self, Key { thread, part }: &Key) -> Result<Vec<u8>> {
        self.with(thread, |held, texts| texts.read(thread, held.record.number(part)?.ok_or(Damage)?))
    }

    pub fn write(&mut self, Key { thread, part }: &Key, value: Option<&[u8]>) -> Result<()> {
        self.with(thread, |held, texts| {
            let value = match value {
                Some(bytes) if part.is_large() => Value::Large(texts.add(thread, bytes)?),
                Some(bytes) => Value::Small(Bytes::new(bytes)),
                None => Value::Removed,
            };
            held.is_unwritten = true;
            held.record.set(part, value)?;
            if held.record.is_cluttered() { held.record.tidy(|number| texts.remove(number)) } else { Ok(()) }
        })
    }

    /// Only for a thread that has a part. The time may be earlier than the thread's last event: it then fires early, and is set again.
    pub fn set_timer(&mut self, thread: &Id, timer: Timer) -> Result<()> {
        self.with(thread, |held, _| {
            (held.timer, held.is_unwritten, held.is_retimed) = (timer, true, true);
            Ok(())
        })
    }

    /// The threads whose timers in this phase started at or before `since`, oldest first.
    pub fn due(&mut self, phase: Phase, since: Time, limit: u32) -> Result<Vec<Id>> {
        self.write_timers()?;
        self.rows.due(phase, since, limit)
    }

    pub fn count(&mut self, phase: Phase) -> Result<i64> {
        self.write_timers()?;
        self.rows.count(phase)
    }

    /// Brings a thread's record into memory for `work`, and accounts for what that did to it.
    fn with<T>(&mut self, id: &Id, work: impl FnOnce(&mut Held, &Texts) -> Result<T>) -> Result<T> {
        if self.unwritten.len() >= MAX_UNWRITTEN {
            self.write_rows()?;
        }
        let held = match self.held.get_mut(id) {
            Some(held) => held,
            None => self.admit(id).map(|held| self.held.entry(id.clone()).or_insert(held))?,
        };
        let (size_bytes, was_unwritten, was_retimed) = (held.size_bytes(id), held.is_unwritten, held.is_retimed);
        let result = work(held, &self.texts);
        held.was_used = true;
        self.held_bytes = self.held_bytes + held.size_bytes(id) - size_bytes;
        if held.is_unwritten && !was_unwritten {
            self.unwritten.push((held.row, id.clone()));
        }
        if held.is_retimed && !was_retimed {
            self.retimed.push(id.clone());
        }
        result
    }

    fn admit(&mut self, id: &Id) -> Result<Held> {
        if self.held_bytes > self.max_held_bytes {
            self.evict()?;
        }
        let held = match self.rows.find(id)? {
            Some((row, bytes, timer)) => {
                Held { record: ThreadRow::new(bytes), timer, row: Some(row), ..Held::default() }
            }
            None => Held::default(),
        };
        self.held_bytes += held.size_bytes(id);
        Ok(held)
    }

    /// Frees at least a quarter of the memory. Threads that were used since the last time go last.
    fn evict(&mut self) -> Result<()> {
        self.write_rows()?;
        while self.held_bytes > self.max_held_bytes / 4 * 3 {
            self.held.retain(|id, held| {
                // By lot, since stopping halfway would spare the same end of the table each time.
                let stays = std::mem::take(&mut held.was_used) || fastrand::u8(..3) > 0;
                self.held_bytes -= if stays { 0 } else { held.size_bytes(id) };
                stays
            });
        }
        Ok(())
    }

    fn write_timers(&mut self) -> Result<()> {
        std::mem::take(&mut self.retimed).iter().try_for_each(|id| self.write_row(id))
    }

    fn write_rows(&mut self) -> Result<()> {
        self.retimed.clear();
        let mut unwritten = std::mem::take(&mut self.unwritten);
        unwritten.sort_by_key(|&(row, _)| row);
        unwritten.iter().try_for_each(|(_, id)| self.write_row(id))
    }

    /// Only an open thread then stays in memory, since few others get another event.
    fn write_row(&mut self, id: &Id) -> Result<()> {
        let Some(held) = self.held.get_mut(id).filter(|held| held.is_unwritten) else { return Ok(()) };
        self.held_bytes -= held.size_bytes(id);
        held.write(id, &self.rows, &self.texts)?;
        match held.timer {
            Some((phase, _)) if phase.is_open() => self.held_bytes += held.size_bytes(id),
            _ => drop(self.held.remove(id)),
        }
        Ok(())
    }
}

impl Held {
    fn size_bytes(&self, id: &Id) -> usize {
        OVERHEAD_BYTES + 2 * id.as_str().len() + self.record.size_bytes()
    }

    fn write(&mut self, id: &Id, rows: &Rows, texts: &Texts) -> Result<()> {
        self.record.tidy(|number| texts.remove(number))?;
        match (self.row, self.record.bytes()) {
            (_, []) => self.row.take().map_or(Ok(()), |row| rows.remove(row))?,
            (None, bytes) => self.row = Some(rows.add(id, bytes, self.timer)?),
            (Some(row), bytes) => {
                rows.set_record(row, id, bytes)?;
                if self.is_retimed {
                    rows.set_timer(row, self.timer)?;
                }
            }
        }
        (self.is_unwritten, self.is_retimed) = (false, false);
        Ok(())
    }
}
