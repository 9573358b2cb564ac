use std::cmp::Reverse;
use std::collections::BTreeSet;

use foldhash::HashMap;

use super::{Share, Tally};
use crate::contract::{Id, Time};

/// What the signals need to know about one answer.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ballot {
    pub likes: Option<u32>,
    pub votes: Option<u32>,
    pub posted_at: Time,
    pub sourced: bool,
}

impl Ballot {
    /// A reported total of likes or votes, in which below zero counts as zero.
    pub fn total(reported: i64) -> u32 {
        reported.clamp(0, u32::MAX.into()) as u32
    }

    fn rank(&self, id: &Id) -> (Reverse<u32>, Time, Id) {
        (Reverse(self.likes.unwrap_or(0)), self.posted_at, id.clone())
    }
}

/// A thread's answers, most liked and then earliest first. A change takes logarithmic time.
#[derive(Debug, Default)]
pub struct Ranking {
    ballots: HashMap<Id, Ballot>,
    ranking: BTreeSet<(Reverse<u32>, Time, Id)>,
    likes: Sum,
    votes: Sum,
}

#[derive(Debug, Default)]
struct Sum {
    total: i64,
    reports: i64,
}

impl Sum {
    fn add(&mut self, sign: i64, reported: Option<u32>) {
        if let Some(count) = reported {
            self.total += sign * i64::from(count);
            self.reports += sign;
        }
    }

    fn share(&self, best: Option<u32>) -> Option<Share> {
        (self.reports > 0).then(|| Share { best: best.unwrap_or(0), total: self.total as u64 })
    }
}

impl Ranking {
    /// Adds, replaces or removes an answer.
    pub fn set(&mut self, id: &Id, ballot: Option<Ballot>) {
        if let Some(old) = self.ballots.remove(id) {
            self.ranking.remove(&old.rank(id));
            self.likes.add(-1, old.likes);
            self.votes.add(-1, old.votes);
        }
        if let Some(new) = ballot {
            self.ballots.insert(id.clone(), new);
            self.ranking.insert(new.rank(id));
            self.likes.add(1, new.likes);
            self.votes.add(1, new.votes);
        }
    }

    /// The answers from the earliest on, an order that likes do not change.
    pub fn earliest(&self, count: usize) -> Vec<Id> {
        let mut answers: Vec<_> = self.ballots.iter().map(|(id, ballot)| (ballot.posted_at, id)).collect();
        if answers.len() > count {
            answers.select_nth_unstable(count);
            answers.truncate(count);
        }
        answers.sort_unstable();
        answers.into_iter().map(|(_, id)| id.clone()).collect()
    }

    pub fn tally(&self, accepted: Option<&Id>, poll: bool) -> Tally {
        let ranked = || self.ranking.iter().map(|(_, _, id)| id);
        let Some((best_id, best)) = accepted.into_iter().chain(ranked()).find_map(|id| self.ballots.get_key_value(id))
        else {
            return Tally { poll, ..Tally::default() };
        };
        Tally {
            answers: self.ballots.len() as u32,
            likes: self.likes.share(best.likes),
            votes: self.votes.share(best.votes),
            rival_likes: self.ranking.iter().find(|(_, _, id)| id != best_id).map(|(likes, ..)| likes.0),
            sourced: best.sourced,
            poll,
        }
    }
}
