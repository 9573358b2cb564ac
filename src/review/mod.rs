//! The second opinion: asking for it in place, as commands and the HTTP side do, and serving it through Kafka.

#[cfg_attr(not(feature = "encoder"), path = "encoder/absent.rs")]
pub mod encoder;
mod excerpt;
mod loading;
mod pick;
mod predictions;
mod request;
mod reviewer;
mod service;
mod teacher;

pub use excerpt::Excerpt;
pub use pick::{Candidate, Wording, pick};
pub use predictions::{Prediction, predict_routes};
pub use reviewer::{Consulted, Reviewer, Scope};
pub use service::{Placement, serve};
pub use teacher::teach;
