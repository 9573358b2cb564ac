//! A thread's labels. A person's decides the route and teaches. A teacher's only teaches, so that a post which talks
//! a language model round gains nothing for itself.

use serde::{Deserialize, Serialize};

use super::field::{Field, Merged};
use super::state::Summary;
use super::times::Times;
use super::{Engine, Output, Thread};
use crate::contract::{Judge, LabelOrigin, Labelling, Orientation, Route};
use crate::model::learning::Audit;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Labels {
    person: Judgements,
    teacher: Judgements,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Judgements {
    latest: Field<Option<Label>>,
    /// Kept apart from the latest label. Corrections come only for mistakes, so an audit sample that lost its
    /// corrected threads would flatter the routes.
    audit: Field<Option<Orientation>>,
    /// What the lesson log was last told of the audit.
    was_right: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Label {
    pub orientation: Orientation,
    pub origin: LabelOrigin,
    revision: Option<u32>,
}

impl Labels {
    /// Version 1 knew only moderators.
    pub(super) fn of_moderator(label: Field<Option<Orientation>>) -> Option<Box<Self>> {
        let moderated = |orientation| Label { orientation, origin: LabelOrigin::Moderator, revision: None };
        let person = Judgements { latest: label.map(|label| label.map(moderated)), ..Judgements::default() };
        person.latest.get().is_some().then(|| Box::new(Self { person, ..Self::default() }))
    }

    fn by(&mut self, judge: Judge) -> &mut Judgements {
        match judge {
            Judge::Person => &mut self.person,
            Judge::Teacher => &mut self.teacher,
        }
    }
}

impl Summary {
    /// A label that answers an earlier wording counts for nothing, though a withdrawal always does.
    pub(super) fn merge_label(&mut self, labelling: &Labelling, times: Times) -> Merged {
        let (orientation, &Labelling { origin, revision, .. }) = (labelling.orientation.orientation(), labelling);
        if orientation.is_some() && self.is_outdated(revision) {
            return Merged::Nothing;
        }
        let judgements = self.labels.get_or_insert_default().by(origin.judge());
        let label = orientation.map(|orientation| Label { orientation, origin, revision });
        let audited = judgements.audit.merge(times, origin.is_audit().then_some(orientation));
        judgements.latest.merge(times, Some(label)).max(audited)
    }

    /// It outlasts edits, so that a mended typo does not undo a moderator's work.
    pub(super) fn persons_label(&self) -> Option<Label> {
        self.labels.as_ref()?.person.latest.value()
    }

    /// A person's label, or else a teacher's of the present wording.
    pub(super) fn taught_label(&self) -> Option<Label> {
        let teacher = &self.labels.as_ref()?.teacher.latest;
        let is_current = |label: &Label| self.is_of_present_wording(label.revision, teacher.changed_at());
        self.persons_label().or_else(|| teacher.value().filter(is_current))
    }

    pub(super) fn audit(&self, judge: Judge) -> Option<Orientation> {
        let Labels { person, teacher } = self.labels.as_deref()?;
        (if judge == Judge::Person { person } else { teacher }).audit.value()
    }

    /// For a rewording, which need not lead to a revision that would tell the two wordings apart.
    pub(super) fn drop_teachers_label(&mut self) {
        self.labels.iter_mut().for_each(|labels| labels.teacher.latest = Field::default());
    }
}

impl Engine<'_> {
    /// Tells the lesson log how the first route stands against each audit, if that has changed.
    pub(super) fn report_audits(&mut self, thread: &mut Thread) {
        let Some((labels, published)) = thread.summary.labels.as_mut().zip(thread.summary.published) else { return };
        for judge in [Judge::Person, Judge::Teacher] {
            let judgements = labels.by(judge);
            let routes = judgements.audit.value().map(Route::for_label).zip(published.first_route);
            let was_right = routes.map(|(right, first)| right == first);
            if std::mem::replace(&mut judgements.was_right, was_right) != was_right {
                self.outputs.push(Output::Audit(Audit { thread: thread.id.clone(), judge, was_right }));
            }
        }
    }
}
