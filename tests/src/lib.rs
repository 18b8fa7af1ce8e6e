//! Tests that drive the etlc binary, real engines and editors.
