//! A thread as it is stored: small parts that every event needs, and large ones that are read on demand.

use anyhow::{Context, Result, bail};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::state::{Answer, AnswerText, Question, Summary};
use super::version_1;
use crate::contract::{Embedding, Id};
use crate::stored::RecordFormat;

const FORMAT: RecordFormat = RecordFormat { name: "changelog record", version: 2 };

/// Where the engine keeps parts.
pub trait Parts {
    /// Only asked for a part that was written.
    fn read(&mut self, key: &Key) -> Result<Vec<u8>>;
    /// A value of `None` deletes the part.
    fn write(&mut self, key: Key, value: Option<Vec<u8>>) -> Result<()>;
}

impl dyn Parts + '_ {
    pub(super) fn load<T: Stored>(&mut self, thread: &Id, part: Part) -> Result<T> {
        decode(&self.read(&Key::new(thread, part))?)
    }

    pub(super) fn save(&mut self, thread: &Id, part: Part, value: &impl Serialize) -> Result<()> {
        self.write(Key::new(thread, part), Some(FORMAT.encode(value)?))
    }

    pub(super) fn remove(&mut self, thread: &Id, part: Part) -> Result<()> {
        self.write(Key::new(thread, part), None)
    }
}

/// The value of a part.
pub(super) trait Stored: DeserializeOwned {
    type Version1: DeserializeOwned + Into<Self>;
}

impl Stored for Summary {
    type Version1 = version_1::Summary;
}

impl Stored for Question {
    type Version1 = version_1::Question;
}

impl Stored for Answer {
    type Version1 = version_1::Answer;
}

impl Stored for AnswerText {
    type Version1 = version_1::AnswerText;
}

/// Version 1 wrote none.
impl Stored for Embedding {
    type Version1 = Self;
}

pub(super) fn decode<T: Stored>(bytes: &[u8]) -> Result<T> {
    FORMAT.decode_migrating::<T, T::Version1>(bytes)
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Summary,
    Answer(Id),
    Question,
    AnswerText(Id),
    /// The assessment's. It follows from the question's text, and so is stored and erased as text is.
    Embedding,
}

impl Part {
    /// A letter, which is a capital for the large parts, and any answer id.
    pub fn name(&self) -> (u8, &[u8]) {
        match self {
            Self::Summary => (b's', b""),
            Self::Answer(id) => (b'a', id.as_str().as_bytes()),
            Self::Question => (b'Q', b""),
            Self::AnswerText(id) => (b'A', id.as_str().as_bytes()),
            Self::Embedding => (b'E', b""),
        }
    }

    pub fn named(letter: u8, answer: &[u8]) -> Result<Self> {
        Ok(match (letter, answer) {
            (b's', []) => Self::Summary,
            (b'a', _) => Self::Answer(id(answer)?),
            (b'Q', []) => Self::Question,
            (b'E', []) => Self::Embedding,
            (b'A', _) => Self::AnswerText(id(answer)?),
            _ => bail!("a changelog key names an unknown part: upgrade askroute"),
        })
    }

    pub fn is_large(&self) -> bool {
        self.name().0.is_ascii_uppercase()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Key {
    pub thread: Id,
    pub part: Part,
}

impl Key {
    fn new(thread: &Id, part: Part) -> Self {
        Self { thread: thread.clone(), part }
    }

    /// The thread id's length in two bytes, the id, and the part's name.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (thread, (letter, answer)) = (self.thread.as_str().as_bytes(), self.part.name());
        [&(thread.len() as u16).to_be_bytes(), thread, &[letter], answer].concat()
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let (length, rest) = bytes.split_first_chunk().context("a changelog key is too short")?;
        let Some((thread, [letter, answer @ ..])) = rest.split_at_checked(u16::from_be_bytes(*length).into()) else {
            bail!("a changelog key is too short");
        };
        Ok(Self { thread: id(thread)?, part: Part::named(*letter, answer)? })
    }
}

fn id(bytes: &[u8]) -> Result<Id> {
    Ok(Id::stored(str::from_utf8(bytes)?)?)
}
