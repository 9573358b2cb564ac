//! Escapes the tags and comments that nothing closes, which a parser would let swallow the rest of a post.

use std::borrow::Cow;

/// Elements whose content is not parsed, in HTML or in Markdown.
const VERBATIM: [&str; 11] =
    ["pre", "script", "style", "textarea", "title", "xmp", "iframe", "noembed", "noframes", "noscript", "plaintext"];

pub fn escape_in_html(html: &str) -> Cow<'_, str> {
    escape(html, strays(html))
}

/// Only at the start of a line does a tag open a block. Elsewhere it may be inside a code span.
pub fn escape_in_markdown(markdown: &str) -> Cow<'_, str> {
    let starts_line = |&at: &usize| {
        markdown[..at].trim_end_matches([' ', '\t', '>', '-', '*']).bytes().next_back().is_none_or(|byte| byte == b'\n')
    };
    escape(markdown, strays(markdown).filter(starts_line))
}

/// Where each stray `<` is, last first.
fn strays(source: &str) -> impl Iterator<Item = usize> {
    let bytes = source.as_bytes();
    let last_tag_end = memchr::memrchr(b'>', bytes);
    let (mut last_comment_end, mut is_closed) = (None, [false; VERBATIM.len()]);
    memchr::memrchr_iter(b'<', bytes).filter(move |&at| {
        let tag = &bytes[at + 1..];
        if tag.starts_with(b"!--") {
            return *last_comment_end.get_or_insert_with(|| source.rfind("-->")) < Some(at);
        }
        let (closes, tag) = tag.strip_prefix(b"/").map_or((false, tag), |rest| (true, rest));
        let (name, rest) = tag.split_at(tag.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count());
        if last_tag_end < Some(at) {
            // A post that was cut short may end within a real tag, which has attributes where `a<b` has none.
            let attribute = rest.iter().skip(1).find(|byte| !byte.is_ascii_alphabetic());
            let has_attribute = rest.starts_with(b" ") && attribute == Some(&b'=');
            return !closes && !has_attribute;
        }
        let element = VERBATIM.iter().position(|element| element.as_bytes().eq_ignore_ascii_case(name));
        element.is_some_and(|element| !std::mem::replace(&mut is_closed[element], closes) && !closes)
    })
}

fn escape(source: &str, last_first: impl Iterator<Item = usize>) -> Cow<'_, str> {
    let (mut pieces, mut end) = (Vec::new(), source.len());
    for at in last_first {
        pieces.push(&source[at + 1..end]);
        end = at;
    }
    if pieces.is_empty() {
        return source.into();
    }
    pieces.push(&source[..end]);
    pieces.reverse();
    pieces.join("&lt;").into()
}
