//! How a call to the teacher ended.

use std::time::Duration;

use tracing::warn;

use super::METRICS;

const TOO_MANY_REQUESTS: u16 = 429;

#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum TeacherCall {
    Labelled,
    /// It found no question in the post.
    Abstained,
    Nonsense,
    Refused {
        status: u16,
        retry_after: Option<Duration>,
    },
    TimedOut,
    /// With a cause that quotes nothing of the request.
    Unreachable(String),
}

impl TeacherCall {
    /// Whether the endpoint failed, and not the model behind it.
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Refused { .. } | Self::TimedOut | Self::Unreachable(_))
    }

    pub fn is_rate_limit(&self) -> bool {
        matches!(self, Self::Refused { status: TOO_MANY_REQUESTS, .. })
    }

    pub fn retry_after(&self) -> Option<Duration> {
        if let Self::Refused { retry_after, .. } = self { *retry_after } else { None }
    }

    pub fn record(&self) {
        let counter = METRICS.teacher_calls.with_label_values(&[<&str>::from(self)]);
        counter.inc();
        match self {
            Self::Refused { status, retry_after } => warn!(status, ?retry_after, "the teacher refused a call"),
            Self::TimedOut => warn!("the teacher did not reply within teacher.timeout"),
            Self::Unreachable(cause) => warn!(cause, "the teacher cannot be reached at teacher.url"),
            // These slow no calls down, so they are logged ever more seldom.
            Self::Nonsense if counter.get().is_power_of_two() => warn!(
                replies = counter.get(),
                "the teacher's reply was no label: try a larger model, or more tokens in teacher.parameters"
            ),
            Self::Labelled | Self::Abstained | Self::Nonsense => {}
        }
    }
}
