//! Naive Bayes as a map and a merge. Each core counts threads into a table of its own as they stream by, and the
//! tables are added at the end. The counts are integers, so the result does not depend on who counted what.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::ops::RangeFrom;

use anyhow::Result;
use parking_lot::Mutex;
use rayon::prelude::*;

use super::features::{FeatureSet, Rarity, Recipe, Scratch, Weighting};
use super::labeller::Labeller;
use super::learners::Calibration;
use super::learners::naive_bayes::Totals;
use super::stored::UnitClassifier;
use crate::contract::Orientation;
use crate::model::thread::WholeThread;

/// Threads that a core takes from the stream at a time.
const BATCH: usize = 64;

/// Calibration keeps this many threads at most, so that memory does not grow with the input.
const SAMPLE: usize = 1000;

pub struct Counter<'a> {
    recipe: &'a Recipe,
    labeller: &'a Labeller<'a>,
    tables: Vec<CountTable>,
    /// Numbers the threads of all streams.
    places: RangeFrom<usize>,
}

struct CountTable {
    /// By feature, and then by class.
    counts: Counts,
    documents: [u64; 2],
    rarity: Rarity,
    /// The threads that drew the lowest lots. A lot depends only on the place in the stream.
    sample: BTreeMap<u64, (WholeThread, Orientation)>,
}

/// Counting waits on memory. So each count's lowest byte lies in a table that the cache can hold, and carries are rare.
struct Counts {
    low: Vec<u8>,
    carries: Vec<u32>,
}

impl Counts {
    fn new(size: usize) -> Self {
        Self { low: vec![0; size], carries: vec![0; size] }
    }

    #[inline]
    fn add(&mut self, at: usize, count: u32) {
        let sum = u32::from(self.low[at]) + count;
        self.low[at] = sum as u8;
        if sum > 0xff {
            self.carries[at] += sum >> 8;
        }
    }

    fn get(&self, at: usize) -> i64 {
        i64::from(self.carries[at]) << 8 | i64::from(self.low[at])
    }

    fn merge(&mut self, other: &Self) {
        self.carries.iter_mut().zip(&other.carries).for_each(|(sum, more)| *sum += more);
        other.low.iter().enumerate().for_each(|(at, &more)| self.add(at, more.into()));
    }
}

impl<'a> Counter<'a> {
    pub fn new(recipe: &'a Recipe, labeller: &'a Labeller) -> Self {
        Self {
            recipe,
            labeller,
            tables: (0..rayon::current_num_threads()).map(|_| CountTable::new(recipe)).collect(),
            places: 0..,
        }
    }

    /// Reading `items` is the only step that cores take turns at: `parse` and the rest run in parallel.
    pub fn count<I, T: Borrow<WholeThread>>(
        &mut self,
        items: impl Iterator<Item = Result<I>> + Send,
        parse: impl Fn(I) -> Option<T> + Sync,
    ) -> Result<()> {
        let items = Mutex::new(items.fuse().zip(&mut self.places));
        self.tables.par_iter_mut().try_for_each(|table| {
            let (mut batch, mut scratch) = (Vec::with_capacity(BATCH), Scratch::default());
            loop {
                batch.extend(items.lock().by_ref().take(BATCH));
                if batch.is_empty() {
                    return Ok(());
                }
                for (item, place) in batch.drain(..) {
                    let Some(thread) = parse(item?) else { continue };
                    let Some(label) = self.labeller.label(thread.borrow()) else { continue };
                    table.add(self.recipe, thread.borrow(), label, place, &mut scratch);
                }
            }
        })
    }

    pub fn finish(self) -> Result<UnitClassifier> {
        let recipe = self.recipe.clone();
        let table = self.tables.into_iter().reduce(CountTable::merge).unwrap_or_else(|| CountTable::new(&recipe));
        self.labeller.require_both(table.documents)?;
        let counts = (0..recipe.dimensions()).map(|feature| table.count(feature));
        let totals = Totals::new(counts.clone(), table.documents, self.labeller.balance);
        let mut scratch = Scratch::default();
        let score = |(thread, label): &(WholeThread, Orientation)| {
            let mut vector = recipe.count(thread, &mut scratch);
            recipe.weigh(&mut vector, &table.rarity);
            (totals.score_left_out(&vector, *label, |feature| table.count(feature)), *label)
        };
        let scores = self.labeller.balanced(table.sample.values().map(score).collect());
        // The engine divides the weights' sum by the root of the length, which leaves the prior too strong.
        let calibration = match recipe.features {
            FeatureSet::Engine => Calibration::with_shift(scores),
            _ => Calibration::new(scores),
        };
        Ok(UnitClassifier { linear: calibration.apply(totals.linear(counts)), recipe, rarity: table.rarity })
    }
}

