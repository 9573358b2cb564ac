use serde::{Deserialize, Serialize};

use super::times::{Dating, Times};
use crate::contract::Time;

/// A value with the time of its last change. Merges of dated events commute, and repeating one changes nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field<T>(Option<(Time, T)>);

/// How much a merge changed. The larger of two describes both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Merged {
    #[default]
    Nothing,
    /// Must be stored, but means nothing new.
    TimeOnly,
    Value,
}

impl<T> Default for Field<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: PartialOrd> Field<T> {
    pub fn get(&self) -> Option<&T> {
        self.0.as_ref().map(|(_, value)| value)
    }

    /// The newest wins, and then the larger. Of events that only their arrival dates, the later to arrive wins a tie.
    pub(super) fn merge(&mut self, times: Times, value: Option<T>) -> Merged {
        let offered = value.map(|value| (times.occurred, value));
        let follows = times.dating != Dating::Stated && offered.is_some() && self.changed_at() == Some(times.occurred);
        if offered == self.0 || (offered < self.0 && !follows) {
            return Merged::Nothing;
        }
        let old = std::mem::replace(&mut self.0, offered);
        if old.as_ref().map(|(_, value)| value) == self.get() { Merged::TimeOnly } else { Merged::Value }
    }

    pub fn changed_at(&self) -> Option<Time> {
        self.0.as_ref().map(|&(at, _)| at)
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Field<U> {
        Field(self.0.map(|(at, value)| (at, change(value))))
    }

    pub fn retimed(self, change: impl FnOnce(Time) -> Time) -> Self {
        Self(self.0.map(|(at, value)| (change(at), value)))
    }

    pub fn value(&self) -> T
    where
        T: Clone + Default,
    {
        self.get().cloned().unwrap_or_default()
    }
}

impl Field<String> {
    pub fn text(&self) -> &str {
        self.get().map_or("", String::as_str)
    }
}

impl Field<Vec<String>> {
    pub fn items(&self) -> &[String] {
        self.get().map_or(&[], Vec::as_slice)
    }
}

/// Keeps the earliest time.
pub fn earliest(known: &mut Option<Time>, at: Time) -> Merged {
    if known.is_some_and(|known| known <= at) {
        return Merged::Nothing;
    }
    *known = Some(at);
    Merged::Value
}
