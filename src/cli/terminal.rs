//! Shows users' text in a terminal without letting it act there.

use std::io::Write;

use anyhow::Result;
use serde::Serialize;

/// Writes control characters, and those that reorder a line, as JSON would. Line breaks and tabs stay.
pub fn visible(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' | '\t' => shown.push(c),
            _ if c.is_control() || reorders(c) => shown += &format!("\\u{:04x}", u32::from(c)),
            _ => shown.push(c),
        }
    }
    shown
}

/// JSON escapes only the first 32 control characters, and terminals obey the later ones too.
pub fn print_json(value: &impl Serialize) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{}", visible(&serde_json::to_string_pretty(value)?))?)
}
