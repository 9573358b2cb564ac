use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::Context;
use crate::intake::Labels;
use crate::intake::read_threads;
use crate::lab::baselines::MethodOptions;
use crate::lab::training::{self, Options};
use crate::model::Model;
use crate::model::thread::WholeThread;
use crate::review::encoder;
use crate::{stored, telemetry};

/// Build a model from labelled threads
///
/// It learns on top of the built-in model, unless starting afresh does clearly better on held-out threads.
#[derive(clap::Args)]
pub struct Args {
    /// Threads as JSON Lines, CSV or TSV, compressed or not; - is standard input
    #[arg(required_unless_present = "blank", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Where to write the model
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// Labels for threads that lack one: a table of `id` with `label` or `p_subjective`. May be repeated
    #[arg(long, value_name = "FILE")]
    labels: Vec<PathBuf>,
    /// A model file to learn on top of, instead of the built-in model
    #[arg(long, value_name = "FILE", conflicts_with_all = ["from_scratch", "method", "encoder"])]
    model: Option<PathBuf>,
    /// Learn from these threads alone, as every --method does. Use it to test on data that the built-in model has seen
    #[arg(long, conflicts_with = "encoder")]
    from_scratch: bool,
    /// Fine-tune the encoder instead, for the setting encoder.path
    #[arg(long, conflicts_with = "method")]
    encoder: bool,
    /// Fine-tune the encoder for other languages than English, for the setting encoder.multilingual_path
    #[arg(long, requires = "encoder")]
    multilingual: bool,
    /// Write a model that knows nothing, and so learns online from signals and labels alone
    #[arg(long, conflicts_with_all = ["files", "labels", "encoder", "method"])]
    blank: bool,
    /// Train the screen that is built into the binary, with these files as the posts in other languages
    #[arg(long, value_name = "FILE", num_args = 1.., hide = true)]
    screen_against: Vec<PathBuf>,
    #[command(flatten)]
    method: MethodOptions,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        if self.blank {
            return Model::default().save(&self.output);
        }
        let mut labels = Labels::default();
        self.labels.iter().try_for_each(|path| labels.read(path, &context.bad_lines))?;
        self.train(labels.clone(), context).inspect(|()| labels.warn_of_unjoined())
    }

    fn train(self, labels: Labels, Context { settings, bad_lines, .. }: &Context) -> Result<()> {
        if !self.screen_against.is_empty() {
            let [english, foreign] = [&self.files, &self.screen_against].map(|files| read_threads(files, bad_lines));
            return stored::write_file(&self.output, &training::fit_screen(&english?, &foreign?, &labels)?.to_bytes()?);
        }
        if self.encoder {
            ensure!(settings.encoder.epochs > 0 || self.labels.is_empty(), "with encoder.epochs=0, leave out --labels");
            let threads = read_threads(&self.files, bad_lines)?;
            let file = encoder::train(&threads, &labels, &settings.encoder, !self.multilingual)?;
            return stored::write_file(&self.output, &file);
        }
        let options = Options { signals: settings.signals.clone(), labels };
        if self.method.method.is_some() {
            return self.method.fit_files(&self.files, &options, bad_lines)?.save(&self.output);
        }
        self.method.validate()?;
        let path = self.model.as_deref().or(settings.model.path());
        let start = (!self.from_scratch).then(|| Model::load(path)).transpose()?;
        let threads = read_threads(&self.files, bad_lines)?;
        let spinner = telemetry::progress("training", None);
        spinner.enable_steady_tick(Duration::from_millis(200));
        training::refine(start.as_ref(), &Vec::from_iter(&threads), &options)?.save(&self.output)?;
        drop(spinner);
        let start = match (start, path) {
            (None, _) => "nothing".into(),
            (Some(_), None) => "the built-in model".into(),
            (Some(_), Some(path)) => path.display().to_string(),
        };
        eprintln!("Learned from {}, starting from {start}.", census(&threads, &options.labels));
        Ok(())
    }
}

fn census(threads: &[WholeThread], labels: &Labels) -> String {
    let targets = Vec::from_iter(threads.iter().filter_map(|thread| labels.target(thread)));
    let subjective = targets.iter().filter(|&&target| target >= 0.5).count();
    let census = format!("{subjective} subjective and {} objective threads", targets.len() - subjective);
    match threads.len() - targets.len() {
        0 => census,
        unlabelled => format!("{census} (and left out {unlabelled} with no label)"),
    }
}
