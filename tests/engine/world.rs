//! A log with Kafka's promises and, when asked, its failures; and workers on it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::anyhow;
use askroute::contract::{Id, Time};
use askroute::model::Model;
use askroute::runtime::store::StateFolder;
use askroute::runtime::{
    Assignment, Changelog, Extent, Fault, Fetched, Incoming, Log, ModelReplica, Origin, Outbox, Outgoing, Polled,
    Shared, Standby, Topic, Visitor, Worker,
};
use askroute::settings::Settings;
use fastrand::Rng;
use serde_json::Value;
use tempfile::TempDir;

pub const SHARDS: u32 = 3;
pub const DAY: Duration = Duration::from_secs(86_400);

pub struct Broker {
    pub now: Time,
    pub rng: Rng,
    /// The chance that any one call fails.
    pub failure_rate: f64,
    pub failures: usize,
    /// Which worker has each partition, and how often that has changed.
    owners: Vec<usize>,
    generation: u64,
    /// Inputs and forwarded records, with the group's offset.
    inputs: Vec<(Vec<Incoming>, usize)>,
    /// Compaction leaves gaps.
    pub changelogs: Vec<Vec<Option<Outgoing>>>,
    pub outputs: BTreeMap<Topic, Vec<Outgoing>>,
    /// The changelog records that workers have read.
    pub restored: usize,
    pub transactions: usize,
    /// A shard whose changelog is served by a replica that has none of it.
    pub lagging: Option<u32>,
}

impl Broker {
    fn may_fail(&mut self) -> Result<(), Fault> {
        let fails = self.rng.f64() < self.failure_rate;
        self.failures += usize::from(fails);
        if fails { Err(Fault::Transient(anyhow!("a simulated failure"))) } else { Ok(()) }
    }

    fn append(&mut self, partition: u32, value: Option<Vec<u8>>) {
        let records = &mut self.inputs[partition as usize].0;
        let origin = Origin { topic: "input".into(), partition: partition as i32, offset: records.len() as i64 };
        records.push(Incoming { key: None, value, published_at: self.now, origin, trace: Vec::new(), refusal: None });
    }

    fn extent(&self, shard: u32) -> Extent {
        let end = self.changelogs[shard as usize].len() as i64;
        Extent { identity: "simulated".into(), end, tombstone_retention: DAY }
    }

    pub fn assign(&mut self, owners: [usize; SHARDS as usize]) {
        self.owners = owners.into();
        self.generation += 1;
    }

    pub fn rebalance(&mut self, workers: usize) {
        let owners = std::array::from_fn(|_| self.rng.usize(..workers));
        self.assign(owners);
    }

    /// Keeps the last record of each key and, if asked, not even that when it is a tombstone.
    pub fn compact(&mut self, drop_tombstones: bool) {
        for changelog in &mut self.changelogs {
            let mut seen = BTreeSet::new();
            for slot in changelog.iter_mut().rev() {
                slot.take_if(|record| !seen.insert(record.key.clone()) || (drop_tombstones && record.value.is_none()));
            }
        }
    }
}

pub struct Client {
    broker: Rc<RefCell<Broker>>,
    index: usize,
    generation: u64,
    positions: BTreeMap<u32, usize>,
    /// The offsets and records of a commit that has started, and has yet to reach the broker.
    unsent: Option<(BTreeMap<u32, usize>, Outbox)>,
    ends: BTreeMap<u32, i64>,
    changelog: Reader,
}

struct Reader {
    broker: Rc<RefCell<Broker>>,
    positions: BTreeMap<u32, i64>,
    is_standby: bool,
}

impl Changelog for Reader {
    fn survey(&mut self) -> Result<BTreeMap<u32, Extent>, Fault> {
        let mut broker = self.broker.borrow_mut();
        broker.may_fail().map(|()| (0..SHARDS).map(|shard| (shard, broker.extent(shard))).collect())
    }

    fn start(&mut self, from: &BTreeMap<u32, i64>) -> Result<(), Fault> {
        self.broker.borrow_mut().may_fail().map(|()| self.positions = from.clone())
    }

    fn read(&mut self, _: Duration, visit: &mut Visitor) -> Result<(), Fault> {
        let broker = &mut *self.broker.borrow_mut();
        for (&shard, position) in &mut self.positions {
            let mut end = if broker.lagging == Some(shard) { *position } else { broker.extent(shard).end };
            // The broker that answers may lag, and then its end comes early.
            if broker.failure_rate > 0.0 && broker.rng.u8(..3) == 0 {
                end = broker.rng.i64(*position..=end);
            }
            for offset in std::mem::replace(position, end)..end {
                let Some(Outgoing { key, value, .. }) = &broker.changelogs[shard as usize][offset as usize] else {
                    continue;
                };
                visit(shard, Fetched::Record { offset, key: key.as_deref().unwrap(), value: value.as_deref() })?;
                broker.restored += usize::from(!self.is_standby);
            }
            broker.may_fail()?;
            visit(shard, Fetched::End(end))?;
        }
        Ok(())
    }
}

