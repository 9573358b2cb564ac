//! How a snapshot lays out the settings that the learner works under.
//!
//! The settings' own types are free to change. When one gains or loses a field, this file stops compiling, and the
//! snapshot needs a new version and a migration.

use serde::{Deserialize, Serialize};

use crate::settings::LearningSettings;

#[derive(Serialize, Deserialize)]
#[serde(remote = "LearningSettings")]
pub(super) struct StoredLearning {
    enabled: bool,
    half_life: u32,
    use_answers: bool,
    use_signals: bool,
    max_label_loss: f64,
    max_mix_shift: f64,
    max_disagreement: f64,
}
