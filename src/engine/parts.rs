//! A thread as it is stored: small parts that every event needs, and large ones that are read on demand.

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::field::Field;
use crate::contract::{BodyFormat, Id, Orientation, Route, Stage, Time};
use crate::model::TextScore;
use crate::stored::RecordFormat;
use crate::text::{Features, Plain};

const FORMAT: RecordFormat = RecordFormat { name: "changelog record", version: 1 };

/// Where the engine keeps parts.
pub trait Parts {
    /// Only asked for a part that was written.
    fn read(&mut self, key: &Key) -> Result<Vec<u8>>;
    /// Nothing removes the part.
    fn write(&mut self, key: Key, value: Option<Vec<u8>>) -> Result<()>;
}

impl dyn Parts + '_ {
    pub(super) fn load<T: DeserializeOwned>(&mut self, thread: &Id, part: Part) -> Result<T> {
        decode(&self.read(&Key::new(thread, part))?)
    }

    pub(super) fn save(&mut self, thread: &Id, part: Part, value: &impl Serialize) -> Result<()> {
        self.write(Key::new(thread, part), Some(FORMAT.encode(value)?))
    }

    pub(super) fn remove(&mut self, thread: &Id, part: Part) -> Result<()> {
        self.write(Key::new(thread, part), None)
    }
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    FORMAT.decode(bytes)
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Summary,
    Answer(Id),
    Question,
    AnswerText(Id),
}

impl Part {
    /// A letter, which is a capital for the large parts, and any answer id.
    pub fn name(&self) -> (u8, &[u8]) {
        match self {
            Self::Summary => (b's', b""),
            Self::Answer(id) => (b'a', id.as_str().as_bytes()),
            Self::Question => (b'Q', b""),
            Self::AnswerText(id) => (b'A', id.as_str().as_bytes()),
        }
    }

    pub fn named(letter: u8, answer: &[u8]) -> Result<Self> {
        Ok(match (letter, answer) {
            (b's', []) => Self::Summary,
            (b'a', _) => Self::Answer(id(answer)?),
            (b'Q', []) => Self::Question,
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
    Ok(Id::new(str::from_utf8(bytes)?)?)
}

/// Which timer a thread is waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Open,
    Settled,
    Stub,
}

impl Phase {
    pub const ALL: [Self; 3] = [Self::Open, Self::Settled, Self::Stub];

    /// The phase in a stored summary, and a time at or before the thread's last event.
    pub fn of_summary(bytes: &[u8]) -> Result<(Self, Time)> {
        decode::<Summary>(bytes).map(|summary| (summary.phase(), summary.seen_at))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// The arrival of the last event. An answer may hold a later one, so that a like rewrites only that answer.
    pub seen_at: Time,
    pub life: Life,
    pub resolved: Field<bool>,
    pub accepted: Field<Option<Id>>,
    pub label: Field<Option<Orientation>>,
    pub assessment: Field<f32>,
    /// Present once there is a question part.
    pub asked: Option<Asked>,
    /// The era of the model that gave the kept scores.
    pub era: u64,
    pub published: Option<Published>,
    /// The route that last got a work record.
    pub paged: Option<Route>,
    /// Present while it has a lesson: the answers in that.
    pub taught: Option<Vec<Id>>,
}

impl Summary {
    pub fn phase(&self) -> Phase {
        match self.life {
            Life::Active if !self.resolved.value() => Phase::Open,
            Life::Active | Life::Quiet => Phase::Settled,
            Life::Expired | Life::Deleted => Phase::Stub,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Life {
    #[default]
    Active,
    Quiet,
    Expired,
    Deleted,
}

/// What decisions need from the question, without its text.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Asked {
    pub score: TextScore,
    pub has_text: bool,
    pub poll: bool,
    /// Young enough, when published, for someone to act on.
    pub fresh: bool,
}

/// The last revision.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Published {
    pub revision: u32,
    pub stage: Stage,
    pub route: Route,
    pub p_subjective: f64,
    /// What the model said, label or no label. A stub goes back to it when its label is withdrawn.
    pub model_p: f64,
    /// What the model said in revision 1.
    pub first_p: f32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub title: Field<String>,
    pub body: Field<String>,
    pub body_format: Field<BodyFormat>,
    pub category: Field<String>,
    pub tags: Field<Vec<String>>,
    pub poll: Field<bool>,
    pub created_at: Field<Option<Time>>,
    pub first_event_at: Option<Time>,
}

impl Question {
    pub fn read<'a>(&self, features: &'a mut Features) -> &'a Features {
        let format = self.body_format.value();
        features.read_question(&Plain::title(self.title.text(), format), &Plain::new(self.body.text(), format).text)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub seen_at: Time,
    pub posted_at: Option<Time>,
    pub deleted_at: Option<Time>,
    pub likes: Field<u32>,
    pub votes: Field<u32>,
    pub automated: Field<bool>,
    /// Present once there is a text part.
    pub written: Option<Written>,
}

/// What decisions need from an answer's text.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Written {
    pub score: Option<TextScore>,
    pub sourced: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AnswerText {
    pub body: Field<String>,
    pub body_format: Field<BodyFormat>,
    pub sources: Field<Vec<String>>,
}

impl AnswerText {
    pub fn plain_body(&self) -> Plain<'_> {
        Plain::new(self.body.text(), self.body_format.value())
    }
}
