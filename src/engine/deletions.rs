//! A thread's deletions and restorations. A deletion that is no repeat erases, whatever its clock says.

use serde::{Deserialize, Serialize};

use super::times::{Dating, Times};
use crate::contract::Time;

/// A thread is seldom deleted more than once.
const REMEMBERED: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Deletions {
    /// The times that the latest events stated, with whether each was a deletion. A repeat is known by them.
    seen: Vec<(bool, Time)>,
    /// Only a restoration that is dated after this counts.
    through: Option<Time>,
    /// The date of a restoration that has overtaken its deletion.
    early_restoration: Option<Time>,
}

impl Deletions {
    /// Whether the thread is deleted after this deletion. Nothing, if it is a repeat.
    pub(super) fn delete(&mut self, is_deleted: bool, times: Times) -> Option<bool> {
        self.remember(true, times)?;
        self.through = self.through.max(Some(times.occurred));
        let undone = self.early_restoration.take().filter(|&at| times.dating == Dating::Stated && times.occurred < at);
        Some(is_deleted || undone.is_none())
    }

    /// Whether the thread is deleted after this restoration. Nothing, if it is a repeat or older than a deletion.
    pub(super) fn restore(&mut self, is_deleted: bool, times: Times) -> Option<bool> {
        let stated = (times.dating == Dating::Stated).then_some(times.occurred);
        if stated.is_some() && stated <= self.through {
            return None;
        }
        self.remember(false, times)?;
        self.through = self.through.max(stated);
        self.early_restoration = stated.filter(|_| !is_deleted);
        Some(false)
    }

    fn remember(&mut self, is_deletion: bool, times: Times) -> Option<()> {
        let Some(stated) = times.stated else { return Some(()) };
        if self.seen.contains(&(is_deletion, stated)) {
            return None;
        }
        self.seen.drain(..self.seen.len().saturating_sub(REMEMBERED - 1));
        self.seen.push((is_deletion, stated));
        Some(())
    }
}
