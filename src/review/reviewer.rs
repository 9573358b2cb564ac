//! The encoder as its callers need it: loaded when first wanted, and never in the way when it cannot be.

use std::sync::OnceLock;

use anyhow::{Context, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};
use serde::Serialize;
use tracing::warn;

use crate::engine::routing::Grounds;
use crate::model::thread::WholeThread;
use crate::model::{Model, Opinion, rounded};
use crate::review::encoder::Encoder;
use crate::settings::{EncoderSettings, Settings};

/// Which questions get a second opinion.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Nothing,
    /// As in the daemon.
    Uncertain,
    Everything,
}

impl Scope {
    /// From a command's `--fast` and `--encoder`.
    pub fn of(fast: bool, everything: bool, settings: &Settings) -> Self {
        match (fast || !settings.encoder.review, everything) {
            (_, true) => Self::Everything,
            (true, false) => Self::Nothing,
            (false, false) => Self::Uncertain,
        }
    }

    pub fn covers(self, grounds: &Grounds, model: &Model, settings: &Settings) -> bool {
        self == Self::Everything || (self == Self::Uncertain && grounds.wants_review(model, settings))
    }
}

/// What came of asking for a second opinion.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Consulted {
    Given,
    /// The fast model decided alone.
    Unavailable,
}

impl Consulted {
    pub fn of(grounds: &Grounds) -> Self {
        grounds.opinion.map_or(Self::Unavailable, |_| Self::Given)
    }
}

pub struct Reviewer {
    settings: EncoderSettings,
    encoder: OnceLock<Encoder>,
    /// Without one, the encoder takes every core.
    pool: Option<ThreadPool>,
    /// By whether it is for English: set once a command has tried to load that base.
    tried: [OnceLock<()>; 2],
}

impl Reviewer {
    /// For a command. It loads nothing yet.
    pub fn new(settings: &EncoderSettings) -> Self {
        Self { settings: settings.clone(), encoder: OnceLock::new(), pool: None, tried: Default::default() }
    }

    /// For a daemon, where it keeps to `encoder.threads`.
    pub fn confined(settings: &EncoderSettings) -> Result<Self> {
        let pool = ThreadPoolBuilder::new().num_threads(settings.threads).thread_name(|_| "encoder".into()).build()?;
        Ok(Self { pool: Some(pool), ..Self::new(settings) })
    }

    /// Loads the base for English or for the other languages, which may mean downloading it.
    pub fn prepare(&self, is_english: bool) -> Result<()> {
        let encoder = match self.encoder.get() {
            Some(encoder) => encoder,
            None => Encoder::load(&self.settings).map(|encoder| self.encoder.get_or_init(|| encoder))?,
        };
        let languages = if is_english { "English" } else { "other languages than English" };
        encoder.prepare(is_english).with_context(|| format!("there is no second opinion in {languages}"))
    }

    pub fn is_prepared(&self, is_english: bool) -> bool {
        self.encoder.get().is_some_and(|encoder| encoder.is_prepared(is_english))
    }

    /// Each question comes with whether it is in English. One whose base is not loaded gets no opinion.
    pub fn assess<A: Default + Sync>(&self, questions: &[(&WholeThread<A>, bool)]) -> Result<Vec<Option<Opinion>>> {
        let mut opinions = vec![None; questions.len()];
        let Some(encoder) = self.encoder.get() else { return Ok(opinions) };
        let ready = questions.iter().enumerate().filter(|(_, (_, is_english))| encoder.is_prepared(*is_english));
        let (places, ready): (Vec<usize>, Vec<(&WholeThread<A>, bool)>) = ready.map(|(at, &it)| (at, it)).unzip();
        if ready.is_empty() {
            return Ok(opinions);
        }
        let assess = || encoder.assess(&ready);
        let given = self.pool.as_ref().map_or_else(assess, |pool| pool.install(assess))?;
        places.into_iter().zip(given).for_each(|(place, opinion)| opinions[place] = opinion.map(as_published));
        Ok(opinions)
    }

    /// The same for a command, which waits for each base that it needs, and says once if it cannot have one.
    pub fn assess_waiting<A: Default + Sync>(
        &self,
        questions: &[(&WholeThread<A>, bool)],
    ) -> Result<Vec<Option<Opinion>>> {
        for &(_, is_english) in questions {
            self.tried[usize::from(is_english)].get_or_init(|| {
                if let Err(cause) = self.prepare(is_english) {
                    warn!("going on with the fast model alone, as --fast does: {cause:#}");
                }
            });
        }
        self.assess(questions)
    }

    /// Adds its opinion to the grounds of each thread in `scope`, and says what came of that.
    pub fn consult<A: Default + Sync>(
        &self,
        scope: Scope,
        threads: &[&WholeThread<A>],
        grounds: &mut [Grounds],
        (model, settings): (&Model, &Settings),
    ) -> Result<Vec<Option<Consulted>>> {
        if scope == Scope::Everything {
            self.prepare(true)?;
        }
        let places = Vec::from_iter((0..threads.len()).filter(|&at| scope.covers(&grounds[at], model, settings)));
        let questions = Vec::from_iter(places.iter().map(|&at| (threads[at], grounds[at].reading.is_english)));
        let mut consulted = vec![None; threads.len()];
        for (at, opinion) in places.into_iter().zip(self.assess_waiting(&questions)?) {
            grounds[at].consider(opinion.as_ref(), model);
            consulted[at] = Some(Consulted::of(&grounds[at]));
        }
        Ok(consulted)
    }
}

/// Rounded as an `assessment` event would have it, so that asking in place and asking through Kafka end alike.
fn as_published(opinion: Opinion) -> Opinion {
    let round = |probability: f32| rounded(probability.into()) as f32;
    Opinion { p_subjective: round(opinion.p_subjective), p_no_question: opinion.p_no_question.map(round), ..opinion }
}
