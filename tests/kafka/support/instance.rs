use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};

use tempfile::NamedTempFile;

use super::{eventually, wait_until};

/// `askroute run` or `askroute review` as a child process, killed when dropped.
pub struct Instance {
    pub state_dir: PathBuf,
    child: Child,
    log: NamedTempFile,
}

impl Instance {
    pub(super) fn spawn(mut askroute: Command, state_dir: &Path) -> Self {
        let log = NamedTempFile::new().unwrap();
        askroute.args(["--listen", "127.0.0.1:0"]);
        let child = askroute.stderr(File::options().append(true).open(log.path()).unwrap()).spawn().unwrap();
        Self { state_dir: state_dir.into(), child, log }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    /// Where its HTTP side listens.
    pub fn address(&self) -> String {
        eventually("the daemon to listen", || {
            let log = self.log();
            Some(log.split_once("listening address=")?.1.split_once('\n')?.0.into())
        })
    }

    /// The status and the body.
    pub fn get(&self, path: &str) -> (u16, String) {
        self.request("GET", path, "")
    }

    pub fn request(&self, method: &str, path: &str, body: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(self.address()).unwrap();
        let headers = format!("Content-Type: application/json\r\nContent-Length: {}", body.len());
        write!(stream, "{method} {path} HTTP/1.0\r\n{headers}\r\n\r\n{body}").unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.into())
    }

    /// The sum of the series whose line starts like this.
    pub fn metric(&self, start: &str) -> f64 {
        let (_, metrics) = self.get("/metrics");
        let lines = metrics.lines().filter(|line| line.starts_with(start));
        lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }

    pub fn ready(self) -> Self {
        wait_until("the daemon to be ready", || self.get("/readyz").0 == 200);
        self
    }

    pub fn signal(&self, name: &str) {
        super::signal(self.pid(), name);
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    pub fn exited(&mut self) -> ExitStatus {
        eventually("the daemon to exit", || self.exit_status())
    }

    /// Waits for it to fail, and returns its log.
    pub fn refusal(mut self) -> String {
        assert_eq!(self.exited().code(), Some(1));
        self.log()
    }

    pub fn stop(mut self) {
        self.signal("TERM");
        assert!(self.exited().success());
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
        if std::thread::panicking() {
            eprintln!("The log of the daemon in {}:\n{}", self.state_dir.display(), self.log());
        }
    }
}
