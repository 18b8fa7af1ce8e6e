use crate::ir::Type;
use crate::rewrite::Rewrite;

/// What an engine is like. Plans may depend on this, but never on its name.
#[derive(Debug)]
pub struct Engine {
    pub name: &'static str,
    /// The stock client's command line, with `{script}` for the file and `{date}` for `date_option`.
    pub command: &'static str,
    /// How the client is given the run date 2024-03-01.
    pub date_option: &'static str,
    /// How a script reads it, as text.
    pub run_parameter: &'static str,
    /// If no test runs its scripts on the engine itself, what is done instead: "parsed by sqlfluff".
    pub only_checked: Option<&'static str>,
    /// The statements of a script share variables, and so must be sent together.
    pub is_one_request: bool,

    pub quotes: (char, char),
    pub folding: Folding,
    pub longest_name: NameLimit,
    pub has_schemas: bool,
    /// Where the run log goes if its name has no schema, on an engine that would search for it.
    pub default_schema: Option<&'static str>,
    /// False and true.
    pub booleans: [&'static str; 2],
    /// A condition is a value, and a flag is a condition.
    pub has_booleans: bool,
    /// What a `select` without a table must read.
    pub dummy_table: Option<&'static str>,

    /// The hidden column that says where a row is kept.
    pub row_id: Option<&'static str>,
    pub writing: Writing,
    /// Where `writing` is not in place: a view can last for one session.
    pub has_temporary_views: bool,
    /// All statements of a script see the same source rows, and an unindexed view of them joins quickly.
    pub rereads_sources: bool,
    /// It has a full join that takes linear time.
    pub has_full_join: bool,
    /// A `select` can name its windows, and no function needs a frame or an order that others do not.
    pub names_windows: bool,
    /// It hashes an outer join only if each part of the condition compares one side with the other.
    pub hashes_only_comparisons: bool,
    /// Where it expects one row it may read a whole table for each, and it expects one of a value that its statistics lack.
    pub loops_on_guesses: bool,
    /// How it can show that keys are distinct much faster than it groups rows.
    pub screens_keys: Option<Screen>,
    /// It finds the rows of a few keys by an index.
    pub has_indexes: bool,
    /// A join takes the index of a column that must equal a constant, and then reads all such rows for each outer one.
    pub joins_by_any_index: bool,
    /// It has no indexes, but skips the rest of a row whose key a semi-join rules out.
    pub scans_columns: bool,
    /// An update compresses each changed column anew, so many updates are slower than deleting and inserting the rows.
    pub rewrites_columns: bool,
    /// It makes an index on the fly for a join, but scans a subquery's table again for each outer row.
    pub indexes_only_joins: bool,
    /// It runs a subquery again for each outer row, unless it can make a join of it.
    pub repeats_subqueries: bool,
    /// It stores whatever it is given, whichever type the column has, and keeps decimals in doubles.
    pub is_loosely_typed: bool,
    pub overflow: Overflow,
    /// Where decimals that share one type would need more than 38 digits, it gives up places for whole digits.
    pub drops_places: bool,
    /// Each table says by which columns its rows are spread over the servers.
    pub distributes_rows: bool,
    /// What makes up for the things that it lacks, in order.
    pub rewrites: &'static [Rewrite],
    /// Constant bytes are written `x'00ff'`, since older versions have no function that reads them from text.
    pub needs_hex_literals: bool,
}

/// How a run changes its tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writing {
    /// `insert`, `update` and `delete`, in one transaction.
    InPlace,
    /// There are no transactions, but each statement is all or nothing.
    Merge,
    /// Only whole tables and partitions can be written, and a failure may leave them empty.
    Overwrite,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Screen {
    /// It counts distinct numbers, or hashes of text, by sorting them.
    Sorting,
    /// It sets a bit for each integer, which pays where they lie close together.
    Bits,
}

/// What integer arithmetic does with a result that is no `bigint`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overflow {
    Fails,
    /// Its integers have more digits, or become doubles.
    Widens,
    Wraps,
}

/// What becomes of a bare name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Folding {
    Lower,
    Upper,
    Keep,
}

#[derive(Clone, Copy, Debug)]
pub enum NameLimit {
    None,
    Bytes(usize),
    Characters(usize),
}

impl Engine {
    /// Whether each target has a table of [`crate::storage::turns`].
    pub fn takes_turns(&self) -> bool {
        self.rewrites.contains(&Rewrite::TakeTurns)
    }

    /// Whether columns of these types are better set by deleting their rows and inserting them again.
    pub fn moves_rows_for(&self, types: impl Iterator<Item = Type>) -> bool {
        const MOST_IN_PLACE: u32 = 4;
        let mut cost = 0;
        let mut costs = types.map(|ty| if ty.has_fixed_size() { 1 } else { 2 });
        self.rewrites_columns
            && costs.any(|own| {
                cost += own;
                cost > MOST_IN_PLACE
            })
    }

    pub const STANDARD: Self = Self {
        name: "",
        command: "",
        date_option: "",
        run_parameter: "",
        only_checked: None,
        is_one_request: false,
        quotes: ('"', '"'),
        folding: Folding::Keep,
        longest_name: NameLimit::None,
        has_schemas: true,
        default_schema: None,
        booleans: ["false", "true"],
        has_booleans: true,
        dummy_table: None,
        writing: Writing::InPlace,
        has_temporary_views: false,
        row_id: None,
        rereads_sources: false,
        has_full_join: true,
        names_windows: false,
        hashes_only_comparisons: false,
        loops_on_guesses: false,
        screens_keys: None,
        has_indexes: false,
        joins_by_any_index: false,
        scans_columns: false,
        rewrites_columns: false,
        indexes_only_joins: false,
        repeats_subqueries: false,
        is_loosely_typed: false,
        overflow: Overflow::Fails,
        drops_places: false,
        distributes_rows: false,
        rewrites: &[],
        needs_hex_literals: false,
    };
}
