//! The daemon against real Apache Kafka. Without a broker these tests fail.

#![allow(clippy::unwrap_used)]

mod routing;
mod support;
