//! The daemon's time. A step of the system's clock must not age any thread, so it is read only once.

use std::sync::LazyLock;
use std::time::Instant;

use crate::contract::Time;

static START: LazyLock<(Time, Instant)> = LazyLock::new(|| (Time::now(), Instant::now()));

/// The system's time at the first call, plus the time that has passed since. NTP corrects the rate of both alike.
pub fn now() -> Time {
    let (time, instant) = *START;
    time + instant.elapsed()
}

/// How far the system's clock has been moved forwards, or backwards if negative.
pub fn jump_seconds() -> i64 {
    (Time::now().millis() - now().millis()) / 1000
}
