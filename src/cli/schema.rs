use std::io::Write;

use anyhow::Result;

use crate::contract::{Decision, Event, Withdrawal, Work, schema};

/// Print the JSON Schema of a kind of record
#[derive(clap::Args)]
pub struct Args {
    record: Schema,
}

#[derive(Clone, clap::ValueEnum)]
enum Schema {
    /// What platforms publish on the input topics
    Event,
    /// What the decisions topic holds
    Decision,
    /// What the route and review topics hold
    Work,
    /// What the withdrawn topic holds
    Withdrawal,
}

impl Args {
    pub(super) fn run(self) -> Result<()> {
        let schema = match self.record {
            Schema::Event => schema::of_input::<Event>(),
            Schema::Decision => schema::of_output::<Decision>(),
            Schema::Work => schema::of_output::<Work>(),
            Schema::Withdrawal => schema::of_output::<Withdrawal>(),
        };
        Ok(writeln!(std::io::stdout(), "{}", serde_json::to_string_pretty(&schema)?)?)
    }
}
