//! Whatever `train` can make, behind one face.

use std::path::Path;

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::Baseline;
use super::features::Scratch;
use crate::model::thread::WholeThread;
use crate::model::{BASELINE_FORMAT, Evidence, Model};
use crate::review::Prediction;
use crate::settings::SignalSettings;
use crate::stored;

pub enum Classifier {
    Model(Box<Model>),
    /// With the reason why the daemon cannot run it.
    Baseline(Baseline, &'static str),
}

impl From<Baseline> for Classifier {
    fn from(baseline: Baseline) -> Self {
        baseline.to_model().map_or_else(|obstacle| Self::Baseline(baseline, obstacle), Self::from)
    }
}

impl From<Model> for Classifier {
    fn from(model: Model) -> Self {
        Self::Model(Box::new(model))
    }
}

impl Classifier {
    /// The model or baseline in this file, or the built-in model.
    pub fn load(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else { return Ok(Model::load(None)?.into()) };
        let bytes = stored::read_file(path)?;
        let classifier = match BASELINE_FORMAT.matches(&bytes) {
            true => Baseline::from_bytes(&bytes).map(Self::from),
            false => Model::from_bytes(&bytes).map(Self::from),
        };
        classifier.with_context(|| path.display().to_string())
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        match self {
            Self::Model(model) => model.save(path),
            Self::Baseline(baseline, obstacle) => {
                stored::write_file(path, &baseline.to_bytes()?)?;
                eprintln!("classify and evaluate can use {}. The daemon cannot: {obstacle}.", path.display());
                Ok(())
            }
        }
    }

    pub fn predict(&self, threads: &[&WholeThread], settings: &SignalSettings) -> Vec<Prediction> {
        let predict = |scratch: &mut Scratch, &thread: &&WholeThread| match self {
            Self::Model(model) => {
                let whole = Evidence::of_thread(thread, model, settings, &mut scratch.engine);
                let judge = |evidence| model.of(thread.community_key()).judge(&evidence, settings).p_subjective;
                Prediction { question: judge(whole.question_alone()), thread: judge(whole), basis: None }
            }
            Self::Baseline(baseline, _) => {
                let whole = baseline.p_subjective(thread, scratch);
                let unanswered = || WholeThread { answers: Vec::new(), ..thread.clone() };
                let question = baseline.reads_answers().then(|| baseline.p_subjective(&unanswered(), scratch));
                Prediction { question: question.unwrap_or(whole), thread: whole, basis: None }
            }
        };
        threads.par_iter().map_init(Scratch::default, predict).collect()
    }
}
