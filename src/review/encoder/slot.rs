//! The settings and the built-in files of one of the two encoders.

use std::path::Path;

use anyhow::{Context, Result};

use super::adapters::Adapters;
use super::file;
use super::origin::{ENGLISH, MULTILINGUAL, Origin};
use crate::settings::EncoderSettings;
use crate::stored::read_file;

pub struct Slot<'a> {
    pub settings: &'a EncoderSettings,
    /// Where the user says that the base is, and the name of that setting.
    pub base: &'a str,
    pub base_key: &'static str,
    pub built_in_base: Origin,
    path: Option<&'a Path>,
    built_in: &'static [&'static [u8]],
}

impl<'a> Slot<'a> {
    pub fn new(settings: &'a EncoderSettings, is_english: bool) -> Self {
        match is_english {
            true => Self {
                settings,
                base: &settings.base,
                base_key: "encoder.base",
                built_in_base: ENGLISH,
                path: settings.path(),
                built_in: &[
                    include_bytes!("../../../models/encoder-english.askroute"),
                    include_bytes!("../../../models/encoder-english-small.askroute"),
                ],
            },
            false => Self {
                settings,
                base: &settings.multilingual_base,
                base_key: "encoder.multilingual_base",
                built_in_base: MULTILINGUAL,
                path: settings.multilingual_path(),
                built_in: &[include_bytes!("../../../models/encoder-multilingual.askroute")],
            },
        }
    }

    /// The user's file, or else one for each built-in base, with the default first.
    pub fn candidates(&self) -> Result<Vec<Adapters>> {
        match self.path {
            Some(path) => Ok(vec![file::decode(&read_file(path)?).with_context(|| path.display().to_string())?]),
            None => self.built_in.iter().map(|bytes| file::decode(bytes)).collect(),
        }
    }
}
