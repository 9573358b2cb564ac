use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Id, Orientation, Time};

/// One change to a thread. Events are upserts: an absent or null field is unchanged, and `""` or `[]` clears it.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Event {
    #[serde(flatten)]
    pub change: Change,
    pub question_id: Id,
    /// When the change happened. Per field, the newest wins. Without it, the record's timestamp counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub occurred_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema, strum::IntoStaticStr, strum::VariantNames)]
#[serde(tag = "type", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Change {
    /// A new or edited question.
    Question(QuestionChange),
    /// A new or updated answer: a top-level reply, not a comment on one.
    Answer(AnswerChange),
    /// The thread is settled.
    Resolved(Resolution),
    /// Undoes `resolved`.
    Reopened,
    /// Removes one answer, or the whole thread.
    Deleted(Deletion),
    /// A person's judgement. It decides the route and teaches with full weight.
    Label(Labelling),
    /// Another model's opinion, as one more piece of evidence.
    Assessment(Assessment),
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(ascii_case_insensitive)]
pub enum BodyFormat {
    #[default]
    #[serde(alias = "")]
    Plain,
    Html,
    Markdown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct QuestionChange {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_format: Option<BodyFormat>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tags: Option<Vec<String>>,
    /// Whether the platform marks it as a poll or survey.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub poll: Option<bool>,
    /// When it was first asked. An old question is scored, but nobody is paged for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AnswerChange {
    pub answer_id: Id,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body_format: Option<BodyFormat>,
    /// URLs that the answer cites.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sources: Option<Vec<String>>,
    /// The total so far. Below zero counts as zero.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub likes: Option<i64>,
    /// The total of best-answer votes so far. Below zero counts as zero.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub votes: Option<i64>,
    /// Written by a bot, and so no evidence.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub automated: Option<bool>,
}

impl AnswerChange {
    /// Names the answer and changes nothing.
    pub fn new(answer_id: Id) -> Self {
        Self { answer_id, body: None, body_format: None, sources: None, likes: None, votes: None, automated: None }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Resolution {
    /// The accepted answer. `""` withdraws it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(serialize_with = "write_clearable", deserialize_with = "read_clearable")]
    #[schemars(with = "Option<serde_json::Value>", extend("type" = ["string", "integer", "null"]))]
    pub best_answer_id: Option<Option<Id>>,
}

fn read_clearable<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Option<Id>>, D::Error> {
    match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::Null => Ok(None),
        cleared if cleared == "" => Ok(Some(None)),
        id => Id::deserialize(id).map(|id| Some(Some(id))).map_err(serde::de::Error::custom),
    }
}

fn write_clearable<S: serde::Serializer>(id: &Option<Option<Id>>, serializer: S) -> Result<S::Ok, S::Error> {
    id.as_ref().map(|id| id.as_ref().map_or("", Id::as_str)).serialize(serializer)
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Deletion {
    /// The answer to remove. Without it, the thread goes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer_id: Option<Id>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Labelling {
    pub orientation: Judgement,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Judgement {
    Objective,
    Subjective,
    /// Withdraws an earlier label.
    None,
}

impl Judgement {
    pub fn orientation(self) -> Option<Orientation> {
        match self {
            Self::Objective => Some(Orientation::Objective),
            Self::Subjective => Some(Orientation::Subjective),
            Self::None => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Assessment {
    #[schemars(range(min = 0, max = 1))]
    pub p_subjective: f64,
    /// The name of the model that gave it.
    pub source: String,
}
