//! Records that another program wrote to an internal topic. Every instance passes over the same ones.

use anyhow::Result;
use tracing::warn;

use crate::stored::RecordFormat;
use crate::telemetry::METRICS;

/// Decodes a record, or gives nothing if it is a stray. One from a newer release is an error, since passing over it
/// would leave this instance with other state than the newer ones.
pub fn unless_stray<T>(format: &RecordFormat, bytes: &[u8], decode: fn(&[u8]) -> Result<T>) -> Result<Option<T>> {
    match decode(bytes) {
        Err(error) if format.is_newer(bytes) => Err(error),
        decoded => Ok(decoded.ok()),
    }
}

/// The topic is named by its setting.
pub fn report(topic: &'static str, partition: u32, offset: i64) {
    warn!(topic, partition, offset, "passing over a record that askroute did not write");
    METRICS.stray_records.with_label_values(&[topic]).inc();
}
