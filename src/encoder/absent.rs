//! Stands in for the encoder in a build without it, so that asking for it gets a clear answer.

use anyhow::{Result, bail};

use crate::kafka::Cluster;
use crate::runtime::Shared;
use crate::settings::EncoderSettings;
use crate::telemetry::Pulse;
use crate::threads::Thread;

const ABSENT: &str = "this askroute was built without the `encoder` feature";

pub enum Encoder {}

impl Encoder {
    pub fn load(_: &EncoderSettings) -> Result<Self> {
        bail!(ABSENT)
    }

    pub fn assess<A: Default>(&self, _: &[&Thread<A>]) -> Vec<f64> {
        match *self {}
    }
}

pub use review as review_beside_routing;

pub fn review(_: &Cluster, _: &Shared, _: &Pulse) -> Result<()> {
    bail!(ABSENT)
}

pub fn train(_: &[(&Thread, f32)], _: &EncoderSettings) -> Result<Vec<u8>> {
    bail!(ABSENT)
}
