//! The registry of codes.

/// What `etlc explain` says of a code.
#[derive(Debug)]
pub struct Explanation {
    pub code: &'static str,
    pub title: &'static str,
    /// Markdown: the explanation, a bad example and a mended one.
    pub body: &'static str,
}

/// Every code, refusals included.
pub fn all() -> impl Iterator<Item = Explanation> {
    std::iter::empty()
}

/// Finds a code, in any case.
pub fn explain(code: &str) -> Option<Explanation> {
    all().find(|entry| entry.code.eq_ignore_ascii_case(code))
}

pub const NAME_TOO_LONG: &str = "E0801";
pub const NO_SPELLING: &str = "E0802";
pub const UNSUPPORTED: &str = "E0803";
