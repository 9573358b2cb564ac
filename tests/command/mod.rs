//! Runs the binary on a few files.

use std::process::Command;

use serde_json::Value;

pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Runs `askroute` in a new folder that holds `files`, given as names and contents. It loads the encoder only when asked to.
pub fn askroute(args: &[&str], files: &[(&str, impl AsRef<[u8]>)]) -> Outcome {
    let folder = tempfile::tempdir().expect("a temporary folder");
    for (name, content) in files {
        std::fs::write(folder.path().join(name), content).expect("a writable folder");
    }
    let output = Command::new(env!("CARGO_BIN_EXE_askroute"))
        .env("ASKROUTE__ENCODER__REVIEW", "false")
        .args(args)
        .current_dir(&folder)
        .output();
    let output = output.expect("the binary starts");
    let text = |bytes| String::from_utf8(bytes).expect("UTF-8 output");
    Outcome { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

impl Outcome {
    /// The JSON Lines that it printed, given that it exited with `code`.
    #[track_caller]
    pub fn lines(&self, code: i32) -> Vec<Value> {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        self.stdout.lines().map(|line| serde_json::from_str(line).expect("a line of JSON")).collect()
    }

    #[track_caller]
    pub fn assert_says(&self, phrases: &[&str]) {
        for phrase in phrases {
            let said = self.stdout.contains(phrase) || self.stderr.contains(phrase);
            assert!(said, "{phrase:?} is not in:\n{}{}", self.stdout, self.stderr);
        }
    }
}
