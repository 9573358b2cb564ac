//! Reads a file of events as the daemon would, and says what it would refuse or pass over.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::contract::{MAX_EVENT_BYTES, Time};
use crate::intake::{BadLines, Decoded, Input, Warning, decode_warning};

/// More than a time zone written wrongly can explain.
const FAR_AHEAD: Duration = Duration::from_secs(24 * 60 * 60);

pub fn check(path: &Path, bad_lines: &BadLines) -> Result<()> {
    let mut input = Input::open(path, bad_lines)?;
    let (mut line, mut counts) = (Vec::new(), BTreeMap::<&str, u64>::new());
    while input.read_line(&mut line, MAX_EVENT_BYTES)? {
        let warn = &mut |warning: Warning| input.reporter.warn(input.line, warning);
        let kind = match decode_warning(&line, warn) {
            Ok(Decoded::Event(event)) => {
                event.occurred_at.and_then(doubt).into_iter().map(Warning::Other).for_each(warn);
                if event.change.is_empty_question() { "empty question" } else { (&event.change).into() }
            }
            Ok(Decoded::UnknownType) => "unknown type",
            Ok(Decoded::Tombstone) => "tombstone",
            Err(refusal) => {
                input.reporter.refuse(input.line, refusal);
                "refused"
            }
        };
        *counts.entry(kind).or_default() += 1;
    }
    ensure!(!counts.is_empty(), "{} holds no events", input.reporter.name);
    drop(input);
    let mut out = std::io::stdout().lock();
    Ok(counts.iter().try_for_each(|(kind, count)| writeln!(out, "{count:>8} {kind}"))?)
}

fn doubt(occurred_at: Time) -> Option<&'static str> {
    if occurred_at < Time::FIRST_PLAUSIBLE {
        return Some("occurred_at is before 1973, so a question without created_at counts as old and pages nobody");
    }
    (occurred_at > Time::now() + FAR_AHEAD).then_some("occurred_at is in the future, so the time of arrival counts")
}
