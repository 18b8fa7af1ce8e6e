//! Checks that a target is what its declaration says.

use super::shared::{Facts, T, items, key_text};
use crate::ir::{Table, Type, Value};
use crate::lower::column;
use crate::lower::zipper::Zipper;
use crate::plan::{Action, Plan, Step};
use crate::sql::{
    Expr, Guard, Ident, Op, Select, Source, TRUE, Window, any, call_over, concat, count_rows, flag, int, text,
};

pub fn verify(table: &Table) -> Plan {
    let key: Vec<_> = table.key.iter().map(|&position| column::name(&table.columns[position])).collect();
    let key_values: Vec<_> = key.iter().map(|name| T.col(name)).collect();
    let rows = || Source::table(&table.name, &T);
    let keys_where = |condition: Expr| rows().select(items(&key, &T)).filter(condition);
    let repeated = |select: Select, by: Vec<Expr>| select.group_by(by).having(count_rows().above(int(1)));

    let mut faults: Vec<(&str, Select, Option<Expr>)> = Vec::new();
    let mut of_keys = |what, select| faults.push((what, select, key_text(table, &T)));
    if !key.is_empty() {
        of_keys("rows with a NULL in their key", keys_where(any(key_values.iter().cloned().map(Expr::null))));
    }
    match Zipper::of(table) {
        _ if key.is_empty() => {}
        None => of_keys("keys that occur more than once", repeated(keys_where(TRUE), key_values)),
        Some(zipper) => {
            const NEXT: Ident = Ident::plain("etlc_next_start");
            of_keys(
                "keys with more than one open version",
                repeated(keys_where(zipper.is_open(&T)), key_values.clone()),
            );
            let is_undated = zipper.stored_from(&T).null().or(if zipper.history.open == Value::Null {
                !TRUE
            } else {
                zipper.stored_to(&T).null()
            });
            of_keys(
                "versions that are empty or lack a date",
                keys_where(is_undated.or(!zipper.outlasts(&T, zipper.start(&T)))),
            );
            let next = call_over(
                Op::Lead,
                [zipper.start(&T)],
                Window::new(key_values, vec![zipper.stored_from(&T).ascending()]),
            );
            let mut ordered = keys_where(TRUE);
            ordered.items.extend([zipper.stored_to(&T).into(), next.named(&NEXT)]);
            let overlaps = T.col(&NEXT).not_null().and(zipper.outlasts(&T, T.col(&NEXT)));
            of_keys(
                "versions that overlap the next",
                Source::query(ordered, &T).select(items(&key, &T)).filter(overlaps),
            );
            if let Some(current) = zipper.history.current.map(|position| &table.columns[position]) {
                let is_current = flag(!column::is_unset(current, T.col(&column::name(current))));
                of_keys(
                    "versions whose current flag is wrong",
                    keys_where(is_current.unequal(flag(zipper.is_open(&T)))),
                );
            }
        }
    }
    if let Some(surrogate) = table.surrogate.map(|position| &table.columns[position]) {
        let number = T.col(&column::name(surrogate));
        let faulty = rows()
            .select([number.clone()])
            .group_by(vec![number.clone()])
            .having(count_rows().above(int(1)).or(number.clone().null()));
        faults.push((
            "surrogates that are NULL or occur more than once",
            faulty,
            Some(column::describe(surrogate, number)),
        ));
    }

    let mut steps = Vec::new();
    for (index, (what, select, example)) in faults.into_iter().enumerate() {
        let mut facts = Facts::new(Ident::Plain(format!("etlc_faults_{}", index + 1).into()));
        let offenders = facts.offenders("faults", TRUE, example);
        let query = Source::query(select, &T).select(facts.items).into();
        steps.push(Step { comment: Some(format!("Look for {what}.")), action: Action::Facts(facts.group, query) });
        let opening = text(format!("ETL_VERIFY_FAILED: {}: ", table.name));
        let guard = Guard {
            condition: offenders.exist(),
            message: concat([opening].into_iter().chain(offenders.describe(what))),
        };
        steps.push(Step { comment: None, action: Action::Refuse(vec![guard]) });
    }
    Plan { steps, uses_time_zone: table.columns.iter().any(|column| column.ty == Type::TimestampTz), ..Plan::default() }
}
