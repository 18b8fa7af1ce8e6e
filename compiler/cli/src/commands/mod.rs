//! The command line: one file a command, each with its `Args` and its `run`.

mod check;
mod completions;
mod explain;
mod import;

use clap::{Parser, Subcommand};
use miette::Result;

/// Compiles declared warehouse loads to safe, fast SQL scripts.
#[derive(Parser)]
#[command(name = "etlc", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Report every problem in a project
    Check(check::Args),
    /// Explain a diagnostic or a refusal
    Explain(explain::Args),
    /// Write .etl files from mapping sheets, CREATE TABLE scripts or a database
    Import(import::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
}

impl Cli {
    pub fn run(self) -> Result<()> {
        match self.command {
            Command::Check(args) => check::run(args),
            Command::Explain(args) => explain::run(args),
            Command::Import(args) => import::run(args),
            Command::Completions(args) => completions::run(args),
        }
    }
}
