//! Liveness and readiness, driven by the loops that do the work.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

pub struct Health {
    stall_timeout: Duration,
    loops: Mutex<Vec<(String, Pulse)>>,
}

/// One loop's signs of life.
#[derive(Clone)]
pub struct Pulse(Arc<Mutex<(Instant, bool)>>);

impl Pulse {
    pub fn beat(&self) {
        self.0.lock().0 = Instant::now();
    }

    pub fn set_ready(&self, is_ready: bool) {
        *self.0.lock() = (Instant::now(), is_ready);
    }
}

impl Health {
    pub fn new(stall_timeout: Duration) -> Self {
        Self { stall_timeout, loops: Mutex::default() }
    }

    /// Watches one more loop, which starts out alive and not ready.
    pub fn watch(&self, name: impl Into<String>) -> Pulse {
        let pulse = Pulse(Arc::new(Mutex::new((Instant::now(), false))));
        self.loops.lock().push((name.into(), pulse.clone()));
        pulse
    }

    pub fn unwatch(&self, pulse: &Pulse) {
        self.loops.lock().retain(|(_, watched)| !Arc::ptr_eq(&watched.0, &pulse.0));
    }

    /// The loops that have stopped turning. One that keeps retrying a dead broker has not.
    pub fn stalled(&self) -> Vec<String> {
        self.names(|beat_at, _| beat_at.elapsed() > self.stall_timeout)
    }

    pub fn unready(&self) -> Vec<String> {
        self.names(|beat_at, is_ready| !is_ready || beat_at.elapsed() > self.stall_timeout)
    }

    fn names(&self, matches: impl Fn(Instant, bool) -> bool) -> Vec<String> {
        let loops = self.loops.lock();
        let matching = loops.iter().filter(|(_, pulse)| {
            let (beat_at, is_ready) = *pulse.0.lock();
            matches(beat_at, is_ready)
        });
        matching.map(|(name, _)| name.clone()).collect()
    }
}
