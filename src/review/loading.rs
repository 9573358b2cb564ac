//! Loads the encoder's bases in the background, and tries again after a failure.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use tracing::{error, info};

use super::{Placement, Reviewer};
use crate::runtime::Shared;

pub const RETRY_LOADING_AFTER: Duration = Duration::from_secs(60);

/// Loads the bases on a thread that can be left behind, since a download must not delay a stop.
pub struct Loading {
    thread: Option<JoinHandle<Result<()>>>,
    pub started: Instant,
    attempts: Arc<AtomicU32>,
}

impl Loading {
    pub fn start(shared: &Arc<Shared>, reviewer: &Arc<Reviewer>, placement: Placement) -> Result<Self> {
        let attempts = Arc::new(AtomicU32::new(0));
        let (shared, reviewer, ended) = (shared.clone(), reviewer.clone(), attempts.clone());
        let load = move || {
            while !shared.is_stopping() {
                let english = reviewer.prepare(true);
                if placement == Placement::Alone && english.is_err() {
                    return english;
                }
                let loaded = english.and_then(|()| reviewer.prepare(false));
                ended.fetch_add(1, Ordering::Relaxed);
                let Err(cause) = loaded.inspect(|()| info!("loaded the encoder")) else { break };
                error!("review is down, and routing carries on: {cause:#}");
                thread::sleep(RETRY_LOADING_AFTER);
            }
            Ok(())
        };
        info!("loading the encoder");
        let thread = Some(thread::Builder::new().name("encoder-loader".into()).spawn(load)?);
        Ok(Self { thread, started: Instant::now(), attempts })
    }

    pub fn check(&mut self) -> Result<()> {
        let ended = self.thread.take_if(|thread| thread.is_finished());
        ended.map_or(Ok(()), |thread| thread.join().map_err(|_| anyhow!("loading the encoder panicked"))?)
    }

    /// How many have ended, well or not.
    pub fn attempts(&self) -> u32 {
        self.attempts.load(Ordering::Relaxed)
    }
}
