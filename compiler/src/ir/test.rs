use super::{ColumnId, LoadId, Name, TableId, Value};
use crate::source::Span;

/// A `test` block.
#[derive(Clone, Debug)]
pub struct Test {
    pub name: Name,
    pub span: Span,
    pub steps: Vec<(TestStep, Span)>,
}

#[derive(Clone, Debug)]
pub enum TestStep {
    Given(Rows),
    Expect(Rows),
    Run(Attempt),
    Rewind(Attempt),
    Verify { table: TableId, fails: bool },
}

#[derive(Clone, Debug)]
pub struct Attempt {
    pub load: LoadId,
    /// As it is passed to the script.
    pub run_date: String,
    /// The run must fail, with this text (perhaps empty) in its message.
    pub refusal: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Rows {
    pub table: TableId,
    pub columns: Vec<ColumnId>,
    /// Each value is of its column's type, not of its stored form. A uuid or JSON is `Text`, and binary is hex `Text`.
    pub rows: Vec<Vec<Value>>,
}
