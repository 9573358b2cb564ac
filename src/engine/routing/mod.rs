//! From a thread to its route. The daemon, the HTTP side and every command decide here, so they cannot disagree.

mod grounds;
mod reading;

pub use grounds::{Basis, Grounds, Ruling};
pub use reading::{Post, Reading};
