use std::process::Command;
use std::sync::LazyLock;

use tempfile::TempDir;

/// A broker from `scripts/kafka`, which ends with this process at the latest.
pub struct Broker {
    pub address: String,
    folder: TempDir,
    pub nodes: u8,
}

impl Broker {
    /// The one that tests share, each under a topic prefix of its own.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Broker> = LazyLock::new(|| Broker::start(|_| String::new()));
        &SHARED
    }

    /// One for a test that stops it or needs other properties. `properties` is told the first of a few free ports.
    pub fn start(properties: impl FnOnce(u16) -> String) -> Self {
        Self::with_nodes(1, |_, port| properties(port))
    }

    /// The same, with a Java class from this folder on its class path.
    pub fn with_class(name: &str, properties: impl FnOnce(u16) -> String) -> Self {
        Self::with_nodes(1, |broker, port| {
            let source = format!("{}/tests/kafka/support/{name}.java", env!("CARGO_MANIFEST_DIR"));
            let arguments = ["-proc:none", "-cp", &format!("{}/*", broker.script(&["install"])), &source, "-d"];
            assert!(Command::new("javac").args(arguments).arg(broker.folder.path()).status().unwrap().success());
            properties(port)
        })
    }

    /// Three that replicate everything, with Kafka's default timeouts.
    pub fn three() -> Self {
        Self::with_nodes(3, |_, _| String::new())
    }

    fn with_nodes(nodes: u8, properties: impl FnOnce(&Self, u16) -> String) -> Self {
        // Below the ephemeral range, so that no client takes a port while the broker is down.
        let is_free =
            |&first: &u16| (first..first + 8).all(|port| std::net::TcpListener::bind(("127.0.0.1", port)).is_ok());
        let port = std::iter::repeat_with(|| fastrand::u16(1500..3000) * 10).find(is_free).unwrap();
        let mut broker = Self { address: format!("127.0.0.1:{port}"), folder: TempDir::new().unwrap(), nodes };
        std::fs::write(broker.folder.path().join("extra.properties"), properties(&broker, port)).unwrap();
        broker.address = broker.script(&["start"]);
        broker
    }

    /// Stops it and keeps its data.
    pub fn pause(&self) {
        self.script(&["pause"]);
    }

    pub fn pause_node(&self, node: u8) {
        self.script(&["pause", &node.to_string()]);
    }

    /// Nodes count from 1. `resume` starts it again.
    pub fn kill(&self, node: u8) {
        self.script(&["kill", &node.to_string()]);
    }

    pub fn resume(&self) {
        self.script(&["start"]);
    }

    pub fn pid(&self) -> u32 {
        std::fs::read_to_string(self.folder.path().join("pid")).unwrap().trim().parse().unwrap()
    }

    /// Runs one of Kafka's own tools against it.
    pub fn tool(&self, class: &str, args: &[&str]) {
        self.script(&[&["tool", class, "--bootstrap-server", &self.address], args].concat());
    }

    fn script(&self, args: &[&str]) -> String {
        let output = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/kafka"))
            .args(args)
            .env("KAFKA_DIR", self.folder.path())
            .env("KAFKA_PORT", self.address.split([':', ',']).nth(1).unwrap())
            .env("KAFKA_NODES", self.nodes.to_string())
            .env("KAFKA_EXTRA", self.folder.path().join("extra.properties"))
            .env("KAFKA_CLASSES", self.folder.path())
            .env("KAFKA_OWNER", std::process::id().to_string())
            .output()
            .unwrap();
        assert!(output.status.success(), "scripts/kafka {args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().lines().last().unwrap_or_default().into()
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.script(&["stop"]);
    }
}
