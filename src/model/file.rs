//! The model file.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::base::MAX_MAGNITUDE;
use super::{Fusion, Model};
use crate::stored::{self, Format};
use crate::text::Features;

const FORMAT: Format = Format { name: "askroute model", version: 1 };

/// What one of the papers' methods learned, where that is not a [`Model`].
pub const BASELINE_FORMAT: Format = Format { name: "askroute baseline", version: 1 };

impl Model {
    /// The model in this file, or the one inside the binary.
    pub fn load(path: Option<&Path>) -> Result<Self> {
        match path {
            Some(path) => Self::from_bytes(&stored::read_file(path)?).with_context(|| path.display().to_string()),
            None => Self::from_bytes(include_bytes!("../../models/default.askroute")),
        }
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        stored::write_file(path, &self.to_bytes()?)
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        FORMAT.encode(&(Features::fingerprint(), self))
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        ensure!(
            !BASELINE_FORMAT.matches(bytes),
            "only classify and evaluate can use this baseline: the daemon computes none of the papers' features. \
             Train it again with the default --features, --weights and --unit, and no --heuristics"
        );
        let (fingerprint, model): (u64, Self) = FORMAT.decode(bytes)?;
        ensure!(fingerprint == Features::fingerprint(), "this model was trained with another tokeniser or hash");
        model.check().context("this model is damaged")?;
        Ok(model)
    }

    /// Whether it can score any text without a panic or an infinity.
    pub fn check(&self) -> Result<()> {
        let Fusion { weights, question, answers } = self.fusion;
        let blends = [question, answers].into_iter().flat_map(|blend| [blend.base, blend.learned, blend.bias]);
        ensure!(blends.chain(weights).all(|weight| weight.abs() < MAX_MAGNITUDE), "its fusion is out of range");
        ensure!(self.question_counts.is_sound() && self.answer_counts.is_sound(), "its counts do not add up");
        self.base.check()
    }
}
