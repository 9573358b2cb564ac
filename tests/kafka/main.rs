//! The daemon against real Apache Kafka. Without a broker these tests fail.

#![allow(clippy::unwrap_used)]

mod backup;
mod chaos;
mod check;
mod classify;
mod clients;
mod compression;
mod connectors;
mod delivery;
mod demo;
mod deployment;
mod disturbance;
#[cfg(feature = "msk-iam")]
mod iam;
mod input;
mod inspect;
mod model;
mod monitoring;
mod readme;
mod recovery;
mod reshard;
mod restore;
#[cfg(feature = "encoder")]
mod review;
mod routing;
mod security;
mod service;
mod sources;
mod support;
mod takeover;
mod teacher;
#[path = "../traffic/mod.rs"]
mod traffic;
mod upgrade;
mod webhooks;
