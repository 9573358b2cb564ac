use std::borrow::Cow;
use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

use jiff::{Timestamp, civil, tz::Offset};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, Deserializer, Visitor};
use serde::{Deserialize, Serialize, Serializer};

/// As seconds this is the year 5138 and as milliseconds 1973, so the two units do not meet in practice.
const FIRST_MILLISECONDS: f64 = 1e11;

/// An instant, to the millisecond.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(i64);

#[derive(Debug, thiserror::Error)]
#[error("not a time: write it like 2027-01-02T10:00:00Z, or as epoch seconds or milliseconds")]
pub struct BadTime;

impl Time {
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

    fn from_epoch(number: f64) -> Self {
        Self::from_millis(if number.abs() < FIRST_MILLISECONDS { (number * 1000.0).round() } else { number } as i64)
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

/// Reads ISO 8601, taking a time with no zone as UTC, or an epoch number.
impl FromStr for Time {
    type Err = BadTime;

    fn from_str(text: &str) -> Result<Self, BadTime> {
        let text = text.trim();
        if let Ok(number) = text.parse::<f64>() {
            return if number.is_finite() { Ok(Self::from_epoch(number)) } else { Err(BadTime) };
        }
        let pieces = jiff::fmt::temporal::Pieces::parse(text).map_err(|_| BadTime)?;
        let clock = pieces.date().to_datetime(pieces.time().unwrap_or(civil::Time::midnight()));
        let offset = pieces.to_numeric_offset().unwrap_or(Offset::UTC);
        let since_epoch = clock.duration_since(civil::date(1970, 1, 1).at(0, 0, 0, 0));
        Ok(Self::from_millis(since_epoch.as_millis() as i64 - i64::from(offset.seconds()) * 1000))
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
            deserializer.deserialize_any(TimeVisitor)
        } else {
            i64::deserialize(deserializer).map(Self::from_millis)
        }
    }
}

struct TimeVisitor;

impl Visitor<'_> for TimeVisitor {
    type Value = Time;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a time, in RFC 3339 or as epoch seconds or milliseconds")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Time, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_f64<E>(self, number: f64) -> Result<Time, E> {
        Ok(Time::from_epoch(number))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Time, E> {
        Ok(Time::from_epoch(number as f64))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Time, E> {
        Ok(Time::from_epoch(number as f64))
    }
}

impl JsonSchema for Time {
    fn schema_name() -> Cow<'static, str> {
        "Time".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "number"], "description": "RFC 3339, or epoch seconds or milliseconds." })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_an_instant_is_the_same_time() {
        for json in [
            r#""2027-01-02T10:00:00Z""#,
            r#""2027-01-02T12:00:00+02:00""#,
            r#""2027-01-02 10:00:00.000""#,
            r#""1798884000""#,
            "1798884000",
            "1798884000.0",
            "1798884000000",
        ] {
            assert_eq!(serde_json::from_str::<Time>(json).unwrap().to_string(), "2027-01-02T10:00:00Z", "{json}");
        }
    }

    #[test]
    fn absurd_times_can_still_be_written() {
        for json in ["-1", "-9e300", "9e300", "18446744073709551615", r#""9999-12-31T23:59:59Z""#] {
            let time: Time = serde_json::from_str(json).unwrap();
            assert_eq!(time.to_string().parse::<Time>().unwrap(), time, "{json}");
        }
    }

    #[test]
    fn an_ambiguous_date_is_refused() {
        assert!("01/02/2024".parse::<Time>().is_err());
    }
}
