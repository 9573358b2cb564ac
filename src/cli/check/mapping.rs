//! Shows the events that a mapping makes of sample records.

use std::io::Write;
use std::path::Path;

use anyhow::Result;

use crate::contract::MAX_EVENT_BYTES;
use crate::intake::{BadLines, Input, Source, Unread};

pub fn check(mapping: &Path, samples: &Path, bad_lines: &BadLines) -> Result<()> {
    let (source, mut input) = (Source::trial(mapping)?, Input::open(samples, bad_lines)?);
    let (mut line, mut out) = (Vec::new(), std::io::stdout().lock());
    while input.read_line(&mut line, MAX_EVENT_BYTES)? {
        let (reporter, number) = (&input.reporter, input.line);
        match source.read(None, Some(&line), &mut |warning| reporter.warn(number, warning)) {
            Ok(events) if events.is_empty() => reporter.remark(number, "no events"),
            Ok(events) => events.iter().try_for_each(|(_, json)| out.write_all(json).and_then(|()| writeln!(out)))?,
            Err(Unread::Refused(refusal)) => reporter.refuse(number, refusal),
            Err(Unread::RegistryDown(error)) => return Err(error),
        }
    }
    Ok(())
}
