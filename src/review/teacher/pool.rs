//! The latest questions as the changelog has them, and which of them the teacher is asked about next.

use anyhow::Result;
use fastrand::Rng;
use hashlink::LinkedHashMap;

use crate::contract::{CommunityKey, Id, Judge, LabelOrigin};
use crate::engine::{Key, Part, ThreadStatus, stored_question};
use crate::model::text::Features;
use crate::review::{Candidate, Excerpt, Wording, pick};
use crate::settings::Settings;

/// With their excerpts, so many take about 10 MB.
const MAX_QUESTIONS: usize = 5000;

/// A batch writes a thread's summary and its question in either order, and this many may come between the two.
const MAX_EARLY_STATUSES: usize = 20_000;

/// Picks are made this many at a time, so that communities and classes can take turns.
const ROUND: usize = 20;

#[derive(Default)]
pub struct Pool {
    /// Oldest first.
    questions: LinkedHashMap<Id, Pooled>,
    early_statuses: LinkedHashMap<Id, ThreadStatus>,
    /// The rest of this round, best last.
    picked: Vec<Id>,
    features: Features,
    random: Rng,
}

#[derive(Default)]
struct Pooled {
    community: Option<Id>,
    excerpt: Excerpt,
    wording: Wording,
    status: Option<ThreadStatus>,
    /// These outlast edits, so that no post can spend more than two calls.
    was_asked: bool,
    was_audited: bool,
}

/// One call's question.
pub struct Task {
    pub thread: Id,
    pub revision: u32,
    pub origin: LabelOrigin,
    pub excerpt: Excerpt,
}

impl Pooled {
    fn status(&self) -> Option<ThreadStatus> {
        self.status.filter(|status| !status.is_held)
    }

    fn is_known(&self) -> bool {
        self.was_asked || self.status.is_some_and(|status| status.label.is_some())
    }

    /// Nothing unless it may be picked.
    fn p_subjective(&self) -> Option<f64> {
        self.status()?.p_subjective.filter(|_| !self.is_known())
    }

    /// Labelled questions may be drawn too. Picked and corrected ones are wrong more often than the rest.
    fn can_be_audited(&self) -> bool {
        !self.was_audited && self.status().is_some_and(|status| status.can_be_audited_by(Judge::Teacher))
    }
}

impl Pool {
    /// Applies a changelog record. A question leaves when its text is erased.
    pub fn apply(&mut self, Key { thread, part }: Key, value: Option<&[u8]>) -> Result<()> {
        match (part, value) {
            (Part::Question, Some(value)) => {
                let new = || Pooled {
                    community: thread.split().0,
                    status: self.early_statuses.remove(&thread),
                    ..Pooled::default()
                };
                let (pooled, excerpt) =
                    (self.questions.remove(&thread).unwrap_or_else(new), Excerpt::of(&stored_question(value)?));
                let wording = Wording::new(&excerpt, &mut self.features);
                insert_within(&mut self.questions, MAX_QUESTIONS, thread, Pooled { excerpt, wording, ..pooled });
            }
            (Part::Question, None) => drop(self.questions.remove(&thread)),
            (Part::Summary, value) => {
                let status = value.map(ThreadStatus::of_summary).transpose()?.flatten();
                match (self.questions.get_mut(&thread), status) {
                    (Some(pooled), _) => pooled.status = status,
                    (None, Some(status)) => insert_within(&mut self.early_statuses, MAX_EARLY_STATUSES, thread, status),
                    (None, None) => drop(self.early_statuses.remove(&thread)),
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Draws at random for `teacher.audit_share` of the calls. When one kind runs out, the other gets its calls.
    pub fn next(&mut self, settings: &Settings) -> Option<Task> {
        let share = settings.teacher.audit_share;
        let (thread, origin) = match self.random.f64() < share {
            true => self.draw().or_else(|| self.pick(settings).filter(|_| share < 1.0)),
            false => self.pick(settings).or_else(|| self.draw().filter(|_| share > 0.0)),
        }?;
        let pooled = self.questions.get(&thread)?;
        Some(Task { revision: pooled.status?.revision, excerpt: pooled.excerpt.clone(), thread, origin })
    }

    /// Notes that a task is not to be repeated.
    pub fn finish(&mut self, task: &Task) {
        if let Some(pooled) = self.questions.get_mut(&task.thread) {
            pooled.was_asked = true;
            pooled.was_audited |= task.origin.is_audit();
        }
    }

    fn draw(&mut self) -> Option<(Id, LabelOrigin)> {
        let open = Vec::from_iter(self.questions.iter().filter(|(_, pooled)| pooled.can_be_audited()));
        self.random.choice(open).map(|(thread, _)| (thread.clone(), LabelOrigin::TeacherAudit))
    }

    fn pick(&mut self, settings: &Settings) -> Option<(Id, LabelOrigin)> {
        self.picked.retain(|thread| self.questions.get(thread).and_then(Pooled::p_subjective).is_some());
        if self.picked.is_empty() {
            let (threads, candidates): (Vec<&Id>, Vec<Candidate>) = self
                .questions
                .iter()
                .filter_map(|(thread, pooled)| {
                    let community = pooled.community.as_ref();
                    let threshold = settings.routing.threshold_in(CommunityKey::of(community));
                    Some((
                        thread,
                        Candidate {
                            community,
                            p_subjective: pooled.p_subjective()?,
                            threshold,
                            wording: &pooled.wording,
                        },
                    ))
                })
                .unzip();
            let known = self.questions.values().rev().filter(|pooled| pooled.is_known()).map(|pooled| &pooled.wording);
            let picked = pick(&candidates, &Vec::from_iter(known), ROUND);
            self.picked = picked.into_iter().rev().map(|place| threads[place].clone()).collect();
        }
        self.picked.pop().map(|thread| (thread, LabelOrigin::Teacher))
    }
}

fn insert_within<T>(map: &mut LinkedHashMap<Id, T>, most: usize, thread: Id, value: T) {
    map.insert(thread, value);
    if map.len() > most {
        map.pop_front();
    }
}
