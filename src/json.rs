//! JSON in and out.

use std::io::{self, Write};

use serde::{Deserialize, Deserializer, Serialize, de};

/// Parses `json`, with the path to the faulty field in any error.
pub fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, serde_path_to_error::Error<serde_json::Error>> {
    // Tracking the path is slow, so only a failure pays for it.
    serde_json::from_str(json).map_err(|error| {
        let mut track = serde_path_to_error::Track::new();
        let mut again = serde_json::Deserializer::from_str(json);
        let _same_error = T::deserialize(serde_path_to_error::Deserializer::new(&mut again, &mut track));
        serde_path_to_error::Error::new(track.path(), error)
    })
}

/// Data frames write 3 as `3.0` when the column has gaps, and some exports quote every value.
pub fn whole_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<i64>, D::Error> {
    let written = serde_json::Value::deserialize(deserializer)?;
    match written.as_f64().or_else(|| written.as_str()?.trim().parse().ok()) {
        Some(number) if number.fract() == 0.0 => Ok(Some(number as i64)),
        None if written.is_null() || written == "" => Ok(None),
        _ => Err(de::Error::custom("expected a whole number")),
    }
}

/// Writes one line of JSON Lines.
pub fn write_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.write_all(b"\n")
}
