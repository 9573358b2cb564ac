//! The servers beside Kafka: real ones from `scripts/connectors`, and stand-ins for those that cannot run here.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command};

use serde_json::Value;
use tempfile::TempDir;

use super::wait_until;

pub const CONNECTORS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/connectors");

/// It ends when it is dropped, or with the test's thread at the latest.
pub struct Service {
    pub port: u16,
    kind: &'static str,
    arguments: Vec<String>,
    folder: TempDir,
    child: Option<Child>,
}

impl Service {
    /// It does not wait for the port to open.
    pub fn spawn(kind: &'static str, arguments: &[String]) -> Self {
        // Above the brokers' ports and below the ephemeral ones, so that nothing takes it during a restart.
        let is_free = |&port: &u16| TcpListener::bind(("127.0.0.1", port)).is_ok();
        let port = std::iter::repeat_with(|| fastrand::u16(30_100..32_000)).find(is_free).unwrap();
        let mut service =
            Self { port, kind, arguments: arguments.into(), folder: TempDir::new().unwrap(), child: None };
        service.start();
        service
    }

    pub fn start(&mut self) {
        let log = File::options().create(true).append(true).open(self.folder.path().join("log")).unwrap();
        let mut command = Command::new("setpriv");
        command.args(["--pdeathsig", "KILL", CONNECTORS, self.kind]).arg(self.folder.path());
        command.arg(self.port.to_string()).args(&self.arguments).stdout(log.try_clone().unwrap()).stderr(log);
        self.child = Some(command.spawn().unwrap());
    }

    pub fn listening(self) -> Self {
        wait_until(self.kind, || TcpStream::connect(("127.0.0.1", self.port)).is_ok());
        self
    }

    /// Keeps its data.
    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            // On this signal PostgreSQL also ends its children, and frees its shared memory.
            super::signal(child.id(), if self.kind == "postgres" { "QUIT" } else { "KILL" });
            child.wait().unwrap();
        }
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = std::fs::read_to_string(self.folder.path().join("log")).unwrap();
            let last = Vec::from_iter(log.lines().rev().take(40));
            eprintln!("The end of the log of {}:\n{}", self.kind, Vec::from_iter(last.into_iter().rev()).join("\n"));
        }
    }
}

/// The address of an HTTP server on loopback. `reply` gets each request's path and `Authorization`.
pub fn stand_in(reply: impl Fn(&str, &str) -> (u16, Value) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let answer = move |mut stream: TcpStream| {
        let mut reader = BufReader::new(&stream);
        let head = Vec::from_iter(reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
        let header = |wanted: &str| {
            let mut headers = head.iter().filter_map(|line| line.split_once(": "));
            headers.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map_or("", |(_, value)| value)
        };
        reader.read_exact(&mut vec![0; header("content-length").parse().unwrap_or(0)]).ok()?;
        let (status, body) = reply(head.first()?.split([' ', '?']).nth(1)?, header("authorization"));
        write!(stream, "HTTP/1.1 {status} -\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n{body}").ok()
    };
    std::thread::spawn(move || listener.incoming().flatten().filter_map(answer).count());
    format!("http://{address}")
}
