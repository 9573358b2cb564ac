//! How well a model or a method does on labelled threads.

mod bootstrap;
mod metrics;

pub use bootstrap::{Interval, mean_macro_f1, paired_difference};
pub use metrics::{Bin, ClassScores, Confusion, Outcome, calibration_error, macro_f1, reliability};
