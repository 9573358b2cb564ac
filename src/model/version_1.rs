//! The model as version 1 of the model file and of the snapshot laid it out.

use anyhow::Result;

use super::{Base, Counts, Fusion, Literacy, Model};

/// The checksum of the base that the first release had built in, which was trained on English alone.
const FIRST_BUILT_IN_BASE: u32 = 0x4aea_7ada;

/// Takes bytes that open with a model, and adds what it can read. Version 1 did not record that.
pub fn add_literacy(bytes: &[u8]) -> Result<Vec<u8>> {
    let ((base, question_counts, answer_counts, fusion), rest): ((Base, Counts, Counts, Fusion), _) =
        postcard::take_from_bytes(bytes)?;
    let is_built_in = crc32fast::hash(&postcard::to_stdvec(&base)?) == FIRST_BUILT_IN_BASE;
    let literacy = if is_built_in { Literacy::ENGLISH } else { Literacy::Any };
    let model = Model { base, question_counts, answer_counts, fusion, literacy };
    Ok([&postcard::to_stdvec(&model)?, rest].concat())
}
