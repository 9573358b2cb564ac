//! Routes community questions: subjective ones to people, objective ones to factual QA.

pub mod archive;
pub mod baselines;
pub mod cli;
pub mod contract;
#[cfg_attr(not(feature = "encoder"), path = "encoder/absent.rs")]
pub mod encoder;
pub mod evaluation;
pub mod input;
pub mod json;
pub mod learning;
pub mod model;
pub mod settings;
pub mod signals;
pub mod stored;
pub mod text;
pub mod threads;
pub mod training;
