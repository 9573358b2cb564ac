use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::Headers;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use serde_json::Value;
use tempfile::TempDir;

use super::{Broker, Instance, PATIENCE, eventually, wait_until};

/// Short timeouts, so that takeovers are quick, outputs that are spread by key, and no encoder to load.
const SETTINGS: &str = "
    topics.output_partitions = 2
    encoder.review = false
    kafka.session_timeout = '3s'
    kafka.transaction_timeout = '5s'
";

/// One deployment on a broker, as its platform sees it. Topics are named by what follows the prefix.
pub struct Platform {
    pub binary: PathBuf,
    /// Options of `prlimit`, under which the binary then runs.
    pub limits: &'static [&'static str],
    pub brokers: String,
    /// Where askroute itself connects, and with what in its environment.
    pub daemon_brokers: String,
    pub environment: Vec<(&'static str, String)>,
    pub prefix: String,
    pub folder: TempDir,
    pub producer: BaseProducer,
    settings: Vec<String>,
}

#[derive(Debug)]
pub struct Record {
    pub offset: i64,
    pub key: Vec<u8>,
    pub value: Option<Vec<u8>>,
    pub headers: BTreeMap<String, String>,
}

impl Record {
    pub fn json(&self) -> Value {
        serde_json::from_slice(self.value.as_ref().unwrap()).unwrap()
    }
}

impl Platform {
    /// On the shared broker, with settings such as `routing.step=0`.
    pub fn new(settings: &[&str]) -> Self {
        Self::on(Broker::shared(), settings)
    }

