//! The model as version 1 of the model file and of the snapshot laid it out.

use anyhow::Result;
use serde::Deserialize;

use super::{Base, Counts, Fusion, Learned, Literacy};
use crate::contract::CommunityKey;

/// The checksum of the base that the first release had built in, which was trained on English alone.
const FIRST_BUILT_IN_BASE: u32 = 0x4aea_7ada;

#[derive(Deserialize)]
pub struct Model {
    base: Base,
    question_counts: DenseCounts,
    answer_counts: DenseCounts,
    fusion: Fusion,
}

#[derive(Deserialize)]
struct DenseCounts {
    /// Empty until the first lesson.
    counts: Vec<[u32; 2]>,
    totals: [u64; 2],
}

impl Model {
    /// Version 1 knew no communities, so all that it learned goes to the threads that name none.
    pub fn migrate(self) -> Result<super::Model> {
        let Self { base, question_counts, answer_counts, fusion } = self;
        let is_built_in = crc32fast::hash(&postcard::to_stdvec(&base)?) == FIRST_BUILT_IN_BASE;
        let literacy = if is_built_in { Literacy::ENGLISH } else { Literacy::Any };
        let mut model = super::Model { base, fusion: fusion.clone(), literacy, ..super::Model::default() };
        if !question_counts.counts.is_empty() || !answer_counts.counts.is_empty() {
            let [question_counts, answer_counts] =
                [question_counts, answer_counts].map(|old| Counts::from_dense(old.counts, old.totals));
            model.fusion = fusion.without_counts();
            let learned = Learned { question_counts, answer_counts, fusion, ..Learned::default() };
            model.communities.insert(CommunityKey::UNNAMED, learned);
        }
        Ok(model)
    }
}
