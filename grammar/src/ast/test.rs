//! Tests of loads.

use smol_str::SmolStr;

use super::{Name, Path, Span, Text};

/// `test NAME { steps }`
#[derive(Clone, Debug, PartialEq)]
pub struct Test {
    pub name: Name,
    pub steps: Box<[Step]>,
    /// A step was lost.
    pub incomplete: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub kind: StepKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum StepKind {
    /// `given TABLE (columns) { rows }`
    Given(Rows),
    /// `run LOAD on DATE [refused [CODE]]`
    Run(Run),
    /// `rewind LOAD from DATE [refused [CODE]]`
    Rewind(Run),
    /// `verify TABLE [fails]`
    Verify { table: Path, fails: bool },
    /// `expect TABLE (columns) { rows }`
    Expect(Rows),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub load: Name,
    /// A bare date or timestamp as written, or the content of a string. It has not been checked.
    pub date: Text,
    pub date_quoted: bool,
    pub refused: Option<Refused>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Refused {
    /// A refusal's code or a check's name.
    pub code: Option<Name>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rows {
    pub table: Path,
    /// Empty if the list was left out.
    pub columns: Box<[Name]>,
    pub rows: Box<[Row]>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub cells: Box<[Cell]>,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cell {
    pub kind: CellKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CellKind {
    Null,
    Bool(bool),
    /// As written, with its minus sign.
    Number(SmolStr),
    String(SmolStr),
    /// `2024-03-01`. Only its shape has been checked.
    Date(SmolStr),
    /// `2024-03-01 09:00[:00[.123]][Z|+08:00]`, with a space or a `T`, as written.
    Timestamp(SmolStr),
    /// The history's open value.
    Open,
}
