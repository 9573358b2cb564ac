use std::borrow::Cow;
use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, Deserializer};
use serde::{Deserialize, Serialize, Serializer};

/// An instant, to the millisecond.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(i64);

impl Time {
    /// Early in 1973. No post is older, so an earlier time is a counter or a mistake.
    pub const FIRST_PLAUSIBLE: Self = Self(100_000_000_000);

    /// The start of 2000. An old thread with no time is dated from here, so that it pages nobody.
    pub const LONG_AGO: Self = Self(946_684_800_000);

    pub fn now() -> Self {
        Self(Timestamp::now().as_millisecond())
    }

    /// Clamps to the years that RFC 3339 can write.
    pub fn from_millis(millis: i64) -> Self {
        const YEAR_ZERO: i64 = -62_167_219_200_000;
        Self(millis.clamp(YEAR_ZERO, Timestamp::MAX.as_second() * 1000))
    }

    pub fn millis(self) -> i64 {
        self.0
    }

    /// How long after `earlier` this is, or zero.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).max(0) as u64)
    }
}

fn millis(duration: Duration) -> i64 {
    duration.as_millis().min(i64::MAX as u128) as i64
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self::from_millis(self.0.saturating_add(millis(duration)))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self::from_millis(self.0.saturating_sub(millis(duration)))
    }
}

/// Reads RFC 3339, as askroute writes it, or a date. What platforms write is read by the intake.
impl FromStr for Time {
    type Err = jiff::Error;

    fn from_str(text: &str) -> Result<Self, jiff::Error> {
        let midnight = |_| format!("{text}T00:00Z").parse();
        Ok(Self::from_millis(text.parse::<Timestamp>().or_else(midnight)?.as_millisecond()))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        Timestamp::from_millisecond(self.0).map_err(|_| fmt::Error)?.fmt(f)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() { serializer.collect_str(self) } else { serializer.serialize_i64(self.0) }
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
        } else {
            i64::deserialize(deserializer).map(Self::from_millis)
        }
    }
}

impl JsonSchema for Time {
    fn schema_name() -> Cow<'static, str> {
        "Time".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "number"], "description": "RFC 3339, or an epoch number from seconds to nanoseconds." })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn absurd_times_can_still_be_written() {
        for time in [i64::MIN, -1, i64::MAX].map(Time::from_millis) {
            assert_eq!(time.to_string().parse::<Time>().unwrap(), time);
        }
    }
}
