//! The six heuristic features of the 2012 slides. Each measures the question, and its bucket is the feature.

use harper_brill::UPOS;
use serde::{Deserialize, Serialize};

use super::{Lexicon, words};

const REQUEST_WORDS: [&str; 9] = ["should", "might", "anyone", "can", "shall", "may", "would", "could", "please"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Heuristic {
    /// Words in the question, in ten buckets
    Length,
    /// Words that ask for an opinion, such as "should" and "anyone"
    RequestWords,
    /// Words of the subjectivity lexicon
    Clues,
    /// The share of tokens that are punctuation marks
    Punctuation,
    /// Adjectives and adverbs
    Modifiers,
    /// Names
    Entities,
}

/// A question's tokens, and their parts of speech if any heuristic needs them.
pub struct Measured<'a> {
    tokens: Vec<&'a str>,
    tags: Vec<Option<UPOS>>,
}

impl Heuristic {
    /// The least value of each bucket but the first. The slides fix only those of the request words.
    fn edges(self) -> &'static [usize] {
        match self {
            Self::Length => &[6, 10, 15, 25, 40, 60, 100, 160, 250],
            Self::RequestWords => &[1, 2, 3, 4],
            Self::Punctuation => &[3, 6, 9, 12, 15, 18, 21, 25, 30],
            Self::Clues | Self::Modifiers | Self::Entities => &[1, 2, 3, 5, 8, 13, 21, 34],
        }
    }
}

impl<'a> Measured<'a> {
    pub fn new(title: &'a str, body: &'a str, heuristics: &[Heuristic]) -> Self {
        let tokens: Vec<_> = words::tokens(title).chain(words::tokens(body)).collect();
        let needs_tags = [Heuristic::Clues, Heuristic::Modifiers, Heuristic::Entities];
        let tags = if needs_tags.iter().any(|one| heuristics.contains(one)) { words::tags(&tokens) } else { vec![] };
        Self { tokens, tags }
    }

    pub fn bucket(&self, heuristic: Heuristic, lexicon: &Lexicon) -> usize {
        let value = self.value(heuristic, lexicon);
        heuristic.edges().partition_point(|&edge| edge <= value)
    }

    /// A count, or a percentage for punctuation.
    fn value(&self, heuristic: Heuristic, lexicon: &Lexicon) -> usize {
        let Self { tokens, tags } = self;
        let words = || tokens.iter().filter(|token| words::is_word(token));
        match heuristic {
            Heuristic::Length => words().count(),
            Heuristic::RequestWords => {
                words().filter(|word| REQUEST_WORDS.iter().any(|request| request.eq_ignore_ascii_case(word))).count()
            }
            Heuristic::Clues => {
                tokens.iter().zip(tags).filter(|&(token, &tag)| lexicon.has(&token.to_lowercase(), tag)).count()
            }
            Heuristic::Punctuation => 100 * (tokens.len() - words().count()) / tokens.len().max(1),
            Heuristic::Modifiers => tags.iter().filter(|tag| matches!(tag, Some(UPOS::ADJ | UPOS::ADV))).count(),
            Heuristic::Entities => {
                (0..tags.len()).filter(|&at| self.is_name(at) && (at == 0 || !self.is_name(at - 1))).count()
            }
        }
    }

    /// A proper noun, or a noun or unknown word with a capital that the start of a sentence does not explain.
    fn is_name(&self, at: usize) -> bool {
        let inside = at > 0 && !words::ends_sentence(self.tokens[at - 1]);
        match self.tags[at] {
            Some(UPOS::NOUN) | None => inside && self.tokens[at].starts_with(char::is_uppercase),
            Some(tag) => tag == UPOS::PROPN,
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    use super::*;

    #[test]
    fn each_heuristic_matches_a_count_by_hand() {
        let all = Heuristic::value_variants();
        let question =
            Measured::new("Should I visit Paris or Zorblat Quux?", "It is really lovely, anyone agree?", all);
        let lexicon = Lexicon::built_in();
        // 13 words and 3 marks. The clues are really, lovely and agree; the first two are modifiers.
        assert_eq!(Vec::from_iter(all.iter().map(|&one| question.value(one, &lexicon))), [13, 2, 3, 300 / 16, 2, 2]);
        assert_eq!(Vec::from_iter(all.iter().map(|&one| question.bucket(one, &lexicon))), [2, 2, 3, 6, 2, 2]);
    }

    #[test]
    fn length_has_ten_buckets() {
        let bucket = |words| Measured::new(&"a ".repeat(words), "", &[]).bucket(Heuristic::Length, &Lexicon::default());
        assert_eq!([bucket(0), bucket(5), bucket(6), bucket(249), bucket(5000)], [0, 0, 1, 8, 9]);
    }
}
