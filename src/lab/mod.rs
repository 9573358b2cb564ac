//! Offline work: training, evaluation, and the papers' own methods. The daemon needs none of it.

pub mod baselines;
pub mod evaluation;
pub mod training;