impl CountTable {
    fn new(recipe: &Recipe) -> Self {
        let counts = Counts::new(2 * recipe.dimensions());
        Self { counts, documents: [0; 2], rarity: Rarity::new(recipe), sample: BTreeMap::new() }
    }

    fn add(&mut self, recipe: &Recipe, thread: &WholeThread, label: Orientation, place: usize, scratch: &mut Scratch) {
        let (counts, mut any) = (&mut self.counts, false);
        let mut add = |feature: u32, count| {
            counts.add(2 * feature as usize + label as usize, count);
            any = true;
        };
        if recipe.weighting == Weighting::Tf {
            // Plain counts need no vector, and so no sorting or allocation.
            recipe.read(thread, scratch, |feature, _| add(feature, 1));
        } else {
            let vector = recipe.count(thread, scratch);
            vector.iter().for_each(|term| add(term.feature, term.weight as u32));
            self.rarity.add(&vector);
        }
        self.documents[label as usize] += u64::from(any);
        let lot = (place as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        if any && (self.sample.len() < SAMPLE || self.sample.last_key_value().is_some_and(|(&last, _)| lot < last)) {
            self.keep(lot, (thread.clone(), label));
        }
    }

    fn keep(&mut self, lot: u64, labelled: (WholeThread, Orientation)) {
        self.sample.insert(lot, labelled);
        if self.sample.len() > SAMPLE {
            self.sample.pop_last();
        }
    }

    fn merge(mut self, other: Self) -> Self {
        self.counts.merge(&other.counts);
        self.documents = [0, 1].map(|class| self.documents[class] + other.documents[class]);
        self.rarity.merge(&other.rarity);
        other.sample.into_iter().for_each(|(lot, labelled)| self.keep(lot, labelled));
        self
    }

    /// A feature's total weight in each class.
    fn count(&self, feature: usize) -> [f32; 2] {
        let idf = self.rarity.idf(feature);
        [0, 1].map(|class| self.counts.get(2 * feature + class) as f32 * idf)
    }
}

#[cfg(test)]
mod tests {
    use super::super::features::{Space, Unit};
    use super::super::learners::Learner;
    use super::*;
    use crate::lab::training::Options;

    fn threads(count: usize) -> Vec<WholeThread> {
        let mut rng = fastrand::Rng::with_seed(3);
        let thread = |_| {
            let class = rng.usize(..2);
            let title = (0..8).map(|_| format!("{} ", rng.char(['a'..='t', 'c'..='z'][class].clone()))).collect();
            WholeThread { title, label: Some(Orientation::BOTH[class]), ..WholeThread::default() }
        };
        (0..count).map(thread).collect()
    }

    fn streamed(recipe: &Recipe, threads: &[WholeThread], cores: usize) -> UnitClassifier {
        rayon::ThreadPoolBuilder::new().num_threads(cores).build().unwrap().install(|| {
            let options = Options::default();
            let labeller = Labeller { signals: &[], balance: false, options: &options };
            let mut counter = Counter::new(recipe, &labeller);
            counter.count(threads.iter().map(Ok), Some).unwrap();
            counter.finish().unwrap()
        })
    }

    #[test]
    fn counts_carry_when_added_and_merged() {
        let (mut counts, mut other) = (Counts::new(2), Counts::new(2));
        (0..500).for_each(|_| counts.add(1, 1));
        other.add(1, 70_000);
        counts.merge(&other);
        assert_eq!([counts.get(0), counts.get(1)], [0, 70_500]);
    }

    #[test]
    fn streaming_matches_counting_in_memory() {
        let threads = threads(301);
        let labelled: Vec<_> = threads.iter().filter_map(|thread| thread.label).enumerate().collect();
        for weighting in [Weighting::Binary, Weighting::Tf, Weighting::TfIdf] {
            let recipe = Recipe { weighting, ..Recipe::new(Unit::Question, FeatureSet::Words) };
            let space = Space::new(&recipe, &Vec::from_iter(&threads));
            let expected = Learner::NaiveBayes.fit(&space, &labelled, &[]);
            let view = streamed(&recipe, &threads, 2);
            let slope = view.linear.bias / expected.bias;
            assert!(slope > 0.1);
            for (thread, vector) in threads.iter().zip(&space.vectors) {
                let found = view.score(thread, &mut Scratch::default()).unwrap();
                assert!((found - slope * expected.score(vector)).abs() < 1e-3, "{weighting:?}");
            }
        }
    }

    #[test]
    fn the_number_of_cores_changes_nothing() {
        let threads = threads(5 * SAMPLE);
        let recipe = Recipe::new(Unit::Question, FeatureSet::Engine);
        assert!(streamed(&recipe, &threads, 1) == streamed(&recipe, &threads, 4));
    }
}
