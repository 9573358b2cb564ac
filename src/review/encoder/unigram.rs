//! SentencePiece's unigram tokeniser (Kudo, 2018), which splits each word into its likeliest pieces.
//!
//! The tokenizers crate gives the same tokens, but builds a tree with a hash table at every node. For the 250,000
//! pieces of a multilingual base, that takes longer and needs more memory than all the rest of loading.

use anyhow::{Result, anyhow};
use compact_str::CompactString;
use foldhash::HashMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::tokenizer::Token;

/// Stands for the space before a word.
const SPACE: char = '▁';

/// How much less likely than the rarest piece SentencePiece takes an unknown character to be.
const UNKNOWN_PENALTY: f64 = 10.0;

pub struct Unigram {
    /// A tokeniser with no vocabulary, of which only the normalisers are used.
    normalizing: tokenizers::Tokenizer,
    /// Each with its log-probability.
    pieces: HashMap<CompactString, (Token, f64)>,
    unknown: (Token, f64),
    max_piece_chars: usize,
}

#[derive(Deserialize)]
struct File {
    added_tokens: Vec<AddedToken>,
    normalizer: Value,
    pre_tokenizer: Value,
    model: Model,
}

#[derive(Deserialize)]
struct AddedToken {
    id: usize,
    special: bool,
}

#[derive(Deserialize)]
struct Model {
    unk_id: Token,
    vocab: Vec<(CompactString, f64)>,
    #[serde(default)]
    byte_fallback: bool,
}

impl Unigram {
    /// Nothing for a `tokenizer.json` of any other kind than SentencePiece's usual one.
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let File { added_tokens, normalizer, pre_tokenizer, model } = serde_json::from_slice(bytes).ok()?;
        let adds_nothing = added_tokens.iter().all(|token| token.special && token.id < model.vocab.len());
        if pre_tokenizer != usual_pre_tokenizer() || !adds_nothing || model.byte_fallback {
            return None;
        }
        let least = model.vocab.iter().map(|&(_, score)| score).reduce(f64::min)?;
        let empty = json!({"type": "Unigram", "unk_id": 0, "vocab": [["<unk>", 0.0]]});
        let normalizing = json!({"version": "1.0", "added_tokens": [], "normalizer": normalizer, "model": empty});
        Some(Self {
            normalizing: tokenizers::from_str(&normalizing.to_string()).ok()?,
            unknown: (model.unk_id, least - UNKNOWN_PENALTY),
            max_piece_chars: model.vocab.iter().map(|(piece, _)| piece.chars().count()).max()?,
            pieces: (0..).zip(model.vocab).map(|(token, (piece, score))| (piece, (token, score))).collect(),
        })
    }

    pub fn token(&self, piece: &str) -> Option<Token> {
        self.pieces.get(piece).map(|&(token, _)| token)
    }

    pub fn pieces(&self) -> impl Iterator<Item = (&str, Token)> {
        self.pieces.iter().map(|(piece, &(token, _))| (piece.as_str(), token))
    }

    pub fn tokens(&self, text: &str) -> Result<Vec<Token>> {
        let text = tokenizers::pipeline::normalize_all(self.normalizing.get_normalizers(), text);
        let text = text.map_err(|cause| anyhow!(cause))?;
        let words = text.split_whitespace().flat_map(|word| word.strip_prefix(SPACE).unwrap_or(word).split(SPACE));
        Ok(words.flat_map(|word| self.split(&format!("{SPACE}{word}"))).collect())
    }

    /// Viterbi's algorithm.
    fn split(&self, word: &str) -> Vec<Token> {
        // For each place in the word, the likeliest way there: its score, and its last piece with where that starts.
        let mut best = vec![(f64::NEG_INFINITY, self.unknown.0, 0); word.len() + 1];
        best[0].0 = 0.0;
        for (start, _) in word.char_indices() {
            for (offset, last) in word[start..].char_indices().take(self.max_piece_chars) {
                let end = start + offset + last.len_utf8();
                let piece = self.pieces.get(&word[start..end]).or((offset == 0).then_some(&self.unknown));
                if let Some(&(token, score)) = piece.filter(|(_, score)| best[start].0 + score > best[end].0) {
                    best[end] = (best[start].0 + score, token, start);
                }
            }
        }
        let ends = std::iter::successors(Some(word.len()), |&end| Some(best[end].2).filter(|&start| start > 0));
        let mut tokens = Vec::from_iter(ends.map(|end| best[end].1));
        tokens.reverse();
        tokens.dedup_by(|token, before| [*token, *before] == [self.unknown.0; 2]);
        tokens
    }
}

fn usual_pre_tokenizer() -> Value {
    let metaspace = json!({"type": "Metaspace", "replacement": SPACE, "add_prefix_space": true});
    json!({"type": "Sequence", "pretokenizers": [{"type": "WhitespaceSplit"}, metaspace]})
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn tokens_equal_those_of_the_tokenizers_crate(text in "[abcA茶水▁ \n\u{a0}]{0,20}") {
            let pieces = ["<unk>", "▁", "a", "b", "▁a", "ab", "bab", "▁ba", "茶", "茶水", "bc"];
            let vocab = Vec::from_iter((0..).zip(pieces).map(|(rank, piece)| (piece, -3.0 - f64::from(rank % 4))));
            let file = json!({
                "version": "1.0", "added_tokens": [], "normalizer": {"type": "Lowercase"},
                "pre_tokenizer": usual_pre_tokenizer(), "model": {"type": "Unigram", "unk_id": 0, "vocab": vocab},
            });
            let (file, mut expected) = (file.to_string(), Vec::new());
            let options = tokenizers::EncodeOptions::no_specials();
            tokenizers::from_str(&file).unwrap().encode_into(&text, &options, &mut expected).unwrap();
            let expected = Vec::from_iter(expected.into_iter().map(tokenizers::Token::id));
            assert_eq!(Unigram::new(file.as_bytes()).unwrap().tokens(&text).unwrap(), expected);
        }
    }
}
