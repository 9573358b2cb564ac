//! Stands in for the encoder in a build without it, so that asking for it gets a clear answer.

use anyhow::{Result, bail};

use crate::intake::Labels;
use crate::model::Opinion;
use crate::model::thread::WholeThread;
use crate::settings::EncoderSettings;

const ABSENT: &str = "this askroute was built without the `encoder` feature";

pub enum Encoder {}

impl Encoder {
    pub fn load(_: &EncoderSettings) -> Result<Self> {
        bail!(ABSENT)
    }

    pub fn prepare(&self, _is_english: bool) -> Result<()> {
        match *self {}
    }

    pub fn is_prepared(&self, _is_english: bool) -> bool {
        match *self {}
    }

    pub fn assess<A: Default>(&self, _: &[(&WholeThread<A>, bool)]) -> Result<Vec<Option<Opinion>>> {
        match *self {}
    }
}

pub fn train(_: &[WholeThread], _: &Labels, _: &EncoderSettings, _is_english: bool) -> Result<Vec<u8>> {
    bail!(ABSENT)
}
