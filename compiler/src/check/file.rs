//! The `file` property.

use etlc_grammar::ast;
use smol_str::SmolStr;

use super::{
    checker::Checker,
    options::{PROPERTY_OPTIONS, Setting, Settings},
};
use crate::{
    diagnostic::codes,
    ir::{File, FileFormat, PathPart, Value},
};

impl Checker<'_> {
    pub fn file(&mut self, path: &ast::Text, options: Option<&ast::Options>) -> Option<File> {
        let settings = self.settings(options, PROPERTY_OPTIONS, "file", None);
        let lowered = path.value.to_ascii_lowercase();
        let is_parquet = lowered.ends_with(".parquet") || lowered.ends_with(".pq");
        if let Some(entry) = settings.entries.first().filter(|_| is_parquet) {
            self.report(codes::BAD_FILE, entry.span, format!("a Parquet file has no `{}`", entry.name))
                .help("these options are for CSV files");
        }
        Some(File {
            delimiter: self.delimiter(&settings),
            encoding: (self.text_option(&settings, "encoding").map(|name| name.to_ascii_lowercase().into()))
                .filter(|name: &SmolStr| !matches!(name.as_str(), "utf8" | "utf-8")),
            null: self.text_option(&settings, "null").unwrap_or_default(),
            header: settings.get("header") != Some(&Setting::Flag(false)),
            format: if is_parquet { FileFormat::Parquet } else { FileFormat::Csv },
            span: self.span(path.span),
            path: self.path_parts(path)?,
        })
    }

    fn text_option(&mut self, settings: &Settings, name: &str) -> Option<SmolStr> {
        let entry = settings.entry(name)?;
        match &entry.setting {
            Setting::Literal(Value::Text(text)) if !text.contains(['\n', '\r']) => return Some(text.clone()),
            Setting::Error => {}
            _ => drop(self.report(codes::BAD_OPTION_VALUE, entry.span, format!("`{name}` takes a string of one line"))),
        }
        None
    }

    fn delimiter(&mut self, settings: &Settings) -> Option<char> {
        let text = self.text_option(settings, "delimiter")?;
        let delimiter = if text == "\\t" { Some('\t') } else { text.parse().ok().filter(|&own| own != '"') };
        if delimiter.is_none() {
            self.report(
                codes::BAD_OPTION_VALUE,
                settings.entry("delimiter")?.span,
                "a delimiter is one character, and no quote",
            )
            .help("write it like `';'`, or `'\\t'` for a tab");
        }
        delimiter
    }

    fn path_parts(&mut self, path: &ast::Text) -> Option<Vec<PathPart>> {
        if path.value.trim().is_empty() || path.value.contains(char::is_control) {
            self.report(codes::BAD_FILE, path.span, "a path cannot be blank or hold a control character");
            return None;
        }
        let mut pieces = path.value.split('{');
        let mut parts = vec![PathPart::Text(pieces.next()?.into())];
        for piece in pieces {
            let (hole, rest) = piece.split_once('}').unwrap_or(("", piece));
            parts.push(match hole.to_ascii_lowercase().as_str() {
                "run_date" | "run_date:yyyy-mm-dd" => PathPart::IsoDate,
                "run_date:yyyymmdd" => PathPart::CompactDate,
                _ => {
                    self.report(codes::BAD_FILE, path.span, format!("a path cannot hold `{{{hole}}}`"))
                        .help("it may hold `{run_date}` or `{run_date:yyyymmdd}`");
                    return None;
                }
            });
            parts.push(PathPart::Text(rest.into()));
        }
        parts.retain(|part| !matches!(part, PathPart::Text(text) if text.is_empty()));
        Some(parts)
    }
}
