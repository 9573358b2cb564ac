//! How well a model or a method does on labelled threads.

mod bootstrap;
pub mod document;
pub mod experiments;
mod metrics;
mod report;
mod sample;
mod sections;

pub use bootstrap::{Interval, mean_macro_f1, paired_difference};
pub use metrics::{Bin, ClassScores, Outcome, calibration_error, macro_f1, reliability};
pub use report::{Report, Run, Stage};
pub use sample::Sample;
