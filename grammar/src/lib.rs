//! The grammar, syntax tree and formatter of the .etl language.
//!
//! [`parse`] reads each declaration with the strict grammar in `etl.pest` and builds its tree (`lower`). A declaration
//! that fails is cut into pieces that are parsed on their own (`recover`), so one mistake hides no other.

pub mod ast;
mod error;
mod format;
pub mod lexer;
pub mod limits;
mod lower;
mod parse;
mod recover;
mod words;

pub use error::{SyntaxError, SyntaxErrorKind};
pub use format::format;
pub use parse::{Parsed, Rule, parse};
pub use recover::{CursorTree, Node, parse_at_cursor};
pub use words::{PROPERTIES, RESERVED, is_bare_name, is_reserved, quote_name};
