//! The grammar, syntax tree and formatter of the .etl language.
