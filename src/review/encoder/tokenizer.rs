//! The base's own tokeniser, and the few tokens that mean something to an excerpt.

use anyhow::{Context, Result, anyhow};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use serde_json::{Map, json};
use tokenizers::EncodeOptions;

pub type Token = u32;

/// How a question ends. Japanese and Chinese often have a particle or a polite request in place of a mark.
pub const QUESTION_ENDINGS: [&str; 12] =
    ["?", "？", "؟", "ですか", "ますか", "ませんか", "でしょうか", "ください", "下さい", "吗", "嗎", "呢"];

/// Which of a base's files holds its vocabulary.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Vocabulary {
    /// The pieces of BERT's uncased WordPiece, one a line.
    WordPiece,
    /// A whole tokeniser of any kind.
    Tokenizer,
}

impl Vocabulary {
    pub fn file(self) -> &'static str {
        match self {
            Self::WordPiece => "vocab.txt",
            Self::Tokenizer => "tokenizer.json",
        }
    }
}

pub struct Tokenizer {
    inner: tokenizers::Tokenizer,
    question_ends: HashSet<Token>,
    pub unknown: Token,
    pub start: Token,
    pub separator: Token,
}

impl Tokenizer {
    pub fn new(vocabulary: Vocabulary, bytes: &[u8]) -> Result<Self> {
        let inner = match vocabulary {
            Vocabulary::WordPiece => tokenizers::from_str(&uncased_bert(str::from_utf8(bytes)?)),
            Vocabulary::Tokenizer => tokenizers::from_bytes(bytes),
        };
        let inner = inner.map_err(|cause| anyhow!(cause))?;
        let find = |names: [&str; 2]| {
            let token = names.iter().find_map(|name| inner.token_to_id(name));
            token.with_context(|| format!("the vocabulary lacks {}", names.join(" or ")))
        };
        let ends_question = |piece: &str| QUESTION_ENDINGS.iter().any(|ending| piece.ends_with(ending));
        Ok(Self {
            question_ends: inner.get_vocab(false).filter(|(piece, _)| ends_question(piece)).map(|(_, id)| id).collect(),
            unknown: find(["[UNK]", "<unk>"])?,
            start: find(["[CLS]", "<s>"])?,
            separator: find(["[SEP]", "</s>"])?,
            inner,
        })
    }

    /// Text stays text: a user who writes `[SEP]` gets three ordinary tokens.
    pub fn tokens(&self, text: &str) -> Result<Vec<Token>> {
        let options = EncodeOptions::no_specials().with_encode_special_tokens(true);
        let mut tokens = Vec::new();
        self.inner
            .encode_into(text, &options.without_padding().without_truncation(), &mut tokens)
            .map_err(|cause| anyhow!(cause))?;
        Ok(tokens.into_iter().map(tokenizers::Token::id).collect())
    }

    pub fn ends_question(&self, token: Token) -> bool {
        self.question_ends.contains(&token)
    }
}

/// The `tokenizer.json` that a `vocab.txt` stands for.
fn uncased_bert(pieces: &str) -> String {
    let vocab: Map<_, _> = pieces.lines().enumerate().map(|(id, piece)| (piece.into(), id.into())).collect();
    let tokenizer = json!({
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": true, "handle_chinese_chars": true, "strip_accents": true, "lowercase": true,
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": {
            "type": "WordPiece",
            "vocab": vocab, "unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100,
        },
    });
    tokenizer.to_string()
}
