//! Parameters and functions.

use super::{Lower, Pair, Parts, exactly};
use crate::{SyntaxError, ast::*, parse::Rule};

impl<'t> Lower<'t, '_> {
    pub(super) fn param(&mut self, pair: Pair<'t>) -> Param {
        let mut parts = Parts::after_keyword(pair);
        let name = self.name(parts.required());
        let ty = self.type_spec(&mut parts);
        Param { name, ty, value: parts.next().map(|value| self.expr(value)) }
    }

    /// The function, and the span of its body.
    pub(super) fn function(&mut self, pair: Pair<'t>) -> (Function, Span) {
        let mut parts = Parts::of(pair);
        let kind = match parts.required().as_rule() {
            Rule::kw_aggregate => FunctionKind::Aggregate,
            Rule::kw_window => FunctionKind::Window,
            _ => FunctionKind::Scalar,
        };
        parts.optional(Rule::kw_function);
        let name = self.name(parts.required());
        let params = exactly(Parts::of(parts.required()).map(|param| self.parameter(param)));
        for early in params.iter().rev().skip(1).filter(|param| param.variadic) {
            self.errors.push(SyntaxError::new(early.name.span, "only the last parameter can be followed by `...`"));
        }
        let returns = self.type_spec(&mut parts);
        let body = parts.required();
        let (span, body) = if body.as_rule() == Rule::expr {
            let expr = self.expr(body);
            (expr.span, FunctionBody::Expr(expr))
        } else {
            (self.span(&body), FunctionBody::Spellings(self.items(Parts::of(body), ',', Self::spelling)))
        };
        (Function { kind, name, params, returns, body }, span)
    }

    fn parameter(&mut self, pair: Pair<'t>) -> FunctionParam {
        let mut parts = Parts::of(pair);
        FunctionParam {
            name: self.name(parts.required()),
            ty: self.type_spec(&mut parts),
            variadic: parts.has(Rule::variadic),
        }
    }

    fn spelling(&mut self, pair: Pair<'t>) -> (Spelling, Span) {
        let span = self.span(&pair);
        let mut parts = Parts::of(pair);
        (Spelling { dialect: self.name(parts.required()), sql: self.text(parts.required()) }, span)
    }
}
