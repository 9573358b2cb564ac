use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use clap::Parser;
use serde::Serialize;

use super::{Cli, Context};
use crate::intake::Labels;
use crate::lab::baselines::features::Unit;
use crate::lab::baselines::{Classifier, MethodOptions};
use crate::lab::evaluation::document::Document;
use crate::lab::evaluation::{Report, Run, Sample, Stage};
use crate::lab::training::Options;
use crate::review::predict_routes;
use crate::runtime::ModelReplica;
use crate::settings::Settings;

/// The shares of the training threads in a learning curve, before the whole.
const CURVE: [f64; 5] = [0.05, 0.1, 0.2, 0.4, 0.7];

/// Score a model or a method on labelled threads
#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("training").multiple(true)))]
pub struct Args {
    /// Labelled threads as JSON Lines, CSV or TSV, compressed or not; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A model file, instead of the built-in model
    #[arg(long, value_name = "FILE", conflicts_with_all = ["method", "training"])]
    model: Option<PathBuf>,
    /// Use the answers and social signals too
    #[arg(long)]
    with_answers: bool,
    #[command(flatten)]
    tiers: super::Tiers,
    /// Cross-validate a method: train on all folds but one, and score that one
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u16).range(2..=100), group = "training")]
    folds: Option<u16>,
    /// Threads to train on and not to score. May be repeated
    #[arg(long, value_name = "FILE", group = "training")]
    train: Vec<PathBuf>,
    /// Labels for training threads that lack one, as in `train`
    #[arg(long, value_name = "FILE", requires = "training")]
    labels: Vec<PathBuf>,
    /// Also train on growing shares of the threads
    #[arg(long, requires = "training")]
    learning_curve: bool,
    /// A rival on the same threads: a model file, `built-in`, or options such as '--method svm' or '--set KEY=VALUE'
    #[arg(long, value_name = "RIVAL", allow_hyphen_values = true, value_parser = Rival::from_text)]
    against: Option<Rival>,
    /// Write each thread's label, fold and probability to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    predictions: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    method: MethodOptions,
}

#[derive(clap::Args)]
pub(super) struct Output {
    /// Print JSON instead of tables
    #[arg(long)]
    json: bool,
    /// Also write a self-contained HTML report with plots; with -, print only that
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

/// One that names no model or method is the subject under other settings.
#[derive(Clone, Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct Rival {
    #[arg(skip)]
    text: String,
    #[arg(long, conflicts_with = "method")]
    model: Option<PathBuf>,
    #[arg(long, value_parser = super::key_and_value)]
    set: Vec<(String, String)>,
    #[command(flatten)]
    method: MethodOptions,
}

