//! Turns input records into the records of one transaction.

use std::collections::BTreeMap;

use anyhow::Result;
use parking_lot::RwLock;

use super::inbox::{Arrival, Content, Inbox};
use super::patience::Patience;
use super::shard::{HEARTBEAT, Shard};
use super::threads::{EngineContext, MAX_OUTPUT_BYTES};
use super::{Assignment, Headers, Incoming, LessonRecord, ModelReplica, Origin, Outbox, Outgoing, Topic, header};
use crate::contract::{Event, Id, Refusal, Route, Time};
use crate::engine::{Outcome, Output, Phase};
use crate::settings::Settings;
use crate::telemetry::{EventOutcome, Occurrence, Occurrences};

/// Room for a dead letter's key, headers and framing.
const DEAD_LETTER_OVERHEAD_BYTES: usize = 32 * 1024;
const MAX_DEAD_LETTER_KEY_BYTES: usize = 1024;
/// Nearly every route record fits.
const USUAL_RECORD_BYTES: usize = 4096;

pub struct Batch<'a> {
    pub settings: &'a Settings,
    pub replica: &'a RwLock<ModelReplica>,
    pub assignment: &'a Assignment,
    pub now: Time,
    pub patience: &'a mut Patience,
    /// How many it has taken.
    pub records: usize,
    pub outbox: Outbox,
    pub outbox_bytes: usize,
    /// Counted only if the transaction commits.
    pub occurrences: Occurrences,
}

