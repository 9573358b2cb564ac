//! How a thread stands, read straight from the changelog, for those who choose questions to label.

use anyhow::Result;

use super::parts::decode;
use super::routing::Basis;
use super::state::{Phase, Question, Summary};
use crate::contract::{Judge, Orientation, Route, Time};
use crate::model::thread;

#[derive(Clone, Copy, Debug)]
pub struct ThreadStatus {
    /// When its summary last changed.
    pub seen_at: Time,
    /// What a label of its present wording answers.
    pub revision: u32,
    /// What the model last said. Nothing where a rule or a safe answer decides instead.
    pub p_subjective: Option<f64>,
    /// A person's, or else a teacher's.
    pub label: Option<(Orientation, Judge)>,
    /// Its route record still waits for a second opinion.
    pub is_held: bool,
    pub first_route: Option<Route>,
    /// By [`Judge`].
    audits: [Option<Orientation>; 2],
}

impl ThreadStatus {
    /// Nothing unless the thread has both a decision and its text.
    pub fn of_summary(bytes: &[u8]) -> Result<Option<Self>> {
        let summary: Summary = decode(bytes)?;
        let asked = summary.asked.filter(|asked| asked.has_text);
        Ok(asked.zip(summary.published).map(|(asked, published)| Self {
            seen_at: summary.seen_at,
            // The rewording of an old question need not lead to a revision.
            revision: published.revision.max(asked.first_revision),
            p_subjective: (published.basis == Basis::Model).then_some(published.model_p),
            label: summary.taught_label().map(|label| (label.orientation, label.origin.judge())),
            is_held: summary.phase() == Phase::Held,
            first_route: published.first_route,
            audits: [Judge::Person, Judge::Teacher].map(|judge| summary.audit(judge)),
        }))
    }

    /// Whether its first route is known, and this judge has not audited it yet.
    pub fn can_be_audited_by(&self, judge: Judge) -> bool {
        self.first_route.is_some() && self.audit(judge).is_none()
    }

    pub fn audit(&self, judge: Judge) -> Option<Orientation> {
        self.audits[judge as usize]
    }
}

/// The text in a thread's question part.
pub fn stored_question(bytes: &[u8]) -> Result<thread::Question> {
    let Question { title, body, body_format, .. } = decode(bytes)?;
    Ok(thread::Question {
        title: title.value(),
        body: body.value(),
        body_format: body_format.value(),
        ..Default::default()
    })
}
