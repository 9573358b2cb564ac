//! The command line: one file per command.

mod backup;
mod check;
mod classify;
mod completions;
mod dead_letters;
mod demo;
mod download;
#[cfg(feature = "lab")]
mod evaluate;
mod import;
mod label;
mod model;
mod process;
#[cfg(feature = "lab")]
mod reproduce;
mod reshard;
mod restore;
mod review;
mod run;
mod schema;
mod show;
mod terminal;
#[cfg(feature = "lab")]
mod train;
mod try_model;
mod webhooks;

use std::io::{self, BufWriter, StdoutLock};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::intake::{BadLines, SomeLinesRefused};
use crate::review::Scope;
use crate::settings::Settings;

const AFTER_HELP: &str = "\
Settings come from the defaults, then --config, then ASKROUTE__SECTION__KEY in the environment, then flags.

Exit codes: 0 success, 1 failure, 2 wrong usage or settings, 3 some lines were refused and the rest were used.";

/// Routes community questions: subjective ones to people, objective ones to factual QA.
#[derive(Parser)]
#[command(version, after_help = AFTER_HELP)]
struct Cli {
    /// A TOML file of settings
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Kafka brokers, separated by commas [setting: kafka.brokers]
    #[arg(long, global = true, value_name = "HOST:PORT")]
    brokers: Option<String>,
    /// Overrides one setting, as in --set routing.threshold=0.6
    #[arg(long, global = true, value_name = "KEY=VALUE", value_parser = key_and_value)]
    set: Vec<(String, String)>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Args),
    Demo(demo::Args),
    Webhooks(webhooks::Args),
    Import(import::Args),
    Process(process::Args),
    Classify(classify::Args),
    #[cfg(feature = "lab")]
    Train(train::Args),
    Show(show::Args),
    Label(label::Args),
    Model(model::Args),
    Reshard(reshard::Args),
    Backup(backup::Args),
    Restore(restore::Args),
    Review(review::Args),
    Download(download::Args),
    DeadLetters(dead_letters::Args),
    Check(check::Args),
    Schema(schema::Args),
    Completions(completions::Args),
    #[cfg(feature = "lab")]
    Evaluate(Box<evaluate::Args>),
    #[cfg(feature = "lab")]
    Reproduce(reproduce::Args),
}

/// Which models a command asks. By default the fast one, and the encoder where that is uncertain, as in the daemon.
#[derive(clap::Args)]
struct Tiers {
    /// Leave the second opinion out: less accurate, and far faster
    #[arg(long, conflicts_with = "encoder")]
    fast: bool,
    /// Get the encoder's opinion of every question, not only of the uncertain ones
    #[arg(long)]
    encoder: bool,
}

impl Tiers {
    fn scope(&self, settings: &Settings) -> Scope {
        Scope::of(self.fast, self.encoder, settings)
    }
}

/// What every command gets.
struct Context {
    settings: Settings,
    /// Whether `--brokers` was given.
    brokers_given: bool,
    bad_lines: BadLines,
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let context = match cli.context() {
        Ok(context) => context,
        Err(error) => return fail(&error, 2),
    };
    let result = match cli.command {
        Command::Run(args) => args.run(&context),
        Command::Demo(args) => args.run(&context),
        Command::Process(args) => args.run(&context),
        Command::Reshard(args) => args.run(&context),
        Command::Backup(args) => args.run(&context),
        Command::Restore(args) => args.run(&context),
        Command::Review(args) => args.run(&context),
        Command::Download(args) => args.run(&context),
        Command::Show(args) => args.run(&context),
        Command::Label(args) => args.run(&context),
        Command::Model(args) => args.run(&context),
        Command::DeadLetters(args) => args.run(&context),
        Command::Classify(args) => args.run(&context),
        Command::Webhooks(args) => args.run(&context),
        Command::Import(args) => args.run(&context),
        #[cfg(feature = "lab")]
        Command::Train(args) => args.run(&context),
        Command::Check(args) => args.run(&context),
        Command::Schema(args) => args.run(),
        Command::Completions(args) => args.run(),
        #[cfg(feature = "lab")]
        Command::Evaluate(args) => args.run(&context),
        #[cfg(feature = "lab")]
        Command::Reproduce(args) => args.run(&context),
    };
    match result.and_then(|()| Ok(context.bad_lines.verdict()?)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => fail(&error, if error.is::<SomeLinesRefused>() { 3 } else { 1 }),
    }
}

impl Cli {
    fn settings(&self) -> Result<Settings> {
        let mut flags: Vec<_> = self.set.iter().map(|(key, value)| (key.as_str(), value.clone())).collect();
        flags.extend(self.brokers.clone().map(|brokers| ("kafka.brokers", brokers)));
        Settings::load(self.config.as_deref(), &flags)
    }

    fn context(&self) -> Result<Context> {
        let settings = self.settings()?;
        if matches!(self.command, Command::Webhooks(_)) {
            settings.webhooks.check()?;
        }
        if !matches!(self.command, Command::Demo(_)) {
            crate::telemetry::start_logs(&settings.log)?;
        }
        Ok(Context { settings, brokers_given: self.brokers.is_some(), bad_lines: BadLines::default() })
    }
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("write it as section.key=value")
}

fn stdout() -> BufWriter<StdoutLock<'static>> {
    BufWriter::with_capacity(64 * 1024, io::stdout().lock())
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>()).any(|io| io.kind() == io::ErrorKind::BrokenPipe)
}

fn fail(error: &anyhow::Error, code: u8) -> ExitCode {
    eprintln!("askroute: {error:#}");
    code.into()
}
