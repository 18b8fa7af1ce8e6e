//! Rewrites of a script's SQL tree, each of which makes up for one thing that an engine lacks.

mod aliases;
mod branches;
mod collations;
mod decimals;
mod empty_text;
mod exact_text;
mod failures;
mod groups;
mod having;
mod joins;
mod pass;
mod scope;
mod stage_copies;
mod turns;
mod variables;
mod window_logic;

use self::pass::walk;
pub use self::scope::Catalog;
use crate::sql::Visitor;
use crate::write::Statements;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rewrite {
    /// A column hides an outer alias that has its name.
    AliasesUnlikeColumns,
    /// A table's collation may ignore case, accents or trailing spaces.
    Collations,
    /// `having` cannot name a column that is grouped only as part of an expression.
    GroupsInHaving,
    /// `and` within `or` may give the wrong result if it holds a window function.
    WindowLogic,
    /// A statement cannot name one temporary table twice.
    StageCopies,
    /// Stages outside the transaction, and refuses to write if another run has written meanwhile. For engines where
    /// staging would commit, or where no lock can be held that long.
    TakeTurns,
    /// Gives `group by` and aggregates columns in place of what they cannot take.
    ValuesBeforeGroups,
    /// A failure with a constant message is raised while the query is planned.
    ConstantFailures,
    /// A join's condition cannot have a subquery.
    ValuesBeforeJoins,
    /// Reads all stored text in its exact form, keys included.
    ExactReads,
    /// Adds to each equality with a stored text column one that its index can serve.
    SeekableText,
    /// Compares, groups and partitions text by [`crate::sql::Op::TextKey`], and bytes likewise.
    TextKeys,
    /// Where `''` is NULL, a comparison with it asks for NULL.
    EmptyTextIsNull,
    /// For two decimal types that do not mix: products use the wider, and written values their column's.
    TwoDecimalTypes,
    /// Keeps each fact in a typed variable.
    FactsInVariables,
}

/// The catalog is made only if a rewrite needs it.
pub fn apply<'c>(rewrites: &[Rewrite], catalog: impl Fn() -> &'c Catalog, statements: &mut Statements) {
    for rewrite in rewrites {
        match rewrite {
            Rewrite::AliasesUnlikeColumns => aliases::set_apart(statements),
            Rewrite::Collations => walk(statements, catalog(), &mut collations::Collations),
            Rewrite::GroupsInHaving => walk(statements, catalog(), &mut having::GroupsInAggregates),
            Rewrite::WindowLogic => walk(statements, catalog(), &mut window_logic::AsCases),
            Rewrite::StageCopies => {
                branches::set_apart(statements);
                stage_copies::rewrite(statements);
            }
            Rewrite::TakeTurns => turns::take(statements),
            Rewrite::ValuesBeforeGroups => visit(statements, &mut groups::ValuesFirst::default()),
            Rewrite::ConstantFailures => visit(statements, &mut failures::disarm),
            Rewrite::ValuesBeforeJoins => visit(statements, &mut joins::ValuesFirst),
            Rewrite::ExactReads => walk(statements, catalog(), &mut exact_text::ExactReads),
            Rewrite::SeekableText => walk(statements, catalog(), &mut exact_text::Seekable),
            Rewrite::TextKeys => walk(statements, catalog(), &mut exact_text::TextKeys),
            Rewrite::EmptyTextIsNull => walk(statements, catalog(), &mut empty_text::IsNull),
            Rewrite::TwoDecimalTypes => walk(statements, catalog(), &mut decimals::TwoTypes),
            Rewrite::FactsInVariables => variables::declare(statements, catalog()),
        }
    }
}

fn visit(statements: &mut Statements, visitor: &mut dyn Visitor) {
    statements.iter_mut().for_each(|(_, statement)| statement.walk(visitor));
}
