//! Routing rules: the categories, tags and phrases that decide a route before any model is asked.

use std::borrow::Cow;

use regex::{Regex, RegexBuilder};
use serde::Deserialize;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::load::list;

/// What may stand between two words, and for an apostrophe, in text that still has its markup.
const GAP: &str = r"(?:[\s*_]|&nbsp;|</?(?-u:[a-z])+>)+";
const APOSTROPHE: &str = "(?:['’]|&#39;|&#x27;)?";

/// What sends a question to one route.
#[derive(Clone, Debug, Deserialize)]
pub struct Rule {
    #[serde(deserialize_with = "list")]
    categories: Vec<String>,
    #[serde(deserialize_with = "list")]
    tags: Vec<String>,
    phrases: Phrases,
}

impl Rule {
    /// A category matches as a whole, or by any level of one such as `Help > Billing`.
    pub fn matches(&self, category: &str, tags: &[String], texts: [&str; 2]) -> bool {
        let lists = |names: &[String], name: &str| {
            names.iter().any(|listed| listed.trim().to_lowercase() == name.trim().to_lowercase())
        };
        (!self.categories.is_empty() && category.split('>').chain([category]).any(|name| lists(&self.categories, name)))
            || (!self.tags.is_empty() && tags.iter().any(|tag| lists(&self.tags, tag)))
            || self.phrases.occur_in(texts)
    }
}

/// Whole words in any letter case, with any white space between them. A `*` stands for the rest of a word.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Written")]
pub struct Phrases(Option<Regex>);

#[derive(Deserialize)]
struct Written(#[serde(deserialize_with = "list")] Vec<String>);

impl TryFrom<Written> for Phrases {
    type Error = regex::Error;

    fn try_from(written: Written) -> Result<Self, regex::Error> {
        Self::new(written.0.iter().map(String::as_str))
    }
}

impl Phrases {
    pub fn new<'a>(phrases: impl Iterator<Item = &'a str>) -> Result<Self, regex::Error> {
        let patterns = Vec::from_iter(phrases.map(str::trim).filter(|phrase| !phrase.is_empty()).map(pattern));
        let build = || RegexBuilder::new(&patterns.join("|")).case_insensitive(true).build();
        (!patterns.is_empty()).then(build).transpose().map(Self)
    }

    pub fn occur_in(&self, texts: [&str; 2]) -> bool {
        self.0.as_ref().is_some_and(|regex| texts.into_iter().any(|text| regex.is_match(&composed(text))))
    }
}

fn pattern(phrase: &str) -> String {
    // Scripts without spaces have no word boundaries, and the ASCII kind keeps the search in its fastest engine.
    let boundary =
        |end: Option<char>| if end.is_some_and(|end| end.is_ascii_alphanumeric()) { r"(?-u:\b)" } else { "" };
    let (first, last) = (boundary(phrase.chars().next()), boundary(phrase.chars().next_back()));
    let escaped = regex::escape(&composed(phrase.trim_end_matches('*'))).replace(r"\*", r"\S*");
    let words = Vec::from_iter(escaped.split_whitespace()).join(GAP);
    format!("{first}{}{last}", words.replace(['\'', '’'], APOSTROPHE))
}

/// The two ways to write é must match each other.
fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc(text) { text.into() } else { text.nfc().collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_phrase_matches_whole_words_however_they_are_typed() {
        let phrases = Phrases::new(["can't log in", "refund*", "c++", "café", "退款"].into_iter()).unwrap();
        for text in [
            "I CAN’T  log\nin.",
            "cant log in",
            "can&#39;t <b>log</b>&nbsp;in",
            "Refunded?",
            "in C++ too",
            "cafe\u{301}",
            "怎么退款",
        ] {
            assert!(phrases.occur_in(["", text]), "{text}");
        }
        for text in ["I can't log into it", "nonrefundable", "c", "cafe"] {
            assert!(!phrases.occur_in([text, ""]), "{text}");
        }
    }
}
