//! The registry of codes. Their explanations are in `codes.md`, a section for each.

/// What `etlc explain` says of a code.
#[derive(Debug)]
pub struct Explanation {
    pub code: &'static str,
    pub title: &'static str,
    /// Markdown.
    pub text: &'static str,
    /// A whole project as a diff: the `-` lines make the mistake, and the `+` lines mend it.
    pub example: &'static str,
}

impl Explanation {
    pub fn bad(&self) -> String {
        self.example_without('+')
    }

    pub fn mended(&self) -> String {
        self.example_without('-')
    }

    fn example_without(&self, mark: char) -> String {
        self.example.lines().filter(|line| !line.starts_with(mark)).flat_map(|line| [&line[1..], "\n"]).collect()
    }

    /// The text and both examples, as Markdown that reads well in a terminal too.
    pub fn body(&self) -> String {
        let indented = |example: String| example.lines().flat_map(|line| ["\n    ", line]).collect::<String>();
        format!("{}\n\nBad:\n{}\n\nMended:\n{}", self.text, indented(self.bad()), indented(self.mended()))
    }
}

/// Every code, refusals included.
pub fn all() -> impl Iterator<Item = Explanation> {
    include_str!("codes.md").split("\n## ").skip(1).filter_map(|section| {
        let (heading, body) = section.split_once('\n')?;
        let ((code, title), (text, example)) = heading.split_once(": ").zip(body.split_once("```diff"))?;
        let example = example.trim_end().trim_end_matches('`').trim_matches(['\r', '\n']);
        Some(Explanation { code, title: title.trim(), text: text.trim(), example })
    })
}

/// Finds a code, in any case.
pub fn explain(code: &str) -> Option<Explanation> {
    all().find(|entry| entry.code.eq_ignore_ascii_case(code))
}

pub const SYNTAX: &str = "E0001";
pub const LIMIT: &str = "E0002";
pub const UNKNOWN_TABLE: &str = "E0101";
pub const UNKNOWN_COLUMN: &str = "E0102";
pub const UNKNOWN_ALIAS: &str = "E0103";
pub const AMBIGUOUS_COLUMN: &str = "E0104";
pub const UNKNOWN_FUNCTION: &str = "E0105";
pub const UNKNOWN_PARAM: &str = "E0106";
pub const UNKNOWN_STRATEGY: &str = "E0107";
pub const UNKNOWN_LOAD: &str = "E0108";
pub const UNKNOWN_DIALECT: &str = "E0109";
pub const DUPLICATE: &str = "E0110";
pub const BAD_NAME: &str = "E0111";
pub const CIRCULAR: &str = "E0112";
pub const WRONG_KIND: &str = "E0113";
pub const BAD_TYPE: &str = "E0201";
pub const TYPE_MISMATCH: &str = "E0202";
pub const BAD_LITERAL: &str = "E0203";
pub const BAD_CAST: &str = "E0204";
pub const BAD_ARGUMENTS: &str = "E0205";
pub const MISPLACED: &str = "E0206";
pub const UNGROUPED: &str = "E0207";
pub const NOT_COMPARABLE: &str = "E0208";
pub const BAD_FUNCTION: &str = "E0209";
pub const PARAM_WITHOUT_VALUE: &str = "E0210";
pub const BAD_PATTERN: &str = "E0211";
pub const EQUALS_NULL: &str = "E0212";
pub const MISSING_MODE: &str = "E0301";
pub const NO_COLUMNS: &str = "E0302";
pub const BAD_STORAGE: &str = "E0303";
pub const MISPLACED_PROPERTY: &str = "E0304";
pub const PROPERTY_COLUMNS: &str = "E0305";
pub const COLUMN_ROLES: &str = "E0306";
pub const BAD_FILE: &str = "E0307";
pub const BAD_PERIOD: &str = "E0401";
pub const UNION_MISMATCH: &str = "E0402";
pub const INCOMPLETE_LOAD: &str = "E0403";
pub const UNMAPPED: &str = "E0404";
pub const NOT_WRITABLE: &str = "E0405";
pub const OTHER_DAYS: &str = "E0406";
pub const NO_STRATEGY: &str = "E0501";
pub const TARGET_NEEDS: &str = "E0502";
pub const WOULD_LOSE_ROWS: &str = "E0503";
pub const MISSING_OPTION: &str = "E0504";
pub const UNKNOWN_OPTION: &str = "E0505";
pub const BAD_OPTION_VALUE: &str = "E0506";
pub const CONFLICTING_OPTIONS: &str = "E0507";
pub const BAD_SCOPE: &str = "E0508";
pub const WATERMARK_MISUSED: &str = "E0509";
pub const SHARED_TARGET: &str = "E0601";
pub const CYCLE: &str = "E0602";
pub const BAD_TEST: &str = "E0701";
pub const NAME_TOO_LONG: &str = "E0801";
pub const NO_SPELLING: &str = "E0802";
pub const UNSUPPORTED: &str = "E0803";
pub const ONLY_STAMPS: &str = "W0001";
pub const JOIN_MULTIPLIES: &str = "W0002";
pub const INCREMENTAL_LOOKUP: &str = "W0003";
