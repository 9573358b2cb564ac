//! The local copy of thread state. Kafka holds the real one, so all of this may be deleted.

mod database;
mod folder;

pub use database::{Checkpoint, Store, is_damage};
pub use folder::{Lease, StateFolder};