    pub fn on(broker: &Broker, settings: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        std::fs::write(folder.path().join("askroute.toml"), SETTINGS).unwrap();
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &broker.address).set("partitioner", "murmur2_random");
        config.set("enable.idempotence", "true").set("message.max.bytes", "20000000");
        config.set("topic.metadata.refresh.interval.ms", "2000");
        Self {
            binary: env!("CARGO_BIN_EXE_askroute").into(),
            limits: &[],
            brokers: broker.address.clone(),
            daemon_brokers: broker.address.clone(),
            environment: Vec::new(),
            prefix: format!("test-{}", fastrand::u32(..)),
            folder,
            producer: config.create().unwrap(),
            settings: settings.iter().map(|&setting| setting.into()).collect(),
        }
    }

    /// For the commands that start from now on.
    pub fn set(&mut self, setting: &str) {
        self.settings.push(setting.into());
    }

    /// Compiles the C file of this name beside this one, for the commands that start from now on.
    pub fn preload(&mut self, name: &str) {
        let (source, library) =
            (format!("{}/tests/kafka/support/{name}.c", env!("CARGO_MANIFEST_DIR")), self.path(&format!("{name}.so")));
        assert!(Command::new("cc").args(["-shared", "-fPIC", &source, "-o"]).arg(&library).status().unwrap().success());
        self.environment.push(("LD_PRELOAD", library.display().to_string()));
    }

    pub fn topic(&self, name: &str) -> String {
        format!("{}.{name}", self.prefix)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn client(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.brokers).set("group.id", &self.prefix).set("enable.auto.commit", "false");
        config
    }

    /// The binary, set up for this deployment.
    pub fn askroute(&self) -> Command {
        let mut command = Command::new("prlimit");
        command.args(self.limits).arg("--").arg(&self.binary);
        command.arg("--config").arg(self.path("askroute.toml")).args(["--brokers", &self.daemon_brokers]);
        command.env("ASKROUTE__TOPICS__PREFIX", &self.prefix).envs(self.environment.clone());
        command.args(self.settings.iter().flat_map(|setting| ["--set", setting]));
        command
    }

    /// Runs a command that must succeed, and returns its output.
    pub fn run(&self, args: &[&str]) -> String {
        let output = self.askroute().args(args).output().unwrap();
        assert!(output.status.success(), "askroute {args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Runs a command that must fail, and returns its message.
    pub fn refusal(&self, args: &[&str]) -> String {
        let output = self.askroute().args(args).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "askroute {args:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    /// A daemon whose state folder has this name.
    pub fn spawn(&self, name: &str) -> Instance {
        self.spawn_with(name, &[])
    }

    /// The same, with settings of its own.
    pub fn spawn_with(&self, name: &str, settings: &[&str]) -> Instance {
        let mut command = self.askroute();
        command.args(settings.iter().flat_map(|setting| ["--set", setting]));
        command.args(["run", "--state-dir"]).arg(self.path(name));
        Instance::spawn(command, &self.path(name))
    }

    #[cfg(feature = "encoder")]
    pub fn reviewer(&self) -> Instance {
        let mut command = self.askroute();
        command.arg("review");
        Instance::spawn(command, self.folder.path())
    }

    pub fn webhooks(&self) -> Instance {
        let mut command = self.askroute();
        command.arg("webhooks");
        Instance::spawn(command, self.folder.path())
    }

    pub fn start(&self, name: &str) -> Instance {
        self.spawn(name).ready()
    }

    pub fn admin<T>(&self, request: impl AsyncFnOnce(&AdminClient<DefaultClientContext>, &AdminOptions) -> T) -> T {
        let (admin, options) = (self.client().create().unwrap(), AdminOptions::new().operation_timeout(Some(PATIENCE)));
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(request(&admin, &options))
    }

    pub fn create_topic(&self, name: &str, partitions: i32, config: &[(&str, &str)]) {
        let topic = self.topic(name);
        let request = NewTopic::new(&topic, partitions, TopicReplication::Fixed(1));
        let request = config.iter().fold(request, |request, (key, value)| request.set(key, value));
        self.admin(async |admin, options| admin.create_topics([&request], options).await).unwrap().remove(0).unwrap();
        wait_until("the topic to appear", || self.partitions(name) == partitions);
    }

    /// It tries again while a broker is dead.
    pub fn add_partitions(&self, name: &str, total: usize) {
        let topic = self.topic(name);
        let growth = [NewPartitions::new(&topic, total)];
        wait_until("the partitions to appear", || {
            self.admin(async |admin, options| admin.create_partitions(&growth, options).await).ok();
            self.partitions(name) == total as i32
        });
    }

    /// Publishes events, keyed by question id: answers to `answers`, and the rest to `questions`.
    pub fn publish<'a>(&self, events: impl IntoIterator<Item = &'a Value>) {
        events.into_iter().for_each(|event| self.queue(event));
        self.flush();
    }

    pub fn queue(&self, event: &Value) {
        let topic = self.topic(if event["type"] == "answer" { "answers" } else { "questions" });
        let (key, value) = (event["question_id"].as_str().unwrap(), event.to_string());
        self.send(BaseRecord::to(&topic).key(key.as_bytes()).payload(value.as_bytes()));
    }

    /// Queues any record. `flush` waits for it.
    pub fn send(&self, mut record: BaseRecord<[u8], [u8]>) {
        while let Err((error, unsent)) = self.producer.send(record) {
            assert_eq!(error.rdkafka_error_code(), Some(rdkafka::error::RDKafkaErrorCode::QueueFull));
            self.producer.poll(Duration::from_millis(10));
            record = unsent;
        }
    }

    pub fn flush(&self) {
        self.producer.flush(PATIENCE).unwrap();
    }

    /// Every committed record so far, in order within each partition.
    pub fn read(&self, name: &str) -> Vec<Record> {
        let mut records = Vec::new();
        self.scan(name, "read_committed", |record| records.push(record));
        records
    }

    pub fn scan(&self, name: &str, isolation: &str, mut visit: impl FnMut(Record)) {
        let mut config = self.client();
        config.set("isolation.level", isolation).set("enable.partition.eof", "true");
        config.set("fetch.wait.max.ms", "10").set("fetch.queue.backoff.ms", "10");
        let (consumer, mut unfinished): (BaseConsumer, _) =
            (config.create().unwrap(), Vec::from_iter(0..self.partitions(name)));
        consumer.assign(&self.everywhere(&[name], Offset::Beginning)).unwrap();
        while !unfinished.is_empty() {
            match consumer.poll(PATIENCE).expect("the broker went quiet") {
                Err(KafkaError::PartitionEOF(ended)) => unfinished.retain(|&partition| partition != ended),
                message => {
                    let message = message.unwrap();
                    let headers = message.headers().into_iter().flat_map(Headers::iter);
                    let text = |bytes: Option<&[u8]>| String::from_utf8_lossy(bytes.unwrap_or_default()).into();
                    visit(Record {
                        offset: message.offset(),
                        key: message.key().unwrap_or_default().into(),
                        value: message.payload().map(Vec::from),
                        headers: headers.map(|header| (header.key.into(), text(header.value))).collect(),
                    });
                }
            }
        }
    }

    /// The records of a topic, once there are at least this many.
    #[track_caller]
    pub fn expect(&self, name: &str, count: usize) -> Vec<Record> {
        eventually(&format!("{count} records on {name}"), || Some(self.read(name)).filter(|found| found.len() >= count))
    }

    /// Waits until the group has committed every input record and every forwarded one.
    pub fn drain(&self) {
        let mut config = self.client();
        // Or it would go on asking a leader that has died.
        config.set("isolation.level", "read_uncommitted").set("metadata.max.age.ms", "1000");
        let client: BaseConsumer = config.create().unwrap();
        for names in [&["questions", "answers"][..], &["forward"]] {
            let (mut last_lag, ends) = (i64::MAX, self.everywhere(names, Offset::End));
            let lag = || {
                let ends = client.offsets_for_times(ends.clone(), Duration::from_secs(5)).ok()?;
                let committed = client.committed_offsets(ends.clone(), Duration::from_secs(5)).ok()?;
                let number = |list: &TopicPartitionList| -> Option<Vec<i64>> {
                    list.elements()
                        .iter()
                        .map(|element| element.offset().to_raw().filter(|&offset| offset >= 0))
                        .collect()
                };
                Some(number(&ends)?.iter().sum::<i64>() - number(&committed)?.iter().sum::<i64>())
            };
            while last_lag > 0 {
                last_lag = eventually("the lag to fall", || lag().filter(|&lag| lag < last_lag));
            }
        }
    }

    /// How many offsets of a topic lie behind an open transaction.
    pub fn held_back(&self, name: &str) -> i64 {
        let [stable, all] = ["read_committed", "read_uncommitted"].map(|isolation| {
            let client: BaseConsumer =
                self.client().remove("group.id").set("isolation.level", isolation).create().unwrap();
            let ends = client.offsets_for_times(self.everywhere(&[name], Offset::End), PATIENCE).unwrap();
            ends.elements().iter().map(|element| element.offset().to_raw().unwrap()).sum::<i64>()
        });
        all - stable
    }

    /// Another program's producer, inside a transaction.
    pub fn transaction(&self) -> BaseProducer {
        let id = format!("foreign-{}", fastrand::u32(..));
        let producer: BaseProducer = self.client().set("transactional.id", id).create().unwrap();
        producer.init_transactions(PATIENCE).unwrap();
        producer.begin_transaction().unwrap();
        producer
    }

    pub fn partitions(&self, name: &str) -> i32 {
        let metadata = self.producer.client().fetch_metadata(Some(&self.topic(name)), PATIENCE).unwrap();
        metadata.topics()[0].partitions().len() as i32
    }

    pub fn everywhere(&self, names: &[&str], offset: Offset) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        for name in names {
            let partitions =
                eventually("the topic to exist", || Some(self.partitions(name)).filter(|&count| count > 0));
            list.add_partition_range(&self.topic(name), 0, partitions - 1);
        }
        list.set_all_offsets(offset).unwrap();
        list
    }
}
