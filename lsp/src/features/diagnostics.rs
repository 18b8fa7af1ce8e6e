//! The compiler's diagnostics in the protocol's form.

use etlc_compiler::diagnostic::Diagnostic as Problem;
use tower_lsp::lsp_types::*;

use super::Places;

const SOURCE: &str = "etlc";

pub fn convert(problem: &Problem, places: &mut Places) -> Diagnostic {
    let related = problem.related.iter().filter_map(|(span, label)| {
        Some(DiagnosticRelatedInformation { location: places.location(*span)?, message: label.clone() })
    });
    let related: Vec<_> = related.collect();
    Diagnostic {
        range: places.range(problem.span),
        severity: Some(if problem.is_error() { DiagnosticSeverity::ERROR } else { DiagnosticSeverity::WARNING }),
        code: Some(NumberOrString::String(problem.code.into())),
        source: Some(SOURCE.into()),
        message: problem.help.iter().fold(problem.message.clone(), |message, help| format!("{message}\nhelp: {help}")),
        related_information: (!related.is_empty()).then_some(related),
        ..Default::default()
    }
}

/// An error in a file as a whole, or at one point of it.
pub fn unplaced(message: &str, position: Option<etlc_project::Position>) -> Diagnostic {
    let start = position.map(|it| Position::new(it.line as u32 - 1, it.column as u32 - 1)).unwrap_or_default();
    Diagnostic {
        range: Range::new(start, start),
        severity: Some(DiagnosticSeverity::ERROR),
        source: Some(SOURCE.into()),
        message: message.into(),
        ..Default::default()
    }
}
