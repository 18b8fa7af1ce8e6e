//! The assertion that a batch has no NULL key, and no key twice.

use super::{B, Rule, Scan};
use crate::refusal::Code;
use crate::sql::{Expr, FALSE, Field, Ident, Source, Statement, TRUE, any, count_rows, int};

#[derive(Clone, Debug)]
pub struct Unique {
    /// Of its facts.
    pub name: Ident,
    pub subject: String,
    /// A stage, under the alias [`B`].
    pub rows: Source,
    pub key: Vec<Field>,
    /// The batch holds every key that exists.
    pub is_full: bool,
    /// A column that is 1 where a key counts as repeated, though it has one row.
    pub tied: Option<Field>,
    /// Shows a key.
    pub example: Option<Expr>,
    /// In words: the keys that have a NULL, and those that are repeated.
    pub offenders: [&'static str; 2],
    /// A pass may have a quicker way to know that the keys are sound. The rows are grouped only if this is true.
    pub is_doubtful: Expr,
}

impl Unique {
    pub(super) fn statements(self) -> Vec<Statement> {
        let has_null = any(B.cols(&self.key).into_iter().map(Expr::null));
        let is_tied = self.tied.map_or(FALSE, |tied| B.col(tied).max().equals(int(1)));
        let faulty = self.rows.select(B.items(&self.key)).filter(self.is_doubtful).group_by(B.cols(&self.key));
        let faulty = faulty.having(any([count_rows().above(int(1)), is_tied, has_null.clone()]));
        let mut scan = Scan::new(self.name, Source::query(faulty, &B), &self.subject);
        let [with_null, repeated] = self.offenders;
        // A key of one column that is NULL has nothing to show.
        let example = self.example.clone().filter(|_| self.key.len() > 1);
        scan.forbid(Rule {
            code: Code::NullKey,
            name: "null_keys",
            is_broken: has_null,
            offenders: with_null,
            example,
        });
        scan.forbid(Rule {
            code: Code::DuplicateKey,
            name: "repeats",
            is_broken: TRUE,
            offenders: repeated,
            example: self.example,
        });
        scan.statements()
    }
}
