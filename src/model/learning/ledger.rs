//! Remembers what each thread added, so that it can be taken back exactly, and fades everything by halves.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Bag;
use super::sample::{Moments, Sample};
use crate::contract::{Judge, Orientation};
use crate::model::{Counts, Learned};
use crate::stored::in_order;

/// Weights are multiples of two to this power, so they halve exactly for as long as the ledger keeps them.
pub const EPOCHS: u32 = 8;

/// Lessons this close together with the same question are one burst of copies.
const BURST: u32 = 2048;

/// A label and how much it counts: above zero for subjective, and zero for no label.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Weight(i8);

impl Weight {
    const STEP: u32 = 1 << EPOCHS;
    const SURE: i8 = (Counts::UNIT / Self::STEP) as i8;

    /// Takes a lean from -1 (surely objective) to 1 (surely subjective).
    pub fn weak(lean: f64) -> Self {
        Self((lean.clamp(-1.0, 1.0) * f64::from(Self::SURE)) as i8)
    }

    /// A person's label counts twice as much as the surest weak one, and a teacher's as much as that.
    pub fn labelled(label: Orientation, judge: Judge) -> Self {
        let weight = if judge == Judge::Person { 2 * Self::SURE } else { Self::SURE };
        Self(if label == Orientation::Subjective { weight } else { -weight })
    }

    pub fn halved(self) -> Self {
        Self(self.0 / 2)
    }

    pub fn orientation(self) -> Option<Orientation> {
        (self.0 != 0).then_some(if self.0 > 0 { Orientation::Subjective } else { Orientation::Objective })
    }

    fn is_human(self) -> bool {
        self.0.abs() > Self::SURE
    }

    fn after(self, halvings: u32) -> u32 {
        (u32::from(self.0.unsigned_abs()) * Self::STEP).checked_shr(halvings).unwrap_or(0)
    }
}

/// What a thread added to one view's counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct TaughtView {
    fingerprint: u64,
    epoch: u32,
    weight: Weight,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct TaughtThread {
    /// The question's, then the answers'.
    parts: [TaughtView; 2],
    sample: Sample,
    epoch: u32,
    serial: u32,
}

/// A view's features, with their fingerprint.
#[derive(Clone, Copy)]
pub struct FingerprintedBag<'a> {
    pub bag: &'a Bag,
    fingerprint: u64,
}

impl<'a> FingerprintedBag<'a> {
    pub fn new(bag: &'a Bag) -> Self {
        Self { bag, fingerprint: bag.fingerprint() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    /// By the hash of the thread's id.
    #[serde(serialize_with = "in_order")]
    entries: HashMap<u64, TaughtThread>,
    /// Which thread each question, by fingerprint, is counted for.
    #[serde(serialize_with = "in_order")]
    owners: HashMap<u64, u64>,
    /// The sums over the samples of all lessons.
    pub moments: Moments,
    pub epoch: u32,
    /// Entries of this epoch.
    added: u32,
    serial: u32,
}

impl Ledger {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Takes back what a thread added, and returns its sample. A view whose features are not the ones that were
    /// taught, as after a rollback across an edit, has to stay until it fades.
    pub fn retract(&mut self, thread: u64, bags: [FingerprintedBag; 2], learned: &mut Learned) -> Option<Sample> {
        let entry = self.entries.get_mut(&thread)?;
        let sample = std::mem::take(&mut entry.sample);
        self.moments.add(&sample, -(Moments::UNIT >> (self.epoch - entry.epoch)));
        if self.owners.get(&entry.parts[0].fingerprint) == Some(&thread) {
            self.owners.remove(&entry.parts[0].fingerprint);
        }
        for ((part, FingerprintedBag { bag, fingerprint }), counts) in
            entry.parts.iter_mut().zip(bags).zip(learned.counts_mut())
        {
            if let Some(orientation) = part.weight.orientation().filter(|_| part.fingerprint == fingerprint) {
                counts.subtract(bag.buckets(), orientation, part.weight.after(self.epoch - part.epoch));
                part.weight = Weight::default();
            }
        }
        if entry.parts.iter().all(|part| part.weight == Weight::default()) {
            self.added -= u32::from(entry.epoch == self.epoch);
            self.entries.remove(&thread);
        }
        Some(sample)
    }

    /// A question counts once however many threads repeat it. This takes it from the thread that had it.
    pub fn claim(&mut self, bags: [FingerprintedBag; 2], human: bool, learned: &mut Learned) -> Claim {
        let owner = self.owners.get(&bags[0].fingerprint).and_then(|thread| self.entries.get_key_value(thread));
        let Some((&thread, entry)) = owner else { return Claim::Granted };
        if entry.parts[0].weight.is_human() && !human {
            return Claim::Refused;
        }
        let burst = self.serial.wrapping_sub(entry.serial) < BURST;
        self.retract(thread, bags, learned);
        if burst { Claim::Repeated } else { Claim::Granted }
    }

    /// Adds a lesson, after [`Self::retract`] and [`Self::claim`] have made room for it.
    pub fn teach(
        &mut self,
        thread: u64,
        bags: [FingerprintedBag; 2],
        weights: [Weight; 2],
        sample: Sample,
        learned: &mut Learned,
    ) {
        self.added += u32::from(self.entries.get(&thread).is_none_or(|entry| entry.epoch != self.epoch));
        let entry = self.entries.entry(thread).or_default();
        self.serial = self.serial.wrapping_add(1);
        (entry.sample, entry.epoch, entry.serial) = (sample, self.epoch, self.serial);
        self.moments.add(&sample, Moments::UNIT);
        for (view, counts) in learned.counts_mut().into_iter().enumerate() {
            let (FingerprintedBag { bag, fingerprint }, weight) = (bags[view], weights[view]);
            if entry.parts[view].weight == Weight::default() {
                entry.parts[view] = TaughtView { fingerprint, epoch: self.epoch, weight };
                weight.orientation().inspect(|&label| counts.add(bag.buckets(), label, weight.after(0)));
            }
        }
        self.owners.insert(entry.parts[0].fingerprint, thread);
    }

    /// Empties the sums, and leaves the counts and all that is needed to take them back.
    pub fn forget_samples(&mut self) {
        self.moments = Moments::default();
        self.entries.values_mut().for_each(|entry| entry.sample = Sample::default());
    }

    pub fn is_due_to_fade(&self, half_life: u32) -> bool {
        self.added >= half_life
    }

    /// Halves everything, and forgets the entries that are nearly gone.
    pub fn fade(&mut self, learned: &mut Learned) {
        (self.added, self.epoch) = (0, self.epoch + 1);
        learned.counts_mut().into_iter().for_each(Counts::halve);
        self.moments.halve();
        self.entries.retain(|_, entry| self.epoch - entry.epoch < EPOCHS);
        self.owners.retain(|_, thread| self.entries.contains_key(thread));
        self.entries.shrink_to_fit();
        self.owners.shrink_to_fit();
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Claim {
    Granted,
    /// Granted, but the same question came a moment ago, so it is no news about the traffic.
    Repeated,
    /// A person labelled this question on another thread.
    Refused,
}