impl Client {
    fn send(&mut self) -> Result<(), Fault> {
        let Some((offsets, outbox)) = self.unsent.take() else { return Ok(()) };
        let mut broker = self.broker.borrow_mut();
        broker.may_fail()?;
        if broker.generation != self.generation {
            return Err(Fault::Transient(anyhow!("fenced")));
        }
        broker.transactions += usize::from(!outbox.is_empty());
        offsets.into_iter().for_each(|(partition, offset)| broker.inputs[partition as usize].1 = offset);
        for ((topic, shard), records) in outbox {
            for record in records.into_vec() {
                match topic {
                    Topic::Forward => broker.append(shard, record.value),
                    Topic::Changelog => broker.changelogs[shard as usize].push(Some(record)),
                    _ => broker.outputs.entry(topic).or_default().push(record),
                }
            }
            if topic == Topic::Changelog {
                self.ends.insert(shard, broker.changelogs[shard as usize].len() as i64);
            }
        }
        Ok(())
    }
}

impl Log for Client {
    fn join(&mut self) -> Result<Assignment, Fault> {
        assert!(self.unsent.is_none());
        let mut broker = self.broker.borrow_mut();
        broker.may_fail()?;
        let shards = || (0..SHARDS).filter(|&shard| broker.owners[shard as usize] == self.index);
        self.generation = broker.generation;
        self.positions = shards().map(|shard| (shard, broker.inputs[shard as usize].1)).collect();
        self.ends = shards().map(|shard| (shard, broker.changelogs[shard as usize].len() as i64)).collect();
        let shards = shards().map(|shard| (shard, broker.extent(shard))).collect();
        Ok(Assignment { shards, shard_count: SHARDS, max_dead_letter_bytes: 1_000_000 })
    }

    fn changelog(&mut self) -> &mut dyn Changelog {
        &mut self.changelog
    }

    fn poll(&mut self, _: Duration, restoring: &BTreeSet<u32>) -> Result<Vec<Polled>, Fault> {
        let mut broker = self.broker.borrow_mut();
        let is_faulty = broker.failure_rate > 0.0;
        // A frozen worker may go on for a while before it hears that its partitions have moved.
        if broker.generation != self.generation && (!is_faulty || broker.rng.bool()) {
            return Err(Fault::Interrupted);
        }
        let mut records = Vec::new();
        for (&partition, position) in self.positions.iter_mut().filter(|(shard, _)| !restoring.contains(shard)) {
            let most = if is_faulty { broker.rng.usize(..30).saturating_sub(10) } else { 1000 };
            let before = records.len();
            records.extend(broker.inputs[partition as usize].0[*position..].iter().take(most).cloned());
            *position += records.len() - before;
        }
        Ok(records.into_iter().map(|record| Polled { read_at: record.origin.clone(), record }).collect())
    }

    fn start_commit(&mut self, outbox: Outbox, unhandled: &[Origin]) -> Result<bool, Fault> {
        assert!(self.unsent.is_none());
        let mut offsets = self.positions.clone();
        offsets.extend(unhandled.iter().map(|first| (first.partition as u32, first.offset as usize)));
        self.unsent = Some((offsets, outbox));
        // A slow commit is overtaken by whatever happens before the worker waits for it, a crash included.
        let is_slow = self.broker.borrow().failure_rate > 0.0 && self.broker.borrow_mut().rng.bool();
        if is_slow { Ok(true) } else { self.send().map(|()| true) }
    }

    fn finish_commit(&mut self) -> Result<(), Fault> {
        self.send()?;
        // It went through, but the worker is not told so.
        self.broker.borrow_mut().may_fail()
    }

    fn changelog_end(&self, shard: u32) -> i64 {
        self.ends[&shard]
    }

    fn now(&self) -> Time {
        self.broker.borrow().now
    }
}

pub struct Instance {
    worker: Worker<Client>,
    standby: Option<Standby<Reader>>,
}

pub struct World {
    pub broker: Rc<RefCell<Broker>>,
    pub shared: Arc<Shared>,
    pub workers: Vec<Option<Instance>>,
    pub folder: TempDir,
    decisions_seen: usize,
}

impl World {
    /// The model never changes, since nothing applies the lessons.
    pub fn new(settings: &str, workers: usize, seed: u64) -> Self {
        static MODEL: LazyLock<Model> = LazyLock::new(|| Model::load(None).unwrap());
        // The clock stands still unless a test turns it, so by default no event waits for it.
        let linger = if settings.contains("daemon.linger") { "" } else { "daemon.linger = '0s'" };
        let settings = Settings::from_toml(&format!("encoder.review = false\n{linger}\n{settings}")).unwrap();
        let shared = Arc::new(Shared::new(settings));
        shared.replica.get_or_init(|| ModelReplica::new(MODEL.clone(), &shared.settings).unwrap().into());
        let mut broker = Broker {
            now: "2027-01-01".parse().unwrap(),
            rng: Rng::with_seed(seed),
            failure_rate: 0.0,
            failures: 0,
            owners: Vec::new(),
            generation: 0,
            inputs: vec![Default::default(); SHARDS as usize],
            changelogs: vec![Vec::new(); SHARDS as usize],
            outputs: BTreeMap::new(),
            restored: 0,
            transactions: 0,
            lagging: None,
        };
        broker.rebalance(workers);
        let (broker, workers) = (Rc::new(broker.into()), (0..workers).map(|_| None).collect());
        Self { broker, shared, workers, folder: TempDir::new().unwrap(), decisions_seen: 0 }
    }

