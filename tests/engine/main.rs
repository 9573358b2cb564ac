//! The real worker, store and engine on a simulated log, with a clock that the tests turn.

#![allow(clippy::unwrap_used)]

mod communities;
mod decisions;
mod decoding;
mod erasure;
mod formats;
mod labels;
mod lifecycle;
mod routing;
mod simulation;
#[path = "../traffic/mod.rs"]
mod traffic;
mod world;
