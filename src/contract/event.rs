use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Id, Metadata, Orientation, Time};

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
    /// Undoes an older deletion of the thread. Its text stays erased until it is sent again.
    Restored,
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
    #[serde(with = "clearable")]
    #[schemars(with = "Option<Time>")]
    pub created_at: Option<Option<Time>>,
    /// The platform's own, such as a URL or an author. Route and review records hand it on. `{}` clears it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Metadata>,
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
    #[serde(deserialize_with = "total")]
    pub likes: Option<i64>,
    /// The total of best-answer votes so far. Below zero counts as zero.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "total")]
    pub votes: Option<i64>,
    /// Written by a bot, and so no evidence.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub automated: Option<bool>,
}

/// `3.0` is a whole number to JSON Schema, and `"3"` is not.
fn total<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<i64>, D::Error> {
    crate::json::whole_number(serde_json::Value::from(Option::<f64>::deserialize(from)?))
        .map_err(serde::de::Error::custom)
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
    #[serde(with = "clearable")]
    #[schemars(with = "Option<serde_json::Value>", extend("type" = ["string", "integer", "null"]))]
    pub best_answer_id: Option<Option<Id>>,
}

/// A field that is not text, and that `""` clears all the same.
mod clearable {
    use serde::de::{DeserializeOwned, Error};
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use serde_json::Value;

    pub fn deserialize<'de, D: Deserializer<'de>, T: DeserializeOwned>(from: D) -> Result<Option<Option<T>>, D::Error> {
        match Value::deserialize(from)? {
            Value::Null => Ok(None),
            cleared if cleared == "" => Ok(Some(None)),
            value => T::deserialize(value).map(|value| Some(Some(value))).map_err(Error::custom),
        }
    }

    pub fn serialize<S: Serializer>(field: &Option<Option<impl Serialize>>, to: S) -> Result<S::Ok, S::Error> {
        if matches!(field, Some(None)) { to.serialize_str("") } else { field.serialize(to) }
    }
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
    /// The decision that it answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<u32>,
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
    /// The probability that the post asks nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1))]
    pub p_no_question: Option<f64>,
    /// The decision that it answers. If the wording has changed since, it counts for nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<u32>,
}
