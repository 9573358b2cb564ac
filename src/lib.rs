//! Routes community questions: subjective ones to people, objective ones to factual QA.

pub mod cli;
pub mod contract;
pub mod daemon;
pub mod engine;
pub mod http;
pub mod intake;
pub mod kafka;
#[cfg(feature = "lab")]
pub mod lab;
pub mod model;
pub mod review;
pub mod runtime;
pub mod settings;
pub mod stored;
pub mod telemetry;
