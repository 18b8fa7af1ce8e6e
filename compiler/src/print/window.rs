//! Windows: each named once in its `select` where the engine allows, and otherwise spelt out at every call.
//!
//! MySQL makes a pass over the rows for each window that is spelt out, even if all are alike, and takes at most 127.

use std::mem;

use super::{Printer, Windows};
use crate::ir::Builtin;
use crate::sql::Window;

#[derive(Default)]
pub(super) struct NamedWindows {
    /// How many the statement has named. DuckDB takes no name twice, even in another `select`.
    count: usize,
    /// Those of the `select` that is being printed, each with its number.
    named: Option<Vec<(usize, Window)>>,
}

impl Printer<'_> {
    /// Prints a `select`, and after it the windows that it has named.
    pub(super) fn with_windows(&mut self, print: impl FnOnce(&mut Self)) -> &mut Self {
        let outer =
            mem::replace(&mut self.windows.named, (self.syntax.queries.windows == Windows::Named).then(Vec::new));
        let count = self.windows.count;
        print(self);
        let named = mem::replace(&mut self.windows.named, outer).unwrap_or_default();
        for (index, (number, window)) in named.iter().enumerate() {
            self.word(if index == 0 { "" } else { "," }).line().word(if index == 0 { "window " } else { "  " });
            self.window_name(*number).word(" as ").definition(window, None);
        }
        if self.overflows() {
            self.windows.count = count;
        }
        self
    }

    pub(super) fn window(&mut self, window: &Window, function: Option<Builtin>) {
        let NamedWindows { count, named: Some(named) } = &mut self.windows else {
            return self.word(" over ").definition(window, function);
        };
        let number = named.iter().find(|(_, named)| named == window).map(|(number, _)| *number).unwrap_or_else(|| {
            *count += 1;
            named.push((*count, window.clone()));
            *count
        });
        self.word(" over ").window_name(number);
    }

    fn window_name(&mut self, number: usize) -> &mut Self {
        self.word("w").word(&number.to_string())
    }

    fn definition(&mut self, window: &Window, function: Option<Builtin>) {
        self.word("(");
        if !window.partition_by.is_empty() {
            self.word("partition by ").values(&window.partition_by);
        }
        let gap = if window.partition_by.is_empty() { "" } else { " " };
        if !window.order_by.is_empty() {
            self.word(gap).order_by(&window.order_by);
            if let (Windows::Framed(framed, frame), None) = (self.syntax.queries.windows, window.rows) {
                self.word(if function == Some(framed) { frame } else { "" });
            }
        } else if let Some(any) = self.syntax.queries.any_order
            && (window.rows.is_some() || function == Some(Builtin::RowNumber))
        {
            self.word(gap).word("order by ").word(any);
        }
        if let Some((start, end)) = window.rows {
            let bound = |offset: Option<i64>, side: &str| match offset {
                None => format!("unbounded {side}"),
                Some(0) => "current row".to_owned(),
                Some(rows) => format!("{} {}", rows.unsigned_abs(), if rows < 0 { "preceding" } else { "following" }),
            };
            self.word(&format!(" rows between {} and {}", bound(start, "preceding"), bound(end, "following")));
        }
        self.word(")");
    }
}
