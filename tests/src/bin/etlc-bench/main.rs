//! Benchmarks: `cargo run --release --bin etlc-bench -- NAME [ARGUMENT…]`.

mod adopt;
mod editor;
mod project;

use std::process::ExitCode;

const USAGE: &str = "usage: etlc-bench adopt [KEEP.xlsx] | editor [LOADS…]";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let sizes = arguments.iter().skip(1).map(|size| size.parse()).collect::<Result<Vec<usize>, _>>();
    match (arguments.first().map(String::as_str), sizes) {
        (Some("adopt"), _) => return adopt::run(&arguments[1..]),
        (Some("editor"), Ok(sizes)) => editor::run(&sizes),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    }
    ExitCode::SUCCESS
}
