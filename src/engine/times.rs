//! When an event counts as having happened. Producers' clocks are wrong often enough that arrival has the last word.

use std::time::Duration;

use crate::contract::Time;

/// How far ahead of its arrival an event may be dated. Within this, a fast clock still orders its own events.
pub(super) const MAX_CLOCK_SKEW: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub(super) struct Times {
    pub occurred: Time,
    /// When it reached Kafka.
    pub arrived: Time,
    /// What the event itself says.
    pub stated: Option<Time>,
    pub dating: Dating,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dating {
    Stated,
    Absent,
    /// Stated, and too far ahead to be true.
    Impossible,
}

impl Times {
    /// A record's timestamp is usually the producer's too, so it is no more trusted.
    pub fn new(stated: Option<Time>, published: Time, now: Time) -> Self {
        let arrived = if published > now + MAX_CLOCK_SKEW { now } else { published };
        let (occurred, dating) = match stated {
            Some(stated) if stated <= arrived.min(now) + MAX_CLOCK_SKEW => (stated, Dating::Stated),
            Some(_) => (arrived, Dating::Impossible),
            None => (arrived, Dating::Absent),
        };
        Self { occurred, arrived, stated, dating }
    }
}
