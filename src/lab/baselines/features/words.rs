//! Words as the papers see them: with their case, and with parts of speech.

use harper_brill::{Tagger, UPOS};

const APOSTROPHES: [char; 2] = ['\'', '’'];

/// The words of `text`, and each punctuation mark on its own.
pub fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text = text.trim_start();
        let first = text.chars().next()?;
        let end = match first.is_alphanumeric() {
            true => text.find(|c: char| !c.is_alphanumeric() && !APOSTROPHES.contains(&c)).unwrap_or(text.len()),
            false => first.len_utf8(),
        };
        let token = if first.is_alphanumeric() { text[..end].trim_end_matches(APOSTROPHES) } else { &text[..end] };
        text = &text[token.len()..];
        Some(token)
    })
}

pub fn is_word(token: &str) -> bool {
    token.starts_with(char::is_alphanumeric)
}

pub fn ends_sentence(token: &str) -> bool {
    matches!(token, "." | "?" | "!")
}

/// Each token's part of speech, where the tagger knows the word.
pub fn tags(tokens: &[&str]) -> Vec<Option<UPOS>> {
    let tagger = harper_brill::brill_tagger();
    let tag = |sentence: &[&str]| tagger.tag_sentence(&Vec::from_iter(sentence.iter().map(|token| head(token).into())));
    tokens.split_inclusive(|token| ends_sentence(token)).flat_map(tag).collect()
}

/// The tagger knows contractions only in parts, so "don't" is tagged as its "do".
fn head(token: &str) -> &str {
    match token.split_once(APOSTROPHES) {
        Some((head, "t" | "T")) if head.len() > 1 => head.strip_suffix(['n', 'N']).unwrap_or(head),
        Some((head, _)) if !head.is_empty() => head,
        _ => token,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inner_apostrophes_stay_and_marks_stand_alone() {
        let found: Vec<_> = tokens(" Isn’t 'café' no.1?! ").collect();
        assert_eq!(found, ["Isn’t", "'", "café", "'", "no", ".", "1", "?", "!"]);
    }

    #[test]
    fn contractions_are_tagged_by_their_first_part() {
        let found = tags(&["They", "don't", "really", "need", "zzyzx", "."]);
        let expected = [UPOS::PRON, UPOS::AUX, UPOS::ADV, UPOS::VERB].map(Some);
        assert_eq!((&found[..4], found[4]), (&expected[..], None));
    }
}
