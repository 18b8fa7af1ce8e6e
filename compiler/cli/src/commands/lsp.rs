use etlc_lsp::Ending;
use miette::{IntoDiagnostic, Result};

use crate::failure::reported;

#[derive(clap::Args)]
pub struct Args {
    /// Accepted because some editors always pass it
    #[arg(long, hide = true)]
    stdio: bool,
}

pub fn run(_: Args) -> Result<()> {
    match etlc_lsp::serve().into_diagnostic()? {
        Ending::AfterShutdown => Ok(()),
        Ending::Abrupt => Err(reported()),
    }
}