    pub fn state_dir(&self, worker: usize) -> std::path::PathBuf {
        self.folder.path().join(worker.to_string())
    }

    /// Starts the worker first if it is not running.
    pub fn step(&mut self, index: usize) {
        let state_dir = self.state_dir(index);
        let instance = self.workers[index].get_or_insert_with(|| {
            let reader = |is_standby| Reader { broker: self.broker.clone(), positions: BTreeMap::new(), is_standby };
            let (broker, cache_bytes) = (self.broker.clone(), self.shared.settings.daemon.cache.as_u64() as usize);
            let client = Client {
                broker,
                index,
                generation: 0,
                positions: BTreeMap::new(),
                unsent: None,
                ends: BTreeMap::new(),
                changelog: reader(false),
            };
            let (folder, pulse) = (StateFolder::open(&state_dir).unwrap(), self.shared.health.watch("worker"));
            let standby = self.shared.settings.daemon.standby.then(|| Standby::new(reader(true), folder.clone()));
            Instance { worker: Worker::new(client, self.shared.clone(), folder, pulse, cache_bytes), standby }
        });
        instance.worker.step().unwrap();
        let now = self.broker.borrow().now;
        instance.standby.iter_mut().for_each(|standby| standby.step(now).unwrap());
    }

    /// Runs until the input is handled, and a little longer.
    pub fn drain(&mut self) {
        let mut idle_rounds = 0;
        while idle_rounds < 5 {
            (0..self.workers.len()).for_each(|index| self.step(index));
            let is_idle = self.broker.borrow().inputs.iter().all(|(records, committed)| records.len() == *committed);
            if !is_idle {
                self.turn_clock(self.shared.settings.daemon.linger);
            }
            idle_rounds = if is_idle { idle_rounds + 1 } else { 0 };
        }
    }

    /// On its own partition, unless another is named.
    pub fn publish(&self, event: &Value, partition: Option<u32>) {
        let shard = Id::new(event["question_id"].as_str().unwrap()).unwrap().partition(SHARDS);
        self.broker.borrow_mut().append(partition.unwrap_or(shard), Some(event.to_string().into()));
    }

    /// Publishes one event a second after the last, and returns the decision that it causes.
    pub fn send(&mut self, event: Value) -> Option<Value> {
        self.turn_clock(Duration::from_secs(1));
        self.publish(&event, None);
        self.drain();
        let mut decisions = self.new_decisions();
        assert!(decisions.len() <= 1);
        decisions.pop()
    }

    pub fn turn_clock(&self, by: Duration) {
        let mut broker = self.broker.borrow_mut();
        broker.now = broker.now + by;
    }

    /// Lets time pass with the input caught up, and returns the decisions that this causes.
    pub fn wait(&mut self, time: Duration) -> Vec<Value> {
        self.turn_clock(time);
        *self.shared.watermark.lock() = Some(self.broker.borrow().now);
        self.drain();
        self.new_decisions()
    }

    pub fn new_decisions(&mut self) -> Vec<Value> {
        let mut decisions = self.json(Topic::Decisions);
        let seen = std::mem::replace(&mut self.decisions_seen, decisions.len());
        decisions.split_off(seen)
    }

    pub fn records(&self, topic: Topic) -> Vec<Outgoing> {
        self.broker.borrow().outputs.get(&topic).cloned().unwrap_or_default()
    }

    pub fn json(&self, topic: Topic) -> Vec<Value> {
        self.records(topic)
            .iter()
            .map(|record| serde_json::from_slice(record.value.as_ref().unwrap()).unwrap())
            .collect()
    }

    pub fn live_lessons(&self) -> Vec<String> {
        let entries = self.records(Topic::Lessons);
        crate::traffic::live_lessons(entries.iter().map(|entry| entry.value.as_deref().unwrap())).unwrap()
    }

    /// What is left of the changelog once compaction has done all that it may.
    pub fn live_state(&self) -> Vec<Outgoing> {
        self.broker.borrow_mut().compact(true);
        self.broker.borrow().changelogs.iter().flatten().flatten().cloned().collect()
    }

    pub fn state_folder_holds(&self, text: &str) -> bool {
        let mut files =
            std::fs::read_dir(self.state_dir(0)).unwrap().map(|entry| std::fs::read(entry.unwrap().path()).unwrap());
        files.any(|bytes| memchr::memmem::find(&bytes, text.as_bytes()).is_some())
    }
}
