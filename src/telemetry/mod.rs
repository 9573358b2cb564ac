//! Logs, metrics and health.

mod health;
mod metrics;
mod model;
mod occurrences;
mod progress;
mod teacher;

pub use health::{Health, Pulse};
pub use metrics::{Contribution, METRICS};
pub use model::{Accuracy, Alarm, Figure};
pub use occurrences::{EventOutcome, Occurrence, Occurrences};
pub use progress::progress;
pub use teacher::TeacherCall;

use std::io::IsTerminal;

use anyhow::{Context, Result};
use tracing_subscriber::EnvFilter;

use crate::settings::{LogFormat, LogSettings};

/// Sends logs to standard error.
pub fn start_logs(settings: &LogSettings) -> Result<()> {
    let filter = EnvFilter::try_new(&settings.level).context("log.level is not a level or a list of directives")?;
    // The HTTP client's own lines hold whole URLs and the bytes on the wire, and so keys and posts.
    let filter = filter.add_directive("ureq=off".parse()?).add_directive("ureq_proto=off".parse()?);
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    match settings.format {
        LogFormat::Text => logs.with_ansi(std::io::stderr().is_terminal()).with_target(false).init(),
        LogFormat::Json => logs.json().flatten_event(true).init(),
    }
    Ok(())
}
