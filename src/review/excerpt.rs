//! As much of a question as a labeller is shown.

use serde::Serialize;

use crate::model::thread::WholeThread;

const MAX_TITLE_CHARS: usize = 300;
const MAX_BODY_CHARS: usize = 1500;

/// Both texts are plain.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Excerpt {
    pub title: String,
    pub body: String,
}

impl Excerpt {
    pub fn of<A: Default>(thread: &WholeThread<A>) -> Self {
        let (title, body) = (thread.plain_title(), thread.plain_body().text);
        Self { title: shortened(title.trim(), MAX_TITLE_CHARS), body: shortened(body.trim(), MAX_BODY_CHARS) }
    }
}

/// Keeps both ends, since a long post often asks its question last.
fn shortened(text: &str, max_chars: usize) -> String {
    let starts = || text.char_indices().map(|(at, _)| at);
    match (starts().nth(max_chars / 2), starts().nth_back(max_chars / 2 - 1)) {
        (Some(head), Some(tail)) if head < tail => format!("{} […] {}", &text[..head], &text[tail..]),
        _ => text.into(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_long_text_loses_its_middle() {
        assert_eq!(["äbcd", "äbcdé", "ä"].map(|text| super::shortened(text, 4)), ["äbcd", "äb […] dé", "ä"]);
    }
}
