//! `askroute label`: chooses questions, shows them to a person, and takes the labels back.

mod choice;
mod prompt;
mod sheet;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::Context;
use crate::contract::json::write_line;
use crate::contract::{Change, Event, Id, Judge, Judgement, LabelOrigin, Labelling};
use crate::intake::read_threads;
use crate::kafka::{Cluster, Publisher};
use crate::model::thread::WholeThread;
use crate::settings::Settings;
use crate::stored::write_file;
use choice::Choice;

/// Label the questions that the model would learn most from, and a random sample that measures it
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the questions one by one, and publish each label at once. With --from, print it as an event
    Ask(Choice),
    /// Write the questions to a CSV file, for a spreadsheet
    Pick {
        #[command(flatten)]
        choice: Choice,
        /// The file to write, which must not exist yet
        #[arg(long, short, value_name = "FILE", default_value = "-")]
        output: PathBuf,
        /// Separate cells with semicolons, as spreadsheets expect where the comma is the decimal mark
        #[arg(long)]
        semicolons: bool,
    },
    /// Publish the labels of a file from `pick`
    Submit {
        sheet: PathBuf,
        /// Print the events instead, as `askroute process` reads them
        #[arg(long)]
        print: bool,
    },
    /// Write the labelled threads that still have their text, for `askroute train` or `evaluate`
    Export {
        #[arg(long, short, value_name = "FILE", default_value = "-")]
        output: PathBuf,
        /// Take the teacher's labels too
        #[arg(long, conflicts_with = "from")]
        with_teacher: bool,
        /// Take the threads from this file, and not from the cluster
        #[arg(long, value_name = "FILE", requires = "sheet")]
        from: Option<PathBuf>,
        /// The file from `pick --from` that has their labels
        #[arg(long, value_name = "FILE", requires = "from")]
        sheet: Option<PathBuf>,
    },
}

/// What a label will be about, and why its question was chosen.
#[derive(Clone, Debug, PartialEq)]
struct Ticket {
    thread: Id,
    revision: Option<u32>,
    origin: LabelOrigin,
}

impl Ticket {
    fn labelled(&self, orientation: Judgement) -> Event {
        let (community, question_id) = self.thread.split();
        let change = Change::Label(Labelling { orientation, origin: self.origin, revision: self.revision });
        Event { change, question_id, community, occurred_at: None }
    }
}

/// Where labels go.
enum Outlet {
    /// The topic is one of ours, since the platform's own may hold another format.
    Kafka(Publisher, String),
    Stdout,
}

impl Outlet {
    fn new(prints: bool, settings: &Settings) -> Result<Self> {
        if prints {
            return Ok(Self::Stdout);
        }
        let cluster = Cluster::connect(settings)?;
        cluster.require_topic(&cluster.topics.forward)?;
        Ok(Self::Kafka(Publisher::new(&cluster)?, cluster.topics.forward.clone()))
    }

    fn send(&self, events: &[Event]) -> Result<()> {
        let Self::Kafka(publisher, topic) = self else {
            let mut out = super::stdout();
            events.iter().try_for_each(|event| write_line(&mut out, event))?;
            return Ok(out.flush()?);
        };
        events.iter().try_for_each(|event| publisher.publish_to(topic, event))?;
        Ok(publisher.flush()?)
    }
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let Context { settings, bad_lines, .. } = context;
        match self.action {
            Action::Ask(choice) => {
                ensure!(
                    choice.from.as_deref() != Some(Path::new("-")),
                    "your labels come on standard input, so give --from a file"
                );
                let (questions, outlet) = (choice.choose(context)?, Outlet::new(choice.from.is_some(), settings)?);
                let given =
                    prompt::ask(&questions, &mut io::stdin().lock(), &mut io::stderr(), |it| outlet.send(&[it]))?;
                eprintln!("\nlabelled {given} of {} questions", questions.len());
            }
            Action::Pick { choice, output, semicolons } => {
                ensure!(!output.is_file(), "{} exists, and may hold labels: choose another name", output.display());
                let questions = choice.choose(context)?;
                write_file(&output, sheet::write(&questions, if semicolons { ";" } else { "," })?.as_bytes())?;
                eprintln!(
                    "{} questions: put subjective or objective in `label`, then run `askroute label submit`",
                    questions.len()
                );
            }
            Action::Submit { sheet, print } => {
                let labels = sheet::read(&sheet, bad_lines)?;
                let events = Vec::from_iter(labels.iter().map(|(ticket, judgement)| ticket.labelled(*judgement)));
                Outlet::new(print, settings)?.send(&events)?;
                eprintln!("sent {} labels", events.len());
            }
            Action::Export { output, with_teacher, from, sheet } => {
                let threads = match from.zip(sheet) {
                    Some((from, sheet)) => labelled_in_file(from, &sheet, context)?,
                    None => labelled_in_cluster(with_teacher, settings)?,
                };
                ensure!(!threads.is_empty(), "no thread has both a label and its text");
                let mut lines = Vec::new();
                threads.iter().try_for_each(|thread| write_line(&mut lines, thread))?;
                write_file(&output, &lines)?;
                eprintln!("exported {} labelled threads", threads.len());
            }
        }
        Ok(())
    }
}

fn labelled_in_file(threads: PathBuf, sheet: &Path, Context { bad_lines, .. }: &Context) -> Result<Vec<WholeThread>> {
    let labels = sheet::read(sheet, bad_lines)?.into_iter();
    let labels = BTreeMap::from_iter(labels.map(|(ticket, judgement)| (ticket.thread, judgement.orientation())));
    let labelled = read_threads(&[threads], bad_lines)?.into_iter().filter_map(|thread| {
        let label = labels.get(&thread.key()?).map_or(thread.label, |label| *label)?;
        Some(WholeThread { label: Some(label), ..thread })
    });
    Ok(labelled.collect())
}

fn labelled_in_cluster(with_teacher: bool, settings: &Settings) -> Result<Vec<WholeThread>> {
    let cluster = Cluster::connect(settings)?;
    let mut statuses = cluster.thread_statuses()?;
    statuses.retain(|_, status| status.label.is_some_and(|(_, judge)| with_teacher || judge == Judge::Person));
    let threads = cluster.inspect(|thread| statuses.contains_key(thread))?.into_iter();
    let label = |key: &Id| Some(statuses.get(key)?.label?.0);
    Ok(threads.map(|(key, inspected)| WholeThread { label: label(&key), ..inspected.thread }).collect())
}
