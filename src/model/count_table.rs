//! A pair of counts for each bucket. It is sparse while it is small, so that a small community takes little memory.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::model::text::{BUCKETS, Bucket};
use crate::stored::in_order;

/// The counts of one bucket, by orientation.
pub type Pair = [u32; 2];

const DENSE_BYTES: usize = BUCKETS * size_of::<Pair>();

/// A hash table is about half full.
const SPARSE_ENTRY_BYTES: usize = 2 * size_of::<(Bucket, Pair)>();

/// Beyond this a dense table is the smaller one.
const MAX_SPARSE: usize = DENSE_BYTES / SPARSE_ENTRY_BYTES;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum CountTable {
    /// It has no entry for a bucket whose counts are both zero.
    Sparse(#[serde(serialize_with = "in_order")] HashMap<Bucket, Pair>),
    Dense(Vec<Pair>),
}

impl Default for CountTable {
    fn default() -> Self {
        Self::Sparse(HashMap::default())
    }
}

impl CountTable {
    /// Looks up many buckets together, so that their reads can wait for memory at once.
    pub fn read(&self, buckets: &[Bucket], into: &mut [Pair]) {
        let wanted = into.iter_mut().zip(buckets);
        match self {
            Self::Sparse(pairs) => {
                wanted.for_each(|(pair, bucket)| *pair = pairs.get(bucket).copied().unwrap_or([0; 2]))
            }
            Self::Dense(pairs) => wanted.for_each(|(pair, &bucket)| *pair = pairs[bucket as usize]),
        }
    }

    pub fn change(&mut self, buckets: &[Bucket], mut change: impl FnMut(&mut Pair)) {
        let pairs = match self {
            Self::Dense(pairs) => return buckets.iter().for_each(|&bucket| change(&mut pairs[bucket as usize])),
            Self::Sparse(pairs) => pairs,
        };
        pairs.reserve(buckets.len());
        for &bucket in buckets {
            let pair = pairs.entry(bucket).or_default();
            change(pair);
            if *pair == [0; 2] {
                pairs.remove(&bucket);
            }
        }
        if pairs.len() > MAX_SPARSE {
            let mut dense = vec![[0; 2]; BUCKETS];
            pairs.iter().for_each(|(&bucket, &pair)| dense[bucket as usize] = pair);
            *self = Self::Dense(dense);
        }
    }

    /// Also gives back the memory of what has faded away.
    pub fn halve(&mut self) {
        let halved =
            |(bucket, pair): (Bucket, Pair)| Some((bucket, pair.map(|count| count / 2))).filter(|it| it.1 != [0; 2]);
        match self {
            Self::Sparse(pairs) => *pairs = pairs.drain().filter_map(halved).collect(),
            Self::Dense(pairs) => {
                let left = || (0..).zip(pairs.iter().copied()).filter_map(halved);
                if left().count() > MAX_SPARSE {
                    pairs.as_flattened_mut().iter_mut().for_each(|count| *count /= 2);
                } else {
                    *self = Self::Sparse(left().collect());
                }
            }
        }
    }

    pub fn sums(&self) -> [u64; 2] {
        let add = |sums: [u64; 2], pair: &Pair| [0, 1].map(|class| sums[class] + u64::from(pair[class]));
        match self {
            Self::Sparse(pairs) => pairs.values().fold([0; 2], add),
            Self::Dense(pairs) => pairs.iter().fold([0; 2], add),
        }
    }

    /// Roughly what it takes in memory. It depends only on the contents, so every instance finds the same.
    pub fn size_bytes(&self) -> usize {
        match self {
            Self::Sparse(pairs) => pairs.len() * SPARSE_ENTRY_BYTES,
            Self::Dense(_) => DENSE_BYTES,
        }
    }

    /// Whether a table that was read from a file is safe to use.
    pub fn is_sound(&self) -> bool {
        match self {
            Self::Sparse(pairs) => pairs.keys().all(|&bucket| (bucket as usize) < BUCKETS),
            Self::Dense(pairs) => pairs.len() == BUCKETS,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_its_counts_as_it_turns_dense_and_sparse_again() {
        let read = |table: &CountTable| {
            let mut found = [[0; 2]; 3];
            table.read(&[0, 7, BUCKETS as Bucket - 1], &mut found);
            found
        };
        let mut table = CountTable::default();
        table.change(&[7], |pair| pair[1] += 8);
        assert_eq!((read(&table), table.size_bytes()), ([[0, 0], [0, 8], [0, 0]], SPARSE_ENTRY_BYTES));
        table.change(&Vec::from_iter(0..=MAX_SPARSE as Bucket), |pair| pair[0] += 2);
        table.halve();
        assert_eq!((read(&table), table.size_bytes()), ([[1, 0], [1, 4], [0, 0]], DENSE_BYTES));
        table.halve();
        assert_eq!((read(&table), table.size_bytes()), ([[0, 0], [0, 2], [0, 0]], SPARSE_ENTRY_BYTES));
        table.change(&[7], |pair| pair[1] -= 2);
        assert_eq!(table, CountTable::default());
    }
}
