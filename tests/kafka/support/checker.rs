//! Judges a run by its topics alone.

use std::io::{BufRead, BufReader, BufWriter, Write};
use std::process::Stdio;

use serde_json::Value;

use super::Platform;
use crate::traffic::{self, Endings};

impl Platform {
    /// Each thread's ending, unless a revision or a lesson was lost, doubled or out of order.
    pub fn endings(&self, isolation: &str) -> Result<Endings, String> {
        let values = |name| {
            let mut values = Vec::new();
            self.scan(name, isolation, |record| values.extend(record.value));
            values
        };
        let endings = traffic::endings(values("decisions").iter().map(|value| serde_json::from_slice(value).unwrap()))?;
        let lessons = traffic::live_lessons(values("lessons").iter().map(Vec::as_slice))?;
        match lessons.iter().eq(endings.keys()) {
            true => Ok(endings),
            false => Err(format!("{} threads have ended, and {} have a lesson", endings.len(), lessons.len())),
        }
    }

    /// Checks that the daemons, with learning paused, ended each thread as `askroute process` does.
    pub fn assert_ended_like_process(&self, events: &[Value]) {
        self.drain();
        super::wait_until("open transactions to end", || self.held_back("decisions") + self.held_back("lessons") == 0);
        let path = self.path("events.jsonl");
        let mut file = BufWriter::new(std::fs::File::create(&path).unwrap());
        events.iter().for_each(|event| writeln!(file, "{event}").unwrap());
        file.flush().unwrap();
        let mut process = self.askroute().arg("process").arg(path).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let expected = traffic::endings(lines.map(|line| line.unwrap().parse().unwrap())).unwrap();
        assert!(process.wait().unwrap().success() && !expected.is_empty());
        traffic::assert_same_endings(&self.endings("read_committed").unwrap(), &expected);
    }
}
