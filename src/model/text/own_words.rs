//! Keeps the words that the writer of a post wrote, and drops quotes, forms and signatures.

use std::borrow::Cow;
use std::ops::Range;

use super::reader::{Role, Span};
use super::{Plain, form};

/// Beside fewer words than this, such as "Thanks in advance", a quote that asks is the question.
const FEW_WORDS: usize = 5;

/// `spans` are those that the markup gave. Conventions of plain text, such as `>`, add to them.
pub fn keep(text: Cow<'_, str>, mut spans: Vec<Span>, links: Vec<(usize, String)>, has_comment: bool) -> Plain<'_> {
    spans.retain(|span| match span.role {
        Role::Bold => ends_line(&text[span.range.end..]),
        // GitHub writes a note or a warning as a quote that starts with `[!NOTE]`.
        Role::Quote => !text[span.range.clone()].trim_ascii_start().starts_with("[!"),
        _ => true,
    });
    mark_lines(&text, &mut spans);
    mark_bbcode_quotes(&text, &mut spans);
    if spans.is_empty() {
        return Plain { text, links: links.into_iter().map(|(_, link)| link).collect(), unquoted: None };
    }

    let mut spans = outermost(spans);
    attribute_quotes(&text, &mut spans);
    let own = without(&text, &spans);
    let is_form = form::is_form(&text, &spans, &own, has_comment);
    let (is_empty, own_asks, is_short) =
        (own.trim().is_empty(), asks(&own), own.split_whitespace().count() < FEW_WORDS);
    let is_own = |span: &Span| {
        let (before, words, after) = (&text[..span.range.start], &text[span.range.clone()], &text[span.range.end..]);
        let is_the_question = || !own_asks && asks(words);
        match span.role {
            Role::Heading(_) | Role::Bold => {
                !is_form || (!has_comment && is_the_question() && after.trim_start().is_empty())
            }
            Role::Quote => is_empty || (is_the_question() && (is_short || leads_in(before))),
            Role::QuotedPost | Role::Signature => is_empty,
            Role::CheckItem => is_empty && !is_form,
            Role::Placeholder => false,
        }
    };
    let (kept, dropped): (Vec<_>, Vec<_>) = spans.iter().cloned().partition(is_own);

    spans.retain(|span| !form::is_heading(span));
    let is_set_apart = |at: usize| {
        spans.get(spans.partition_point(|span| span.range.end <= at)).is_some_and(|span| span.range.start <= at)
    };
    Plain {
        links: links.into_iter().filter(|&(at, _)| !is_set_apart(at)).map(|(_, link)| link).collect(),
        unquoted: kept.iter().any(|span| !form::is_heading(span)).then(|| without(&text, &spans)),
        text: if kept.is_empty() { own } else { without(&text, &dropped) }.into(),
    }
}

/// Whether the text has a question mark, other than in an address.
pub fn asks(text: &str) -> bool {
    let ends_word = |rest: &str| !rest.starts_with(|c: char| c.is_ascii_alphanumeric());
    text.split('?').skip(1).any(ends_word) || (!text.is_ascii() && text.contains(['？', '؟']))
}

/// Whether no more than a colon and a space come before the next line.
fn ends_line(rest: &str) -> bool {
    let rest = rest.strip_prefix(':').unwrap_or(rest);
    rest.strip_prefix(' ').unwrap_or(rest).bytes().next().is_none_or(|byte| byte == b'\n')
}

/// Whether the text ends in the middle of a sentence, as "My question is:" does.
fn leads_in(text: &str) -> bool {
    let text = text.trim_end();
    text.ends_with([':', '：', ',', '…']) || text.ends_with("...")
}

fn mark_lines(text: &str, spans: &mut Vec<Span>) {
    let bytes = text.as_bytes();
    for at in [0].into_iter().chain(memchr::memchr_iter(b'\n', bytes).map(|end| end + 1)) {
        // Nearly every line is ruled out by its first letter.
        if !matches!(bytes[at..].iter().find(|byte| !b" \t\r".contains(byte)), Some(b'>' | b'[' | b'N' | b'-')) {
            continue;
        }
        let line = &text[at..memchr::memchr(b'\n', &bytes[at..]).map_or(text.len(), |length| at + length)];
        let (role, end) = match line.trim_ascii().as_bytes() {
            [b'>', b'0'..=b'9' | b'=', ..] => continue,
            [b'>', ..] => (Role::Quote, at + line.len()),
            [b'[', b' ' | b'x' | b'X', b']', b' ', ..] => (Role::CheckItem, at + line.len()),
            b"No response" => (Role::Placeholder, at + line.len()),
            b"-----Original Message-----" => (Role::QuotedPost, text.len()),
            _ => continue,
        };
        match spans.last_mut() {
            Some(last) if (last.role, last.range.end + 1) == (Role::Quote, at) && role == Role::Quote => {
                last.range.end = end;
            }
            _ => spans.push(Span { range: at..end, role }),
        }
    }
}

/// `[quote="name"]…[/quote]`, as Discourse's raw text and most older forums have it.
fn mark_bbcode_quotes(text: &str, spans: &mut Vec<Span>) {
    const END: &[u8] = b"[/quote]";
    let mut starts = Vec::new();
    for at in memchr::memchr_iter(b'[', text.as_bytes()) {
        let is = |tag: &[u8]| text.as_bytes()[at..].get(..tag.len()).is_some_and(|it| it.eq_ignore_ascii_case(tag));
        if is(b"[quote]") || is(b"[quote=") || is(b"[quote ") {
            starts.push(at);
        } else if let Some(start) = starts.pop_if(|_| is(END)) {
            spans.push(Span { range: start..at + END.len(), role: Role::QuotedPost });
        }
    }
}

/// A line such as "On Monday, Jo wrote:" belongs to the quote below it, and shows that it is another's post.
fn attribute_quotes(text: &str, spans: &mut [Span]) {
    let mut from = 0;
    for span in spans {
        let before = text[from..span.range.start].trim_end();
        let line = before.rsplit('\n').next().unwrap_or(before);
        if span.role == Role::Quote && line.ends_with(" wrote:") && !line.contains("I wrote:") && !asks(line) {
            *span = Span { range: from + before.len() - line.len()..span.range.end, role: Role::QuotedPost };
        }
        from = span.range.end;
    }
}

/// In order, and without those that start inside another.
fn outermost(mut spans: Vec<Span>) -> Vec<Span> {
    // An element closes after those inside it, so of two alike the later is the outer.
    spans.reverse();
    spans.sort_by_key(|span| (span.range.start, std::cmp::Reverse(span.range.end)));
    spans.dedup_by(|inner, outer| inner.range.start < outer.range.end);
    spans
}

fn without(text: &str, spans: &[Span]) -> String {
    let (mut rest, mut from) = (String::with_capacity(text.len()), 0);
    for Range { start, end } in spans.iter().map(|span| &span.range) {
        rest.extend([&text[from..*start], "\n"]);
        from = *end;
    }
    rest + &text[from..]
}
