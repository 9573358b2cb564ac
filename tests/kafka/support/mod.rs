//! A real broker, a platform's view of it, and daemons as child processes.

mod broker;
mod checker;
mod instance;
pub mod issuer;
mod platform;
mod services;

use std::time::{Duration, Instant};

pub use broker::Broker;
pub use instance::Instance;
pub use platform::Platform;
pub use services::{CONNECTORS, Service, stand_in};

/// Generous, since it only bounds a test that is failing anyway.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// Tries until `attempt` gives something.
#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

/// Sends a signal by name, such as `TERM`, to a process that this test started.
pub fn signal(pid: u32, name: &str) {
    let sent = std::process::Command::new("bash").args(["-c", r#"kill -s "$0" "$1""#, name, &pid.to_string()]).status();
    assert!(sent.unwrap().success());
}
