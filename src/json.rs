//! JSON in and out.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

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

/// Writes one line of JSON Lines.
pub fn write_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.write_all(b"\n")
}
