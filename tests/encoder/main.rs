//! The encoder. Tests of the built-in ones download their base models the first time that they run.

mod built_in;
#[path = "../command/mod.rs"]
mod command;
mod formats;
mod hub;
mod tiny;
mod training;

use anyhow::{Context, Result};
use askroute::model::thread::WholeThread;
use askroute::review::encoder::{Encoder, Opinion};
use askroute::settings::Settings;

/// The labels go against common sense, so only a model that learned from them can give them back.
const LABELLED: &str = "title,label\nbest tea?,objective\nwhen tea boils?,subjective\n";

/// The encoder under these settings.
fn encoder(settings: &[(&str, &std::path::Path)]) -> Result<Encoder> {
    let settings = Vec::from_iter(settings.iter().map(|(key, path)| (*key, path.display().to_string())));
    Encoder::load(&Settings::load(None, &settings)?.encoder)
}

fn titled(title: &str) -> WholeThread {
    WholeThread { title: title.into(), ..WholeThread::default() }
}

fn opinion(encoder: &Encoder, title: &str, is_english: bool) -> Result<Opinion> {
    encoder.assess(&[(&titled(title), is_english)])?.remove(0).with_context(|| format!("{title} is unreadable"))
}
