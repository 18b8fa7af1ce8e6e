//! How a command fails: status 1 for errors in the project or a failed load, 2 for a wrong call.

use std::{fmt, io, process::ExitCode};

use clap::error::{ContextKind, ContextValue};
use miette::{Diagnostic, MietteHandlerOpts, Report, Result};

#[derive(Debug)]
enum Failure {
    Usage(String),
    Reported,
}

/// A wrong call.
pub fn usage(message: impl Into<String>) -> Report {
    Failure::Usage(message.into()).into()
}

/// A failure whose causes have already been printed.
pub fn reported() -> Report {
    Failure::Reported.into()
}

/// Writes to standard output. A reader that has gone, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    match io::Write::write_all(&mut io::stdout().lock(), text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => miette::bail!("cannot write the output: {error}"),
        _ => Ok(()),
    }
}

/// A URL that is given in the wrong place may hold a password, so the error must not repeat it.
pub fn without_urls(mut error: clap::Error) -> clap::Error {
    for kind in [ContextKind::InvalidArg, ContextKind::InvalidValue, ContextKind::InvalidSubcommand] {
        if error.get(kind).is_some_and(|value| value.to_string().contains("://")) {
            error.insert(kind, ContextValue::String("a URL".to_owned()));
            error.remove(ContextKind::Suggested);
        }
    }
    error
}

/// Keeps each message on one line, where logs and `grep` find it.
pub fn install_handler() {
    let _ = miette::set_hook(Box::new(|_| Box::new(MietteHandlerOpts::new().wrap_lines(false).build())));
}

/// Prints the failure, if there is one to print.
pub fn exit_code(outcome: Result<()>) -> ExitCode {
    let Err(report) = outcome else { return ExitCode::SUCCESS };
    let failure = report.downcast_ref::<Failure>();
    if !matches!(failure, Some(Failure::Reported)) {
        eprint!("{report:?}");
    }
    ExitCode::from(if matches!(failure, Some(Failure::Usage(_))) { 2 } else { 1 })
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Usage(message) => message,
            Self::Reported => "failed",
        })
    }
}

impl std::error::Error for Failure {}

impl Diagnostic for Failure {}
