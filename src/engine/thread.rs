//! A thread in memory: its small parts, and running totals over its answers.

use anyhow::{Result, bail};
use foldhash::HashMap;

use super::parts::{self, Part, Parts};
use super::state::{Answer, Phase, Summary, Written};
use super::teach::LessonCache;
use crate::contract::{Id, Orientation, Time};
use crate::engine::routing::Grounds;
use crate::model::AnswerScores;
use crate::model::signals::{Ballot, Ranking};

#[derive(Debug)]
pub struct Thread {
    pub id: Id,
    pub(super) summary: Summary,
    pub(super) answers: HashMap<Id, Answer>,
    pub(super) ranking: Ranking,
    scores: AnswerScores,
    /// How many of the answers in `ranking` are chatter.
    chatter: u32,
    /// The latest arrival over all parts.
    pub(super) seen_at: Time,
    /// The summary as it was last stored.
    pub(super) stored: Option<Summary>,
    pub(super) changed_answers: Vec<Id>,
    pub(super) lesson_cache: LessonCache,
}

impl Thread {
    /// A thread that nothing is known about.
    pub fn new(id: Id) -> Self {
        Self {
            id,
            summary: Summary::default(),
            answers: HashMap::default(),
            ranking: Ranking::default(),
            scores: AnswerScores::default(),
            chatter: 0,
            seen_at: Time::default(),
            stored: None,
            changed_answers: Vec::new(),
            lesson_cache: LessonCache::default(),
        }
    }

    /// Adds one of its small parts from storage.
    pub fn load(&mut self, part: Part, value: &[u8]) -> Result<()> {
        match part {
            Part::Summary => {
                self.summary = parts::decode(value)?;
                self.seen_at = self.seen_at.max(self.summary.seen_at);
                self.stored = Some(self.summary.clone());
            }
            Part::Answer(id) => {
                let answer: Answer = parts::decode(value)?;
                self.seen_at = self.seen_at.max(answer.seen_at);
                self.put_answer(id, answer);
            }
            _ => bail!("a large part is stored among the small ones"),
        }
        Ok(())
    }

    /// Writes the small parts that changed since the last call.
    pub fn save(&mut self, parts: &mut dyn Parts) -> Result<()> {
        self.changed_answers.sort_unstable();
        self.changed_answers.dedup();
        let mut arrival_is_stored = false;
        for id in std::mem::take(&mut self.changed_answers) {
            if let Some(answer) = self.answers.get_mut(&id) {
                answer.seen_at = self.seen_at;
                parts.save(&self.id, Part::Answer(id), answer)?;
                arrival_is_stored = true;
            }
        }
        let is_blank = self.stored.is_none() && self.seen_at == Time::default();
        if !arrival_is_stored || self.stored.as_ref() != Some(&self.summary) {
            self.summary.seen_at = self.seen_at;
        }
        if !is_blank && self.stored.as_ref() != Some(&self.summary) {
            parts.save(&self.id, Part::Summary, &self.summary)?;
            self.stored = Some(self.summary.clone());
        }
        Ok(())
    }

    /// The timer that it waits for and the time that this counts from, if anything of it is stored.
    pub fn timer(&self) -> Option<(Phase, Time)> {
        self.stored.as_ref().map(|summary| summary.timer(self.seen_at))
    }

    /// Roughly what it takes in memory.
    pub fn size_bytes(&self) -> usize {
        const THREAD: usize = 2 * size_of::<Thread>();
        const ANSWER: usize = 3 * size_of::<(Id, Answer)>();
        THREAD + ANSWER * self.answers.len() + self.lesson_cache.size_bytes()
    }

    /// A person's, which decides the route.
    pub(super) fn label(&self) -> Option<Orientation> {
        self.summary.persons_label().map(|label| label.orientation)
    }

    pub(super) fn grounds(&self) -> Option<Grounds> {
        let reading = self.summary.asked?.reading;
        Some(Grounds {
            reading,
            answers: self.scores.mean(),
            tally: self.ranking.tally(self.summary.accepted.get().and_then(Option::as_ref), reading.poll),
            chatter: self.chatter,
            opinion: self.summary.opinion(),
        })
    }

    pub(super) fn change_answer(&mut self, id: Id, answer: Answer) {
        self.changed_answers.push(id.clone());
        self.put_answer(id, answer);
    }

    pub(super) fn take_answers(&mut self) -> Vec<(Id, Answer)> {
        (self.ranking, self.scores, self.chatter) = Default::default();
        let mut answers: Vec<_> = std::mem::take(&mut self.answers).into_iter().collect();
        answers.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        answers
    }

    fn put_answer(&mut self, id: Id, answer: Answer) {
        let counted = |answer: &Answer| answer.ballot().and(answer.written);
        self.ranking.set(&id, answer.ballot());
        match counted(&answer) {
            Some(Written { is_chatter: true, .. }) => self.chatter += 1,
            Some(Written { score: Some(score), .. }) => self.scores.add(score),
            _ => {}
        }
        match self.answers.insert(id, answer).as_ref().and_then(counted) {
            Some(Written { is_chatter: true, .. }) => self.chatter -= 1,
            Some(Written { score: Some(score), .. }) => self.scores.remove(score),
            _ => {}
        }
    }
}

impl Answer {
    /// Nothing if it is no evidence. Only new text brings a deleted answer back: a late like does not.
    fn ballot(&self) -> Option<Ballot> {
        let is_deleted = self.deletion.is_some() && self.written.is_none_or(|written| written.score.is_none());
        (!is_deleted && !self.automated.value()).then(|| Ballot {
            likes: self.likes.get().copied(),
            votes: self.votes.get().copied(),
            posted_at: self.posted_at.unwrap_or_default(),
            sourced: self.written.is_some_and(|written| written.sourced),
        })
    }
}