#[derive(Clone, Copy)]
enum Subject<'a> {
    /// Nothing stands for the built-in model.
    Stored(Option<&'a Path>),
    Trained(&'a MethodOptions),
}

impl Args {
    pub(super) fn run(self, Context { settings, bad_lines, .. }: &Context) -> Result<()> {
        let subject = match self.trains() {
            true => Subject::Trained(&self.method),
            false => Subject::Stored(self.model.as_deref().or(settings.model.path())),
        };
        ensure!(
            !(self.tiers.encoder && self.trains()),
            "--encoder scores a stored model: leave out --folds and --train"
        );
        self.check(&self.method)?;
        let rival = self.against.as_ref().map(|rival| {
            self.check(&rival.method)?;
            anyhow::Ok((rival, rival.settings()?))
        });
        let rival = rival.transpose().context("in --against")?;
        let mut labels = Labels::default();
        self.labels.iter().try_for_each(|path| labels.read(path, bad_lines))?;
        let sample = Sample::read(&self.files, &self.train, self.folds.map(usize::from), bad_lines)?;
        if let leaked @ 1.. = sample.leaked() {
            eprintln!("warning: {leaked} scored threads have a twin among those trained on, which flatters the scores");
        }
        let run = |subject, settings: &Settings, share| {
            self.predict(
                subject,
                &sample,
                settings,
                &Options { signals: settings.signals.clone(), labels: labels.clone() },
                share,
            )
        };
        let main = run(subject, settings, 1.0)?;
        labels.warn_of_unjoined();
        let rival = rival.map(|(rival, settings)| {
            anyhow::Ok(Run { name: rival.text.clone(), ..run(rival.subject().unwrap_or(subject), &settings, 1.0)? })
        });
        let mut curve = Vec::new();
        if self.learning_curve {
            curve = CURVE.iter().map(|&share| Ok((share, run(subject, settings, share)?))).collect::<Result<_>>()?;
            curve.push((1.0, main.clone()));
        }
        let report = Report::new(&sample, &main, rival.transpose()?.as_ref(), &curve, settings);
        if let Some(path) = &self.predictions {
            crate::stored::write_file(path, &main.json_lines(&sample, &settings.routing)?)?;
        }
        self.output.write(&report.document(), &report)
    }

    fn trains(&self) -> bool {
        self.folds.is_some() || !self.train.is_empty()
    }

    fn check(&self, method: &MethodOptions) -> Result<()> {
        ensure!(method.method.is_none() || self.trains(), "a --method must be trained: add --folds K or --train FILE");
        method.validate()
    }

    fn predict(
        &self,
        subject: Subject,
        sample: &Sample,
        settings: &Settings,
        options: &Options,
        share: f64,
    ) -> Result<Run> {
        let (name, reads_answers, predictions) = match subject {
            Subject::Stored(path) => {
                let name = path.map_or("the built-in model".into(), |path| path.display().to_string());
                match &Classifier::load(path)? {
                    Classifier::Model(model) => {
                        let scope = self.tiers.scope(settings);
                        let (predictions, reviewed) = predict_routes(model, &sample.threads(), scope, settings)?;
                        let name = format!("{name} ({})", ModelReplica::first_name(model)?);
                        let name = if reviewed == 0 { name } else { format!("{name} with {reviewed} second opinions") };
                        (name, false, predictions)
                    }
                    classifier @ Classifier::Baseline(baseline, _) => {
                        ensure!(!self.tiers.encoder, "--encoder needs a model that the daemon can run");
                        (name, baseline.reads_answers(), classifier.predict(&sample.threads(), &options.signals))
                    }
                }
            }
            Subject::Trained(method) => {
                let predictions = sample.cross_validate(share, |training, held_out| {
                    Ok(method.fit(training, options)?.predict(held_out, &options.signals))
                });
                (method.summary(), method.unit != Unit::Question, predictions?)
            }
        };
        let stage = if self.with_answers || reads_answers { Stage::WithAnswers } else { Stage::Question };
        Ok(Run { name, stage, predictions })
    }
}

impl Rival {
    const BUILT_IN: &str = "built-in";

    fn from_text(text: &str) -> Result<Self, String> {
        let words = if text.starts_with('-') { shlex::split(text) } else { Some(vec![format!("--model={text}")]) };
        let rival = Self::try_parse_from(words.ok_or("a quote is not closed")?).map_err(|error| {
            let message = error.to_string();
            message.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default().to_owned()
        })?;
        Ok(Self { text: text.into(), ..rival })
    }

    fn subject(&self) -> Option<Subject<'_>> {
        let stored = self.model.as_deref().map(|path| Subject::Stored((path != Self::BUILT_IN).then_some(path)));
        stored.or(self.method.method.map(|_| Subject::Trained(&self.method)))
    }

    /// The command's own settings, with the rival's on top.
    fn settings(&self) -> Result<Settings> {
        let mut cli = Cli::try_parse()?;
        cli.set.extend(self.set.iter().cloned());
        cli.settings()
    }
}

impl Output {
    pub(super) fn write(&self, document: &Document, json: &impl Serialize) -> Result<()> {
        let mut out = super::stdout();
        if self.html.as_deref() != Some(Path::new("-")) {
            if self.json { crate::contract::json::write_line(&mut out, json) } else { write!(out, "{document}") }?;
        }
        // A closed pipe must not cost the report, nor a bad path the figures.
        let printed = out.flush();
        self.html.iter().try_for_each(|path| crate::stored::write_file(path, document.html().as_bytes()))?;
        Ok(printed?)
    }
}
