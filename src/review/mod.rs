//! The second opinion: asking for it in place, as commands and the HTTP side do, and serving it through Kafka.

#[cfg_attr(not(feature = "encoder"), path = "encoder/absent.rs")]
pub mod encoder;
mod loading;
mod predictions;
mod request;
mod reviewer;
mod service;

pub use predictions::{Prediction, predict_routes};
pub use reviewer::{Consulted, Reviewer, Scope};
pub use service::{Placement, serve};
