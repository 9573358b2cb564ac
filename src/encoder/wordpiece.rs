//! BERT's uncased WordPiece tokeniser.

use anyhow::{Context, Result};
use foldhash::HashMap;
use unicode_categories::UnicodeCategories;
use unicode_normalization::UnicodeNormalization;

pub type Token = u32;

/// A longer word is unknown, as in the reference.
const MAX_WORD_CHARS: usize = 100;

pub struct WordPiece {
    openings: HashMap<Box<str>, Token>,
    continuations: HashMap<Box<str>, Token>,
    longest_piece_bytes: usize,
    unknown: Token,
    pub start: Token,
    pub separator: Token,
    pub question_mark: Token,
}

impl WordPiece {
    /// Reads a `vocab.txt`: one piece a line, with `##` before those that continue a word.
    pub fn new(vocabulary: &str) -> Result<Self> {
        let (mut openings, mut continuations) = (HashMap::default(), HashMap::default());
        for (piece, token) in vocabulary.lines().zip(0..) {
            match piece.strip_prefix("##") {
                Some(continuation) => continuations.insert(Box::<str>::from(continuation), token),
                None => openings.insert(Box::<str>::from(piece), token),
            };
        }
        let find = |piece: &str| openings.get(piece).copied().with_context(|| format!("the vocabulary lacks {piece}"));
        let (unknown, start, separator, question_mark) = (find("[UNK]")?, find("[CLS]")?, find("[SEP]")?, find("?")?);
        let longest_piece_bytes = vocabulary.lines().map(str::len).fold(0, usize::max);
        Ok(Self { openings, continuations, longest_piece_bytes, unknown, start, separator, question_mark })
    }

    /// Text stays text: a user who writes `[SEP]` gets three ordinary tokens.
    pub fn tokens(&self, text: &str) -> Vec<Token> {
        let mut spaced = String::with_capacity(text.len() * 2);
        for character in text.nfd().filter(|&character| !is_ignored(character)).flat_map(char::to_lowercase) {
            if stands_alone(character) {
                spaced.extend([' ', character, ' ']);
            } else {
                spaced.push(character);
            }
        }
        let mut tokens = Vec::new();
        for word in spaced.split_whitespace() {
            let known = tokens.len();
            if word.chars().count() > MAX_WORD_CHARS || self.push_pieces(word, &mut tokens).is_none() {
                tokens.truncate(known);
                tokens.push(self.unknown);
            }
        }
        tokens
    }

    /// Takes the longest known piece until the word is used up.
    fn push_pieces(&self, mut word: &str, tokens: &mut Vec<Token>) -> Option<()> {
        let mut pieces = &self.openings;
        while !word.is_empty() {
            let ends = 1..=word.len().min(self.longest_piece_bytes);
            let (end, &token) = ends.rev().find_map(|end| Some((end, pieces.get(word.get(..end)?)?)))?;
            tokens.push(token);
            (word, pieces) = (&word[end..], &self.continuations);
        }
        Some(())
    }
}

/// Control characters and accents.
fn is_ignored(character: char) -> bool {
    match character {
        '\t' | '\n' | '\r' | ' '..='~' => false,
        _ => character == char::REPLACEMENT_CHARACTER || character.is_other() || character.is_mark_nonspacing(),
    }
}

/// Punctuation and Chinese characters.
fn stands_alone(character: char) -> bool {
    match u32::from(character) {
        0..0x80 => character.is_ascii_punctuation(),
        0x3400..=0x4DBF | 0x4E00..=0x9FFF | 0xF900..=0xFAFF | 0x20000..=0x2FA1F => true,
        _ => character.is_punctuation(),
    }
}
