//! Diagnostics for programs: JSON, GitHub's annotations and SARIF.

use std::collections::{BTreeSet, HashMap};

use etlc_compiler::{
    diagnostic::{Diagnostic, Severity, codes},
    source::{FileId, SourceFile, Span},
};
use serde::Serialize;
use serde_json::{Value, json};

/// A diagnostic with lines and columns in place of spans.
#[derive(Serialize)]
pub struct Finding {
    code: &'static str,
    severity: Severity,
    message: String,
    #[serde(flatten)]
    place: Place,
    help: Option<String>,
    related: Vec<Related>,
}

/// Lines and columns count from 1, and columns count characters.
#[derive(Serialize)]
struct Place {
    file: String,
    line: usize,
    column: usize,
    end_line: usize,
    end_column: usize,
}

#[derive(Serialize)]
struct Related {
    message: String,
    #[serde(flatten)]
    place: Place,
}

impl Finding {
    pub fn all(files: &[SourceFile], diagnostics: &[Diagnostic]) -> Vec<Self> {
        let mut line_starts = HashMap::<FileId, Vec<usize>>::new();
        let mut place = |span: Span| {
            let SourceFile { path, text } = &files[span.file.0 as usize];
            let starts = line_starts.entry(span.file).or_insert_with(|| {
                std::iter::once(0).chain(text.match_indices('\n').map(|(index, _)| index + 1)).collect()
            });
            let [(line, column), (end_line, end_column)] = [span.start, span.end].map(|offset| {
                let offset = text.floor_char_boundary(offset as usize);
                let line = starts.partition_point(|&start| start <= offset);
                (line, text[starts[line - 1]..offset].trim_start_matches('\u{feff}').chars().count() + 1)
            });
            Place { file: path.to_string(), line, column, end_line, end_column }
        };
        let finding = |diagnostic: &Diagnostic| Self {
            code: diagnostic.code,
            severity: diagnostic.severity,
            message: diagnostic.message.clone(),
            place: place(diagnostic.span),
            help: diagnostic.help.clone(),
            related: (diagnostic.related.iter())
                .map(|(span, message)| Related { message: message.clone(), place: place(*span) })
                .collect(),
        };
        diagnostics.iter().map(finding).collect()
    }

    /// A file that could not be read at all.
    pub fn unreadable(error: &etlc_project::Error) -> Self {
        let file = error.path.display().to_string();
        let (line, column) = error.position.map_or((1, 1), |it| (it.line, it.column));
        Self {
            code: "unreadable",
            severity: Severity::Error,
            message: error.message.clone(),
            place: Place { file, line, column, end_line: line, end_column: column },
            help: None,
            related: Vec::new(),
        }
    }

    fn full_message(&self) -> String {
        self.help.iter().fold(self.message.clone(), |message, help| format!("{message}\nhelp: {help}"))
    }
}

pub fn json(findings: &[Finding]) -> String {
    serde_json::to_string_pretty(findings).expect("findings are plain data") + "\n"
}

/// Workflow commands, which GitHub Actions shows on the changed lines.
pub fn for_github(findings: &[Finding]) -> String {
    let escape = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let command = |finding: &Finding| {
        let Place { file, line, column, end_line, end_column } = &finding.place;
        let level = if finding.severity == Severity::Error { "error" } else { "warning" };
        let file = escape(file).replace(':', "%3A").replace(',', "%2C");
        let end = if line == end_line { format!("endColumn={end_column}") } else { format!("endLine={end_line}") };
        let (code, message) = (finding.code, escape(&finding.full_message()));
        format!("::{level} file={file},line={line},col={column},{end},title={code}::{message}\n")
    };
    findings.iter().map(command).collect()
}

/// SARIF 2.1.0, for code scanning.
pub fn sarif(findings: &[Finding]) -> String {
    let used: BTreeSet<_> = findings.iter().map(|finding| finding.code).collect();
    let rules = used.into_iter().filter_map(codes::explain).map(|rule| {
        json!({
            "id": rule.code,
            "shortDescription": { "text": rule.title },
            "help": { "text": rule.body(), "markdown": rule.body() },
        })
    });
    let results = findings.iter().map(|finding| {
        let related = finding.related.iter().enumerate().map(|(id, related)| {
            json!({ "id": id, "message": { "text": related.message }, "physicalLocation": location(&related.place) })
        });
        json!({
            "ruleId": finding.code,
            "level": finding.severity,
            "message": { "text": finding.full_message() },
            "locations": [{ "physicalLocation": location(&finding.place) }],
            "relatedLocations": related.collect::<Value>(),
        })
    });
    let driver = json!({ "name": "etlc", "version": env!("CARGO_PKG_VERSION"), "rules": rules.collect::<Value>() });
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{ "tool": { "driver": driver }, "columnKind": "unicodeCodePoints", "results": results.collect::<Value>() }],
    });
    format!("{log:#}\n")
}

fn location(place: &Place) -> Value {
    let encode =
        |part: &str| url::form_urlencoded::byte_serialize(part.as_bytes()).collect::<String>().replace('+', "%20");
    let relative = || place.file.split(std::path::is_separator).map(encode).collect::<Vec<_>>().join("/");
    json!({
        "artifactLocation": { "uri": url::Url::from_file_path(&place.file).map_or_else(|()| relative(), String::from) },
        "region": {
            "startLine": place.line,
            "startColumn": place.column,
            "endLine": place.end_line,
            "endColumn": place.end_column,
        },
    })
}
