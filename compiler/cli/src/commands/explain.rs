use etlc_compiler::diagnostic::codes;
use miette::Result;

use crate::failure::{print, usage};

#[derive(clap::Args)]
pub struct Args {
    /// Such as E0201 or ETL_DUPLICATE_KEY [default: list them all]
    code: Option<String>,
}

pub fn run(args: Args) -> Result<()> {
    let Some(code) = args.code else {
        return print(&codes::all().map(|entry| format!("{:<21} {}\n", entry.code, entry.title)).collect::<String>());
    };
    let entry = codes::explain(code.trim());
    let entry = entry.ok_or_else(|| usage(format!("there is no code `{code}`; `etlc explain` lists them")))?;
    print(&format!("{}: {}\n\n{}\n", entry.code, entry.title, entry.body()))
}
