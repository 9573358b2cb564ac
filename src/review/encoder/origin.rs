//! Which base an encoder belongs to, and those that the built-in encoders use.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::tokenizer::Vocabulary;

pub static BUILT_IN: [Origin; 3] = [ENGLISH, SMALL_ENGLISH, MULTILINGUAL];

pub const ENGLISH: Origin = Origin {
    name: Cow::Borrowed("intfloat/e5-small-v2"),
    revision: Some(Cow::Borrowed("ffb93f3bd4047442299a41ebb6fa998a38507c52")),
    vocabulary: Vocabulary::WordPiece,
    checksum: Cow::Borrowed("4d35ec0a63d0e4a1fa7ef95aeeddb68653d930de6ad83f014cf698a6e14e292a"),
};

const SMALL_ENGLISH: Origin = Origin {
    name: Cow::Borrowed("sentence-transformers/all-MiniLM-L6-v2"),
    revision: Some(Cow::Borrowed("1110a243fdf4706b3f48f1d95db1a4f5529b4d41")),
    vocabulary: Vocabulary::WordPiece,
    checksum: Cow::Borrowed("f360c4c8f5a8d58128dc7b96b07ebaff05ad9b7be4da93fa9290fdf43b935a7f"),
};

pub const MULTILINGUAL: Origin = Origin {
    name: Cow::Borrowed("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"),
    revision: Some(Cow::Borrowed("e8f8c211226b894fcb81acc59f3b34ba3efd5f42")),
    vocabulary: Vocabulary::Tokenizer,
    checksum: Cow::Borrowed("407c848fd5bb7b395601ff230a9215391f1d81eb855fed5469af8c0c35a2e365"),
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// A name on the hub, or a folder.
    pub name: Cow<'static, str>,
    /// A commit on the hub.
    pub revision: Option<Cow<'static, str>>,
    pub vocabulary: Vocabulary,
    /// SHA-256 of the vocabulary followed by the weights.
    pub checksum: Cow<'static, str>,
}

impl Origin {
    /// A copy of a built-in base is known by its checksum, whatever it is called.
    pub fn new(name: &str, vocabulary: Vocabulary, checksum: String) -> Self {
        let built_in = BUILT_IN.iter().find(|origin| origin.checksum == checksum).cloned();
        built_in.unwrap_or(Self { name: name.to_owned().into(), revision: None, vocabulary, checksum: checksum.into() })
    }
}
