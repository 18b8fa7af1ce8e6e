//! The language server and `etlc fmt`, through the real binary.

mod actions;
mod completion;
mod diagnostics;
mod fixture;
mod formatting;
mod half_typed;
mod hover;
mod navigation;
mod neovim;
mod protocol;
mod rename;
mod structure;
