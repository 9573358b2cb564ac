//! A pretrained model, read from three of the files that the Hugging Face hub holds for it.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::adapters::Adapters;
use super::excerpt::{Excerpt, MAX_TOKENS};
use super::hub::Repository;
use super::linear::Precision;
use super::network::Pooling;
use super::origin::{BUILT_IN, Origin};
use super::slot::Slot;
use super::tokenizer::{Token, Tokenizer, Vocabulary};
use super::weights::{Purpose, Weights};
use crate::model::thread::WholeThread;
use crate::settings::EncoderSettings;
use crate::stored::read_file;

const CONFIG: &str = "config.json";
const WEIGHTS: &str = "model.safetensors";
const HASHING_BUFFER_BYTES: usize = 256 * 1024;

pub struct Base {
    pub(super) origin: Origin,
    pub(super) tokenizer: Tokenizer,
    pub(super) weights: Weights,
}

/// What the bare base read of a question, and what it made of it.
#[derive(Serialize)]
pub struct Embedding {
    pub tokens: Vec<Token>,
    /// The top layer's output for the first token.
    pub state: Vec<f32>,
}

impl Base {
    /// The base that the settings name for English or for other languages, or else the built-in encoder's.
    pub fn load(settings: &EncoderSettings, is_english: bool) -> Result<Self> {
        let slot = Slot::new(settings, is_english);
        Self::find(&slot, &slot.built_in_base)
    }

    /// The slot's base, and whichever of the candidates was trained on it.
    pub(super) fn load_for<'a>(slot: &Slot, candidates: &'a [Adapters]) -> Result<(Self, &'a Adapters)> {
        let default = candidates.first().context("there is no encoder")?;
        let base = Self::find(slot, &default.base)?;
        let adapters = candidates.iter().find(|it| it.base.checksum == base.origin.checksum).unwrap_or(default);
        let base = base.verified(&adapters.base).with_context(|| format!("{} names another model", slot.base_key))?;
        adapters.check(&base)?;
        Ok((base, adapters))
    }

    pub fn tokens(&self, text: &str) -> Result<Vec<Token>> {
        self.tokenizer.tokens(text)
    }

    /// At full precision, to compare with other implementations.
    pub fn embed(&self, threads: &[WholeThread]) -> Result<Vec<Embedding>> {
        let network = self.weights.network(Precision::Float, Pooling::First, Purpose::Inference(&[]))?;
        let embed = |thread| {
            let excerpt = Excerpt::new(thread, &self.tokenizer, MAX_TOKENS)?.context("a question is unreadable")?;
            let tokens = excerpt.tokens(&self.tokenizer);
            Ok(Embedding { state: network.forward(std::slice::from_ref(&tokens), &[])?.0.values, tokens })
        };
        threads.iter().map(embed).collect()
    }

    /// Looks where the slot's setting says, or else where `origin` does.
    fn find(slot: &Slot, origin: &Origin) -> Result<Self> {
        let (name, key) = (if slot.base.is_empty() { &*origin.name } else { slot.base }, slot.base_key);
        ensure!(!name.is_empty(), "the encoder file does not name its base: set {key}");
        if Path::new(name).is_dir() {
            return Self::read(name, Path::new(name), origin.vocabulary);
        }
        ensure!(
            Repository::is_name(name),
            "{key} is {name:?}, which is neither a folder nor a hub name like owner/model"
        );
        let expected = std::iter::once(origin).chain(&BUILT_IN).find(|known| known.name == name);
        let vocabulary = expected.unwrap_or(origin).vocabulary;
        let files = [CONFIG, vocabulary.file(), WEIGHTS];
        let repository = Repository { name, revision: expected.and_then(|origin| origin.revision.as_deref()), files };
        let read = |folder: &Path| expected.into_iter().try_fold(Self::read(name, folder, vocabulary)?, Self::verified);
        repository.open(slot.settings, read).with_context(|| {
            format!("cannot get {name} (offline, set {key} to a folder that holds its {})", files.join(", "))
        })
    }

    fn read(name: &str, folder: &Path, vocabulary: Vocabulary) -> Result<Self> {
        let (config, pieces) = (read_file(&folder.join(CONFIG))?, read_file(&folder.join(vocabulary.file()))?);
        let path = folder.join(WEIGHTS);
        let file = File::open(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let (checksum, tokenizer) = rayon::join(|| checksum(&pieces, &file), || Tokenizer::new(vocabulary, &pieces));
        let parse = || {
            anyhow::Ok(Self {
                origin: Origin::new(name, vocabulary, checksum.context(WEIGHTS)?),
                tokenizer: tokenizer.context(vocabulary.file())?,
                weights: Weights::open(serde_json::from_slice(&config).context(CONFIG)?, file).context(WEIGHTS)?,
            })
        };
        parse().with_context(|| format!("{} does not hold a usable BERT model", folder.display()))
    }

    fn verified(self, expected: &Origin) -> Result<Self> {
        let (expected, found) = (&expected.checksum, &self.origin.checksum);
        ensure!(expected == found, "the encoder was trained on a base model with checksum {expected}, not {found}");
        Ok(self)
    }
}

fn checksum(vocabulary: &[u8], weights: &File) -> io::Result<String> {
    let mut hash = Sha256::new_with_prefix(vocabulary);
    let mut reader = BufReader::with_capacity(HASHING_BUFFER_BYTES, weights);
    while let bytes @ [_, ..] = reader.fill_buf()? {
        hash.update(bytes);
        let length = bytes.len();
        reader.consume(length);
    }
    Ok(hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}
