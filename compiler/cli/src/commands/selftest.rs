use std::path::PathBuf;

use etlc_compiler::{ir::Name, selftest::Selftest};
use miette::Result;

use crate::{
    disk,
    failure::{print, usage},
    project,
};

#[derive(clap::Args)]
pub struct Args {
    /// The dialect to test
    #[arg(long, short, value_name = "DIALECT")]
    dialect: String,
    /// The scratch schema, perhaps after its catalog; it is created if it is absent
    #[arg(long, value_name = "NAME", default_value = "etlc_selftest")]
    schema: String,
    /// The file for the script [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Leave out client commands, for JDBC and other drivers
    #[arg(long)]
    plain: bool,
    /// Write a script that must fail, to show that a refusal stops the client
    #[arg(long)]
    refusal: bool,
}

pub fn run(args: Args) -> Result<()> {
    let schema: Vec<_> = args.schema.split('.').map(Name::bare).collect();
    if schema.len() > 2 || schema.iter().any(|part| part.text.is_empty()) {
        return Err(usage("give --schema as SCHEMA or CATALOG.SCHEMA"));
    }
    let selftest = Selftest::new(project::dialect(&args.dialect)?, &schema, args.plain);
    let script = if args.refusal { selftest.refusal() } else { selftest.script() }.to_string();
    match args.out {
        Some(path) => disk::write(&path, script.as_bytes()),
        None => print(&script),
    }
}
