//! Drops repeated features with a bit per bucket, which is several times quicker than sorting or hashing them.

use std::cell::RefCell;

use super::{BUCKETS, Bucket};

const WORDS: usize = BUCKETS / 64;

thread_local! {
    /// The bits are all clear between calls.
    static SCRATCH: RefCell<(Box<[u64; WORDS]>, Vec<Bucket>)> = RefCell::new((Box::new([0; WORDS]), Vec::new()));
}

/// Shows `read` the first occurrence of each bucket.
pub fn with_distinct<T>(buckets: impl Iterator<Item = Bucket>, read: impl FnOnce(&[Bucket]) -> T) -> T {
    SCRATCH.with_borrow_mut(|(seen, list)| {
        list.clear();
        buckets.for_each(|bucket| list.push(bucket));
        let mut kept = 0;
        for index in 0..list.len() {
            let bucket = list[index];
            let (word, bit) = (&mut seen[bucket as usize / 64 % WORDS], 1 << (bucket % 64));
            // No branch, since repeats come at random.
            list[kept] = bucket;
            kept += usize::from(*word & bit == 0);
            *word |= bit;
        }
        list[..kept].iter().for_each(|&bucket| seen[bucket as usize / 64 % WORDS] = 0);
        read(&list[..kept])
    })
}

/// Sorts the buckets and drops repeats.
pub fn sort_distinct(buckets: &mut Vec<Bucket>) {
    SCRATCH.with_borrow_mut(|(seen, _)| {
        let mut used = [0_u64; WORDS / 64];
        for bucket in buckets.drain(..) {
            let word = bucket as usize / 64 % WORDS;
            seen[word] |= 1 << (bucket % 64);
            used[word / 64] |= 1 << (word % 64);
        }
        for (group, words) in (0..).zip(used) {
            for word in set_bits(words).map(|bit| group * 64 + bit) {
                set_bits(std::mem::take(&mut seen[word as usize])).for_each(|bit| buckets.push(word * 64 + bit));
            }
        }
    });
}

fn set_bits(mut word: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros())?;
        word &= word - 1;
        Some(bit)
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    proptest::proptest! {
        #[test]
        fn both_agree_with_a_set(some in proptest::collection::vec(0..BUCKETS as Bucket, 0..300)) {
            let mut buckets = [&some[..], &some[some.len() / 2..], &[0, 1, BUCKETS as Bucket - 1]].concat();
            let mut seen = BTreeSet::new();
            let first = Vec::from_iter(buckets.iter().copied().filter(|&bucket| seen.insert(bucket)));
            assert_eq!(with_distinct(buckets.iter().copied(), <[_]>::to_vec), first);
            sort_distinct(&mut buckets);
            assert_eq!(buckets, Vec::from_iter(seen));
        }
    }
}
