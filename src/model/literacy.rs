//! Which texts a model can read. On any others its weights add up to a confident guess, which is worse than none.

use serde::{Deserialize, Serialize};

use crate::model::text::{BUCKETS, Bucket, Features};

/// One bucket in sixteen, so that a text in an unknown language hits few of them by chance.
const MAX_FAMILIAR: usize = BUCKETS / 16;

/// A text is readable when at least this share of its features is familiar.
const MIN_FAMILIAR_SHARE: f32 = 0.25;

/// Below this share of the training set, foreign texts are strays that teach no language.
const MIN_FOREIGN_SHARE: f32 = 0.05;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Literacy {
    /// The model learns from nothing on its platform, or nobody recorded what it was trained on.
    #[default]
    Any,
    English {
        /// The commonest features of the texts in other languages that it was trained on, in ascending order.
        familiar: Vec<Bucket>,
    },
}

impl Literacy {
    pub const ENGLISH: Self = Self::English { familiar: Vec::new() };

    /// This, after training on `total` questions of which these were not in English.
    pub fn with(&self, foreign: &[&Features], total: usize) -> Self {
        let Self::English { familiar } = self else { return Self::Any };
        if (foreign.len() as f32) < MIN_FOREIGN_SHARE * total as f32 {
            return self.clone();
        }
        let mut counts = vec![0_u32; BUCKETS];
        foreign.iter().flat_map(|text| text.buckets()).for_each(|bucket| counts[bucket as usize] += 1);
        let mut commonest = Vec::from_iter((0..BUCKETS as Bucket).filter(|&bucket| counts[bucket as usize] > 0));
        commonest.sort_by_key(|&bucket| std::cmp::Reverse(counts[bucket as usize]));
        commonest.truncate(MAX_FAMILIAR);
        commonest.extend(familiar);
        commonest.sort_unstable();
        commonest.dedup();
        Self::English { familiar: commonest }
    }

    /// Whether it reads this text, which is not in English.
    pub fn reads_foreign(&self, text: &Features) -> bool {
        let Self::English { familiar } = self else { return true };
        let known = text.buckets().filter(|bucket| familiar.binary_search(bucket).is_ok()).count();
        known as f32 >= MIN_FAMILIAR_SHARE * text.buckets().count() as f32
    }
}
