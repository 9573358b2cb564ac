//! The local copy of thread state. Kafka holds the real one, so all of this may be deleted.

mod cache;
mod database;
mod folder;
mod row;
mod rows;
mod texts;

pub use cache::Store;
pub use database::{Checkpoint, is_damage};
pub use folder::{Claim, Lease, StateFolder};
