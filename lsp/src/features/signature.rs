//! The parameters of the function whose brackets hold the cursor.

use etlc_compiler::check::Overload;
use etlc_grammar::Rule;
use tower_lsp::lsp_types::*;

use super::{Doc, cursor::Cursor, markdown};

pub fn help(doc: &Doc, offset: u32) -> Option<SignatureHelp> {
    let cursor = Cursor::new(doc, offset)?;
    let (name, arguments, overloads) =
        cursor.ancestors().filter(|it| it.rule == Rule::arguments).find_map(|arguments| {
            let name = cursor.tree.nodes.iter().rfind(|it| it.span.start < arguments.span.start)?.path.as_ref()?.last();
            let overloads = cursor.catalog.overloads(&name.text);
            (!overloads.is_empty()).then_some((name, arguments, overloads))
        })?;
    let argument = cursor.children(arguments).filter(|it| it.rule == Rule::expr).skip(1).count();
    let chosen = doc.occurrence(name.span.start).map(|it| it.definition);
    let takes_it = |it: &Overload| {
        argument < it.syntax.params.len().max(1) || it.syntax.params.last().is_some_and(|last| last.variadic)
    };
    let active = (0..overloads.len())
        .filter(|&at| takes_it(&overloads[at]))
        .min_by_key(|&at| Some(overloads[at].span) != chosen);
    let comment = overloads.iter().find_map(|it| it.doc.as_deref());
    Some(SignatureHelp {
        signatures: overloads.iter().map(|overload| signature(overload, argument, comment)).collect(),
        active_signature: active.map(|at| at as u32),
        active_parameter: Some(argument as u32),
    })
}

fn signature(overload: &Overload, argument: usize, comment: Option<&str>) -> SignatureInformation {
    let (label, params) = (overload.to_string(), &overload.syntax.params);
    let units = |offset: usize| label[..offset].encode_utf16().count() as u32;
    // From the end, each parameter runs from its name to the separator before the next.
    let mut end = label.rfind(") -> ").unwrap_or(label.len());
    let mut parameters = Vec::new();
    for param in params.iter().rev() {
        let start = label[..end].rfind(&format!("{}: ", param.name)).unwrap_or(end);
        parameters.insert(
            0,
            ParameterInformation {
                label: ParameterLabel::LabelOffsets([units(start), units(end)]),
                documentation: None,
            },
        );
        end = label[..start].trim_end_matches(", ").len();
    }
    let is_variadic = params.last().is_some_and(|last| last.variadic);
    SignatureInformation {
        documentation: overload
            .doc
            .as_deref()
            .or(comment)
            .map(|doc| Documentation::MarkupContent(markdown(doc.into()))),
        parameters: Some(parameters),
        active_parameter: Some(if is_variadic { argument.min(params.len() - 1) } else { argument } as u32),
        label,
    }
}
