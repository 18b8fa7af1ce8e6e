use clap::CommandFactory;
use miette::Result;

use crate::failure::print;

#[derive(clap::Args)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::Cli::command(), "etlc", &mut script);
    print(&String::from_utf8_lossy(&script))
}
