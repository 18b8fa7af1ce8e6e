//! The lineage site of an .etl project: static files that work from disk.
//!
//! The pages are drawn by the scripts in `assets/`, from the data that this crate writes beside them.

mod data;
mod mermaid;
mod steps;

use etlc_compiler::{
    backend::Backend,
    describe,
    ir::{Lineage, Load, LoadId, Program},
    source::SourceFile,
};
pub use mermaid::mermaid;
use rayon::prelude::*;
use serde::Serialize;

/// The page to open.
pub const INDEX: &str = "index.html";

/// The folder of every other file.
pub const FOLDER: &str = "etlc";

/// Tells a page that this crate wrote from anyone else's.
pub const SIGNATURE: &str = r#"<meta name="generator" content="etlc docs">"#;

/// A page reads the SQL of this many loads at once.
const LOADS_PER_FILE: usize = 20;

macro_rules! assets {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../assets/", $name)))),*] };
}

const ASSETS: [(&str, &str); 7] =
    assets!["site.css", "common.js", "layout.js", "graph.js", "steps.js", "pages.js", "main.js"];

#[derive(Serialize)]
struct Detail<'a> {
    source: &'a str,
    /// What it does, in plain words.
    summary: Vec<String>,
    /// For each dialect.
    scripts: Vec<Vec<steps::Step>>,
}

/// The site's files, by their paths. `files` are those that the program's spans count in, with the paths to show.
pub fn site(title: &str, program: &Program, files: &[SourceFile], backends: &[Backend]) -> Vec<(String, String)> {
    let sources = data::Sources::new(files);
    let dialects = backends.iter().map(|backend| backend.dialect.name()).collect();
    let project = data::project(title, dialects, program, &Lineage::new(program), &sources);
    let mut out = vec![(format!("{FOLDER}/data.js"), script("window.etlcProject", &project))];
    out.par_extend(program.loads.par_chunks(LOADS_PER_FILE).enumerate().map(|(file, loads)| {
        let detail = |(id, load): (usize, &Load)| Detail {
            source: sources.declaration(load.span),
            summary: load.outputs.iter().flat_map(|output| describe::output(program, load, output)).collect(),
            scripts: backends.iter().map(|backend| steps::steps(&backend.load(LoadId(id as u32)))).collect(),
        };
        let details: Vec<_> = (file * LOADS_PER_FILE..).zip(loads).map(detail).collect();
        (format!("{FOLDER}/loads-{file}.js"), script(&format!("window.etlcDetails[{file}]"), &details))
    }));
    out.extend(ASSETS.map(|(name, text)| (format!("{FOLDER}/{name}"), text.to_owned())));
    out.push((INDEX.to_owned(), include_str!("../assets/index.html").to_owned()));
    out
}

/// Whether a path is that of a file with loads' SQL, of which an earlier, larger site may have left more.
pub fn is_file_of_loads(path: &str) -> bool {
    let number = path.strip_prefix(&format!("{FOLDER}/loads-")).and_then(|rest| rest.strip_suffix(".js"));
    number.is_some_and(|number| number.parse::<usize>().is_ok())
}

/// With `<` escaped, the data stays data even if a tool inlines it in a page.
fn script(variable: &str, value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).expect("the data has only text and numbers");
    format!("{variable} = {};\n", json.replace('<', "\\u003c"))
}
