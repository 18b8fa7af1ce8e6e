//! What the parser refuses, so that no input exhausts memory or the stack of a later pass.

/// Bytes in one file.
pub const MAX_FILE_BYTES: usize = 32 << 20;

/// Bytes in one declaration.
pub const MAX_DECLARATION_BYTES: usize = 1 << 20;

/// Brackets, calls, `case`s and signs inside one another.
pub const MAX_NESTING: u32 = 100;

/// The height of an expression's tree. Each operator of `a + b + …` adds one.
pub const MAX_EXPRESSION_DEPTH: u32 = 500;

/// Mistakes in one file, after which the rest of it is not read.
pub const MAX_ERRORS: usize = 500;
