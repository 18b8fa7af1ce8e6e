//! `exists`, in a form that does not read its table again for each outer row.

use std::mem;

use smol_str::format_smolstr;

use super::{Lowerer, column};
use crate::ir::{self, BinaryOp, ExprKind, Period, Relation, Role, Table};
use crate::plan::{Action, Step};
use crate::sql::{self, Expr, Ident, Item, Join, Operator, Query, Select, Source, Stage, TRUE, all, int};

impl Lowerer<'_> {
    /// The condition of a `where`, in which an engine can make a join of an `exists`.
    pub(super) fn filter(&mut self, condition: &ir::Expr) -> Expr {
        match &condition.kind {
            ExprKind::Binary(BinaryOp::And, terms) => self.filter(&terms[0]).and(self.filter(&terms[1])),
            ExprKind::Exists(query) => self.exists(query, true),
            ExprKind::Not(inner) if matches!(inner.kind, ExprKind::Exists(_)) => !self.filter(inner),
            _ => self.expr(condition),
        }
    }

    pub(super) fn exists(&mut self, query: &ir::Query, can_be_joined: bool) -> Expr {
        let outer = mem::replace(&mut self.is_in_exists, true);
        let mut select = Select { items: vec![int(1).into()], ..self.query(query) };
        self.is_in_exists = outer;
        if let Some(source) = select.from.take_if(|_| self.engine.indexes_only_joins) {
            // One row, in a form that the planner cannot count, makes the table the inner side of a join.
            let one_row = Query::union([TRUE, !TRUE].map(|kept| Select::values([int(1)]).filter(kept)));
            select.from = Some(Source::query(one_row, &Ident::plain("etlc_once")));
            select.joins.insert(0, Join { kind: ir::JoinKind::Inner, source, on: TRUE });
        } else if let [input] = &query.inputs[..]
            && let Relation::Table(id) = input.relation
            && self.engine.repeats_subqueries
            && input.period != Period::Changes
            && !query.aggregates
            && (!can_be_joined || mentions(&mut select.filter, &Ident::from(&input.alias)).fact)
        {
            let program = self.program;
            self.stage_sought(&program[id], &mut select);
        }
        sql::exists(select)
    }

    /// Has the subquery read a copy of its rows, with an index on the columns that must equal outer values.
    fn stage_sought(&mut self, table: &Table, select: &mut Select) {
        let Some(source) = select.from.clone() else { return };
        let alias = &source.alias;
        let terms = if let Expr::All(terms) = &select.filter { terms.clone() } else { vec![select.filter.clone()] };
        let (mut own, mut rest, mut keys, mut read) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for mut term in terms {
            let found = mentions(&mut term, alias);
            if found.subquery {
                return;
            } else if !found.outer {
                own.push(term);
                continue;
            }
            if let Expr::Binary(Operator::Equal, sides) = &mut term {
                for (side, other) in [(0, 1), (1, 0)] {
                    if let Some(position) = compared_column(table, alias, &sides[side])
                        && mentions(&mut sides[other], alias).own.is_empty()
                    {
                        sides[side] = alias.col(&column::name(&table.columns[position]));
                        keys.push(position);
                    }
                }
            }
            read.extend(found.own);
            rest.push(term);
        }
        keys.sort_unstable();
        keys.dedup();
        let is_indexed = table.role == Role::Target
            && table.key.first().is_some_and(|first| keys.contains(first))
            && table.key.iter().all(|part| keys.contains(part) || table.partition == Some(*part));
        if keys.is_empty() || is_indexed {
            return;
        }
        let columns = table.columns.iter().filter(|declared| read.contains(&column::name(declared)));
        let items = columns.map(|declared| -> Item {
            let name = column::name(declared);
            column::comparable(declared, alias.col(&name)).named(&name)
        });
        self.sought += 1;
        let name = Ident::Plain(format_smolstr!("etlc_sought_{}", self.sought));
        let keys = keys.iter().map(|&position| &table.columns[position]);
        let stage = Stage {
            lookup: keys.clone().map(column::name).collect(),
            lookup_types: keys.map(column::staged_type).collect(),
            ..Stage::new(&name, source.clone().select(items).filter(all(own)))
        };
        let comment = Some(format!("Index the rows of {} that an `exists` looks for.", table.name));
        self.needed_steps.push(Step { comment, action: Action::Stage(stage) });
        (select.from, select.filter) = (Some(Source::stage(&name, alias)), all(rest));
    }
}

/// The column whose value this is, as it is compared.
fn compared_column(table: &Table, alias: &Ident, value: &Expr) -> Option<usize> {
    table.columns.iter().position(|declared| *value == column::comparable(declared, alias.col(&column::name(declared))))
}

#[derive(Default)]
struct Mentions {
    /// The columns of the subquery's own table.
    own: Vec<Ident>,
    outer: bool,
    fact: bool,
    subquery: bool,
}

fn mentions(value: &mut Expr, alias: &Ident) -> Mentions {
    let mut found = Mentions::default();
    value.walk(&mut |part: &mut Expr| match part {
        Expr::Column(owner, name) if owner == alias => found.own.push(name.clone()),
        Expr::Column(..) => found.outer = true,
        Expr::Fact(_) => found.fact = true,
        Expr::Exists(_) | Expr::Scalar(_) | Expr::InQuery(..) => found.subquery = true,
        _ => {}
    });
    found
}
