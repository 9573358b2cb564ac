//! Routes community questions: subjective ones to people, objective ones to factual QA.

pub mod baselines;
pub mod cli;
pub mod contract;
pub mod daemon;
#[cfg_attr(not(feature = "encoder"), path = "encoder/absent.rs")]
pub mod encoder;
pub mod engine;
pub mod evaluation;
pub mod http;
pub mod intake;
pub mod json;
pub mod kafka;
pub mod learning;
pub mod model;
pub mod review;
pub mod routing;
pub mod runtime;
pub mod settings;
pub mod signals;
pub mod store;
pub mod stored;
pub mod telemetry;
pub mod text;
pub mod threads;
pub mod training;
