use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use super::{Embedding, Id, Metadata, Orientation, Time};

/// Far more than any platform allows. Each edit of a post stores its lists again, so they must stay small.
pub const MAX_TAGS: usize = 100;
pub const MAX_TAG_BYTES: usize = 256;
pub const MAX_SOURCES: usize = 100;
pub const MAX_SOURCE_BYTES: usize = 2048;

/// One change to a thread. Events are upserts: an absent or null field is unchanged, and `""` or `[]` clears it.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Event {
    #[serde(flatten)]
    pub change: Change,
    pub question_id: Id,
    /// The site, forum or tenant that the thread belongs to. Ids need be unique only within it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub community: Option<Id>,
    /// When the change happened. Per field, the newest wins. Without it, the record's timestamp counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub occurred_at: Option<Time>,
}

impl Event {
    /// What its thread is stored under.
    pub fn thread(&self) -> Id {
        Id::of_thread(self.community.as_ref(), &self.question_id)
    }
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
    /// A judgement. A person's decides the route and teaches with full weight. A teacher's only teaches.
    Label(Labelling),
    /// Another model's opinion, as one more piece of evidence.
    Assessment(Assessment),
}

impl Change {
    /// A question with no text, unless it is an edit that leaves the text alone.
    pub fn is_empty_question(&self) -> bool {
        let Self::Question(QuestionChange { title, body, category, tags, poll, metadata, .. }) = self else {
            return false;
        };
        let edits_the_rest = category.is_some() || tags.is_some() || poll.is_some() || metadata.is_some();
        let mut texts = title.iter().chain(body).peekable();
        (texts.peek().is_some() || !edits_the_rest) && texts.all(|text| text.trim().is_empty())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BodyFormat {
    #[default]
    Plain,
    Html,
    Markdown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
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
    #[schemars(length(max = MAX_TAGS), inner(length(max = MAX_TAG_BYTES)))]
    pub tags: Option<Vec<String>>,
    /// Whether the platform marks it as a poll or survey.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub poll: Option<bool>,
    /// When it was first asked. An old question is scored, but nobody is paged for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(serialize_with = "clearable")]
    #[schemars(with = "Option<Time>")]
    pub created_at: Option<Option<Time>>,
    /// The platform's own, such as a URL or an author. Route and review records hand it on. `{}` clears it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Metadata>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct AnswerChange {
    pub answer_id: Id,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body_format: Option<BodyFormat>,
    /// URLs that the answer cites.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_SOURCES), inner(length(max = MAX_SOURCE_BYTES)))]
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Resolution {
    /// The accepted answer. `""` withdraws it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(serialize_with = "clearable")]
    #[schemars(with = "Option<serde_json::Value>", extend("type" = ["string", "integer", "null"]))]
    pub best_answer_id: Option<Option<Id>>,
}

/// A field that is not text, and that `""` clears all the same.
fn clearable<S: Serializer>(field: &Option<Option<impl Serialize>>, to: S) -> Result<S::Ok, S::Error> {
    if matches!(field, Some(None)) { to.serialize_str("") } else { field.serialize(to) }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Deletion {
    /// The answer to remove. Without it, the thread goes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer_id: Option<Id>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Labelling {
    pub orientation: Judgement,
    #[serde(default, skip_serializing_if = "LabelOrigin::is_default")]
    pub origin: LabelOrigin,
    /// The decision that it answers. If the wording has changed by the time that it arrives, it counts for nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<u32>,
}

impl Labelling {
    pub fn new(orientation: Orientation, origin: LabelOrigin, revision: Option<u32>) -> Self {
        let orientation = match orientation {
            Orientation::Objective => Judgement::Objective,
            Orientation::Subjective => Judgement::Subjective,
        };
        Self { orientation, origin, revision }
    }
}

/// Who gave a label, and how its question was chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LabelOrigin {
    /// A person who chose the question, often because its route was wrong.
    #[default]
    Moderator,
    /// A person, on a question that was picked as worth labelling.
    Picked,
    /// A person, on a question that was drawn at random. It counts towards the live accuracy.
    Audit,
    /// A language model, on a question that was picked as worth labelling.
    Teacher,
    /// A language model, on a question that was drawn at random. It counts towards a live accuracy of its own.
    TeacherAudit,
}

/// Who gave a label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Judge {
    Person,
    Teacher,
}

impl LabelOrigin {
    pub fn judge(self) -> Judge {
        if matches!(self, Self::Teacher | Self::TeacherAudit) { Judge::Teacher } else { Judge::Person }
    }

    /// Whether its question was drawn at random.
    pub fn is_audit(self) -> bool {
        matches!(self, Self::Audit | Self::TeacherAudit)
    }

    fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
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

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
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
    /// What askroute's own encoder read the probabilities from, so that the community can learn where it errs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub embedding: Option<Embedding>,
}