impl Batch<'_> {
    fn is_full(&self, shards: &BTreeMap<u32, Shard>) -> bool {
        let changed_bytes: usize = shards.values().map(|shard| shard.threads.changed_bytes()).sum();
        self.records >= self.settings.daemon.max_batch || self.outbox_bytes + changed_bytes > MAX_OUTPUT_BYTES
    }

    /// Takes the records that are due, and says whether it has room for more.
    pub fn take_due(&mut self, inbox: &mut Inbox, shards: &mut BTreeMap<u32, Shard>) -> Result<bool> {
        while !self.is_full(shards) {
            let Some(arrival) = inbox.next_due() else { return Ok(true) };
            self.records += 1;
            self.take(arrival, shards)?;
        }
        Ok(false)
    }

    fn take(&mut self, Arrival { record, content, .. }: Arrival, shards: &mut BTreeMap<u32, Shard>) -> Result<()> {
        match content {
            Content::Event(event) => self.apply(event, record, shards),
            Content::Skipped(kind) => self.count(kind, EventOutcome::Skipped),
            Content::Refused(refusal) => self.refuse("invalid", record, &refusal),
            // Each goes on as a record of its own, which is what is forwarded.
            Content::Mapped(events, topic) => {
                let blank = Incoming { key: None, value: None, origin: Origin { topic, ..record.origin }, ..record };
                events.into_iter().try_for_each(|(event, json)| {
                    let record = Incoming { key: key(&event.question_id), value: Some(json), ..blank.clone() };
                    self.apply(event, record, shards)
                })
            }
        }
    }

    fn apply(&mut self, event: Event, record: Incoming, shards: &mut BTreeMap<u32, Shard>) -> Result<()> {
        let kind = (&event.change).into();
        let number = event.question_id.partition(self.assignment.shard_count);
        let Some(shard) = shards.get_mut(&number) else {
            let copy = Outgoing { key: key(&event.question_id), headers: provenance(&record), value: record.value };
            self.send(Topic::Forward, number, copy);
            return self.count(kind, EventOutcome::Forwarded);
        };
        if event.change.is_empty_question() {
            self.occurrences.add(Occurrence::EmptyQuestion);
        }
        let cause = Some(&record);
        match self.run_engine(number, cause, |context| shard.threads.apply(event, record.published_at, context))? {
            Outcome::Applied => self.count(kind, EventOutcome::Applied),
            Outcome::Unchanged => self.count(kind, EventOutcome::Unchanged),
            Outcome::Refused(refusal) => self.refuse(kind, record, &refusal),
        }
    }

    /// Moves on the threads that had been in one of these phases for long enough at `watermark`. Says whether any had.
    pub fn fire_timers(
        &mut self,
        phases: &[Phase],
        watermark: Time,
        shards: &mut BTreeMap<u32, Shard>,
    ) -> Result<bool> {
        let mut any_due = false;
        for (&number, shard) in shards {
            for &phase in phases {
                let since = watermark - phase.length(self.settings);
                for id in shard.threads.due(phase, since)? {
                    self.run_engine(number, None, |context| shard.threads.age(&id, (phase, since), context))?;
                    any_due = true;
                }
            }
        }
        Ok(any_due)
    }

    pub fn finish(&mut self, shards: &mut BTreeMap<u32, Shard>) -> Result<()> {
        for (&number, shard) in shards {
            let mut changes = self.run_engine(number, None, |context| shard.threads.finish(context))?;
            if changes.records.is_empty() && shard.needs_heartbeat(self.now, self.settings.topics.segment()) {
                changes.add(HEARTBEAT, None);
            }
            if !changes.records.is_empty() {
                shard.note_change(changes.has_deletion, self.now);
                self.outbox_bytes += changes.records.size_bytes();
                self.outbox.entry((Topic::Changelog, number)).or_default().append(changes.records);
            }
        }
        Ok(())
    }

    /// Runs the engine under the current model, and posts what it puts out.
    fn run_engine<T>(
        &mut self,
        number: u32,
        cause: Option<&Incoming>,
        work: impl FnOnce(EngineContext) -> Result<T>,
    ) -> Result<T> {
        let mut outputs = Vec::new();
        let (settings, now) = (self.settings, self.now);
        let is_muted = cause.zip(settings.routing.muted_before).is_some_and(|(record, end)| record.published_at < end);
        let waits = !is_muted && !settings.routing_wait().is_zero() && self.patience.lasts(now);
        let result =
            work(EngineContext { settings, scorer: self.replica.read().scorer(), now, waits, outputs: &mut outputs })?;
        outputs
            .retain(|output| !is_muted || matches!(output, Output::Decision(_) | Output::Lesson(_) | Output::Audit(_)));
        for output in outputs {
            self.post(number, output, cause)?;
        }
        Ok(result)
    }

    fn post(&mut self, number: u32, output: Output, cause: Option<&Incoming>) -> Result<()> {
        let (topic, key, value) = match output {
            Output::Decision(decision) => {
                self.occurrences.add_decision(&decision, cause.map(|record| record.published_at));
                (Topic::Decisions, key(&decision.question_id), json(&decision)?)
            }
            Output::Route(work) => {
                self.occurrences.add(Occurrence::Work(work.decision.route.into()));
                self.occurrences.add(Occurrence::Reason(work.decision.reason.into()));
                let topic = if work.decision.route == Route::Users { Topic::Users } else { Topic::FactualQa };
                (topic, key(&work.decision.question_id), json(&work)?)
            }
            Output::Review(work) => {
                self.occurrences.add(Occurrence::Work("review"));
                (Topic::Review, key(&work.decision.question_id), json(&work)?)
            }
            Output::HistoryReview(work) => {
                self.occurrences.add(Occurrence::Work("review_history"));
                (Topic::ReviewHistory, key(&work.decision.question_id), json(&work)?)
            }
            Output::Withdrawal(withdrawal) => {
                self.occurrences.add(Occurrence::Work("withdrawn"));
                (Topic::Withdrawn, key(&withdrawal.question_id), json(&withdrawal)?)
            }
            Output::Wait(wait) => {
                self.patience.note(wait, self.now);
                self.occurrences.add(Occurrence::Wait(wait));
                return Ok(());
            }
            Output::Audit(audit) => {
                let (key, value) = (key(&audit.thread), Some(LessonRecord::Audit(audit).to_bytes()?));
                self.send(Topic::Lessons, 0, Outgoing { key, value, headers: Headers::new() });
                return Ok(());
            }
            Output::Lesson(update) => {
                self.occurrences.add(Occurrence::Lesson { teaches: update.teaches(), retracts: update.retracts() });
                let (key, value) = (key(update.thread()), Some(LessonRecord::Lesson(update).to_bytes()?));
                self.send(Topic::Lessons, 0, Outgoing { key, value, headers: Headers::new() });
                return Ok(());
            }
        };
        let headers = cause.map(|record| record.trace.clone()).unwrap_or_default();
        self.send(topic, number, Outgoing { key, value: Some(value), headers });
        Ok(())
    }

    fn refuse(&mut self, kind: &'static str, mut record: Incoming, refusal: &Refusal) -> Result<()> {
        let mut headers = provenance(&record);
        headers.push((header::REASON, refusal.to_string().into()));
        let room = self.assignment.max_dead_letter_bytes.saturating_sub(DEAD_LETTER_OVERHEAD_BYTES);
        if let Some(value) = record.value.as_mut().filter(|value| value.len() > room) {
            headers.push((header::TRUNCATED_FROM, value.len().to_string().into()));
            value.truncate(room);
        }
        let key = record.key.filter(|key| key.len() <= MAX_DEAD_LETTER_KEY_BYTES);
        self.send(Topic::DeadLetters, 0, Outgoing { key, value: record.value, headers });
        self.occurrences.add(Occurrence::DeadLetter(refusal.cause.into()));
        self.count(kind, EventOutcome::Refused)
    }

    fn count(&mut self, kind: &'static str, outcome: EventOutcome) -> Result<()> {
        self.occurrences.add(Occurrence::Event(kind, outcome));
        Ok(())
    }

    fn send(&mut self, topic: Topic, number: u32, Outgoing { key, value, headers }: Outgoing) {
        self.outbox_bytes += value.as_ref().map_or(0, Vec::len);
        self.outbox.entry((topic, number)).or_default().push(key.as_deref(), value.as_deref(), headers);
    }
}

fn key(id: &Id) -> Option<Vec<u8>> {
    Some(id.as_str().into())
}

fn json(value: &impl serde::Serialize) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(USUAL_RECORD_BYTES);
    serde_json::to_writer(&mut bytes, value)?;
    Ok(bytes)
}

/// The headers of a record's copy: where and when it was published, and its trace.
fn provenance(record: &Incoming) -> Headers {
    let mut headers = vec![
        (header::TOPIC, record.origin.topic.as_bytes().into()),
        (header::PARTITION, record.origin.partition.to_string().into()),
        (header::OFFSET, record.origin.offset.to_string().into()),
        (header::PUBLISHED_AT, record.published_at.millis().to_string().into()),
    ];
    headers.extend(record.trace.iter().cloned());
    headers
}
