//! Why a record becomes a dead letter.

/// Ten times the largest post in real dumps, and small enough that every record made from an event fits in Kafka.
pub const MAX_EVENT_BYTES: usize = 512 * 1024;

/// Why a record was refused. The detail may quote the record, so logs get only the cause.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}: {detail}")]
pub struct Refusal {
    pub cause: Cause,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    Empty,
    TooLarge,
    TooDeep,
    NotUtf8,
    NotJson,
    NotAvro,
    NotProtobuf,
    UnknownSchema,
    InvalidEvent,
    TooManyAnswers,
}

impl Cause {
    pub fn because(self, detail: impl ToString) -> Refusal {
        let mut detail = detail.to_string();
        detail.truncate(detail.floor_char_boundary(300));
        Refusal { cause: self, detail }
    }
}
