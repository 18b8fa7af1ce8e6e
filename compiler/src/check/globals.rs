//! Entering functions, params and presets into the catalog.

use std::sync::Arc;

use etlc_grammar::ast::{Decl, DeclKind};

use super::{
    catalog::{Catalog, Param, Preset},
    checker::{Checker, Findings},
    literal,
    names::{self, Key},
    unit::Item,
};

impl Catalog {
    /// Forgets the project's own, and keeps the standard library's.
    pub(super) fn forget_globals(&mut self) {
        self.program.functions.retain(|function| function.span.file.is_stdlib());
        self.functions.retain(|_, overloads| {
            overloads.retain(|overload| overload.span.file.is_stdlib());
            !overloads.is_empty()
        });
        self.presets.retain(|_, preset| preset.span.file.is_stdlib());
        self.params.clear();
    }

    pub(super) fn declare(&mut self, item: &Item, decl: &Decl) -> Findings {
        let (key, span, doc) = (item.key.clone(), item.span, decl.doc.as_deref().map(Arc::from));
        let mut checker = Checker::new(self, span.file, false);
        let first = match &decl.kind {
            DeclKind::Param(_) => self.params.get(&key).map(|first| (format!("the param `@{key}`"), first.span)),
            DeclKind::Preset(_) => self.presets.get(&key).map(|first| (format!("the preset `{key}`"), first.span)),
            _ => None,
        };
        if let Some((what, first)) = first {
            checker.duplicate(&what, span.local(), first);
            return checker.findings;
        }
        match &decl.kind {
            DeclKind::Function(syntax) => {
                let (overload, function) = checker.overload(syntax, doc);
                let mut own =
                    self.overloads(&key).iter().filter(|other| other.span.file.is_stdlib() == span.file.is_stdlib());
                if let Some(first) =
                    own.find(|other| other.parameters == overload.parameters || other.kind() != overload.kind())
                {
                    checker.duplicate(&format!("the function `{key}`"), span.local(), first.span);
                }
                let findings = checker.findings;
                self.program.functions.extend(function.map(Arc::new));
                let overloads = self.functions.entry(key).or_default();
                let position = overloads.partition_point(|other| span.file.is_stdlib() || !other.span.file.is_stdlib());
                overloads.insert(position, overload);
                findings
            }
            DeclKind::Param(syntax) => {
                let (ty, findings) = (checker.ty(&syntax.ty), checker.findings);
                self.params.insert(key, Param { syntax: (**syntax).clone(), span, doc, ty, given: None });
                findings
            }
            DeclKind::Preset(syntax) => {
                self.presets.insert(key, Preset { syntax: (**syntax).clone(), span, doc });
                Findings::default()
            }
            _ => Findings::default(),
        }
    }

    /// Takes the values given with `--set`, and says what is wrong with them.
    pub(super) fn set_params(&mut self, values: &[(String, String)]) -> Vec<String> {
        let mut errors = Vec::new();
        for (name, text) in values {
            let key = names::key(name.trim_start_matches('@'));
            let may_be_broken = self.may_be_broken(&key);
            match self.params.get_mut(&key) {
                Some(param) => {
                    param.given = literal::parse(text, param.ty);
                    if param.given.is_none() {
                        let (ty, example) = (super::types::described(param.ty), literal::example(param.ty));
                        errors.push(format!(
                            "the param `{name}` is {ty}, such as `{example}`, and the value given is not one"
                        ));
                    }
                }
                None if may_be_broken => {}
                None => errors.push(match names::closest(&key, self.params.keys()) {
                    Some(meant) => format!("the project has no param `{name}`; did you mean `{meant}`?"),
                    None => format!("the project has no param `{name}`"),
                }),
            }
        }
        errors
    }
}

impl Checker<'_> {
    /// The body of the function, param or preset that is declared at `span`.
    pub fn global(&mut self, key: &Key, span: crate::source::Span) {
        let catalog = self.catalog;
        if let Some(overload) = catalog.overloads(key).iter().find(|overload| overload.span == span) {
            self.function_body(overload);
        } else if let Some(param) = catalog.params.get(key).filter(|param| param.span == span) {
            self.param_declaration(param);
        } else if let Some(preset) = catalog.presets.get(key).filter(|preset| preset.span == span) {
            self.preset_declaration(preset);
        }
    }
}
