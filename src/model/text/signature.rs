//! Finds the signature at the end of a post.

use super::own_words::asks;

/// The line that starts a signature in mail (RFC 3676, section 4.3).
pub const DELIMITER: &[u8] = b"-- \n";

/// With more lines below them than this, two dashes only part one section from the next.
const MAX_LINES: usize = 10;

/// What mail programs add by themselves, in a line of at most [`MAX_FOOTER_BYTES`].
const FOOTERS: [&str; 4] = ["Sent from my ", "Sent from Mail for ", "Sent via ", "Get Outlook for "];
const MAX_FOOTER_BYTES: usize = 60;

/// Where the signature starts. A post is never all signature.
pub fn find(text: &str) -> Option<usize> {
    let starts = memchr::memrchr_iter(b'\n', text.as_bytes()).map(|end| end + 1).chain([0]);
    let lines = starts.scan(text.len(), |end, at| Some((at, &text[at..std::mem::replace(end, at.saturating_sub(1))])));
    let written = lines.filter(|(_, line)| !line.trim_ascii().is_empty() && !line.starts_with('>'));
    let (mut written, mut start, mut below) = (written.take(MAX_LINES + 2).peekable(), None, "");
    while let (Some((at, line)), Some(&(_, above))) = (written.next(), written.peek()) {
        // Dashes within a block of code, or beside more dashes, are a comment in SQL or Lua.
        if line.starts_with("```") || line.starts_with("~~~") {
            break;
        }
        let stands_alone = || !above.starts_with("--") && !below.starts_with("--");
        let starts_here = match line.trim_end_matches('\r') {
            "-- " | "--\u{a0}" => stands_alone(),
            "--" => stands_alone() && (asks(&text[..at]) || !asks(&text[at..])),
            line => {
                line.len() <= MAX_FOOTER_BYTES && is_footer(line) && (below.is_empty() || below.ends_with("wrote:"))
            }
        };
        start = if starts_here { Some(at) } else { start };
        below = line.trim_ascii();
    }
    start
}

fn is_footer(line: &str) -> bool {
    FOOTERS.iter().any(|footer| line.trim_ascii_start().starts_with(footer)) && !asks(line)
}
