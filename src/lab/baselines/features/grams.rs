//! The 2008 paper's feature sets, hashed. Stored baselines depend on every detail here.

use serde::{Deserialize, Serialize};

use super::words;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
pub enum FeatureSet {
    /// The daemon's own word n-grams, by part of the post
    Engine,
    /// Character 3-grams
    Chars,
    /// Words, without punctuation
    Words,
    /// Words and character 3-grams
    WordsChars,
    /// Runs of up to three words
    WordNgrams,
    /// Runs of up to three words or parts of speech, in every mix
    PosNgrams,
    /// No n-grams, for trying --heuristics alone
    None,
}

/// Keeps apart features of different kinds that are spelt alike.
#[derive(Clone, Copy)]
pub enum Kind {
    Word = 1,
    Chars,
    Tag,
    Heuristic,
}

pub fn hash(kind: Kind, parts: impl IntoIterator<Item = u64>) -> u64 {
    parts.into_iter().fold(join(0, kind as u64), join)
}

pub fn join(first: u64, second: u64) -> u64 {
    (first.rotate_left(23) ^ second).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// Scratch space, so that only tagging allocates.
#[derive(Default)]
pub struct Grams {
    symbols: Vec<u64>,
    grams: Vec<u64>,
}

impl Grams {
    pub fn read(&mut self, text: &str, set: FeatureSet, keep_case: bool) -> &[u64] {
        self.grams.clear();
        let letter = |c: char| match c {
            '’' => u64::from('\''),
            _ if keep_case => c.into(),
            _ if c.is_ascii() => c.to_ascii_lowercase().into(),
            _ => c.to_lowercase().next().unwrap_or(c).into(),
        };
        if matches!(set, FeatureSet::Chars | FeatureSet::WordsChars) {
            self.symbols.clear();
            self.symbols.extend(text.split_whitespace().flat_map(|word| word.chars().chain([' '])).map(letter));
            self.symbols.pop();
            self.grams.extend(self.symbols.windows(3).map(|letters| hash(Kind::Chars, letters.iter().copied())));
        }
        let longest = match set {
            FeatureSet::Words | FeatureSet::WordsChars => 1,
            FeatureSet::WordNgrams | FeatureSet::PosNgrams => 3,
            FeatureSet::Chars | FeatureSet::Engine | FeatureSet::None => return &self.grams,
        };
        self.symbols.clear();
        let word = |token: &str| hash(Kind::Word, token.chars().map(letter));
        if set == FeatureSet::PosNgrams {
            // The tagger needs the punctuation, which then goes.
            let tokens: Vec<_> = words::tokens(text).collect();
            let tagged = tokens.iter().zip(words::tags(&tokens)).filter(|(token, _)| words::is_word(token));
            let forms = tagged.map(|(token, tag)| [word(token), hash(Kind::Tag, tag.map(|tag| tag as u64))]);
            mixes(&Vec::from_iter(forms), longest, &mut self.grams);
        } else {
            self.symbols.extend(words::tokens(text).filter(|token| words::is_word(token)).map(word));
            mixes(self.symbols.as_chunks::<1>().0, longest, &mut self.grams);
        }
        &self.grams
    }
}

/// Adds every run of up to `longest` tokens, with each token in each of its `FORMS`.
fn mixes<const FORMS: usize>(tokens: &[[u64; FORMS]], longest: usize, grams: &mut Vec<u64>) {
    let mut shorter = grams.len();
    grams.extend(tokens.as_flattened().iter().map(|&form| join(0, form)));
    for length in 1..longest {
        // Each run of this length, in each of its mixes, goes on with the token after it.
        let mut run = std::mem::replace(&mut shorter, grams.len());
        for forms in tokens.iter().skip(length) {
            for _ in 0..FORMS.pow(length as u32) {
                let start = grams[run];
                grams.extend(forms.map(|form| join(start, form)));
                run += 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn grams(text: &str, set: FeatureSet, keep_case: bool) -> Vec<u64> {
        Grams::default().read(text, set, keep_case).to_vec()
    }

    fn distinct(text: &str, set: FeatureSet) -> BTreeSet<u64> {
        grams(text, set, false).into_iter().collect()
    }

    #[test]
    fn each_set_has_as_many_features_as_it_should() {
        let count = |set| distinct("Is  tea so good?", set).len();
        assert_eq!(count(FeatureSet::Chars), "Is tea so good?".len() - 2);
        assert_eq!(count(FeatureSet::Words), 4);
        assert_eq!(count(FeatureSet::WordsChars), 13 + 4);
        assert_eq!(count(FeatureSet::WordNgrams), 4 + 3 + 2);
        assert_eq!(count(FeatureSet::PosNgrams), 4 * 2 + 3 * 4 + 2 * 8);
        assert_eq!(count(FeatureSet::None), 0);
    }

    #[test]
    fn parts_of_speech_carry_across_topics() {
        let shared = |set| distinct("the dog", set).intersection(&distinct("the engine", set)).count();
        assert_eq!(shared(FeatureSet::WordNgrams), 1);
        // the, DET, NOUN, the NOUN and DET NOUN.
        assert_eq!(shared(FeatureSet::PosNgrams), 5);
    }

    #[test]
    fn case_counts_only_on_request() {
        for set in [FeatureSet::Chars, FeatureSet::Words] {
            assert_eq!(grams("ÉTÉ Isn’t", set, false), grams("été isn't", set, false));
            assert_ne!(grams("Tea", set, true), grams("tea", set, true));
        }
    }

    #[test]
    fn the_hash_is_part_of_the_file_format() {
        assert_eq!(grams("tea", FeatureSet::WordsChars, false), [0x955d_3115_2ccc_8417, 0x283b_5dc6_f3d0_d496]);
    }
}
