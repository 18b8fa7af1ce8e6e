//! The graph of loads as a Mermaid flowchart.

use std::fmt::Write;

use etlc_compiler::ir::Program;

pub fn mermaid(program: &Program) -> String {
    let mut chart = String::from("flowchart LR\n");
    for (id, table) in program.tables.iter().enumerate() {
        let _ = writeln!(chart, "  t{id}[(\"{}\")]", label(&table.name.to_string()));
    }
    for (id, load) in program.loads.iter().enumerate() {
        let _ = writeln!(chart, "  l{id}([\"{}\"])", label(&load.name.text));
        for table in &load.reads {
            let _ = writeln!(chart, "  t{} --> l{id}", table.0);
        }
        for output in &load.outputs {
            let _ = writeln!(chart, "  l{id} -->|{}| t{}", output.strategy.kind().name(), output.table.0);
        }
    }
    chart
}

/// Mermaid reads markup in labels, so all but letters and digits go as entity codes.
fn label(name: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_. ".contains(c);
    name.chars().map(|c| if is_plain(c) { c.to_string() } else { format!("#{};", c as u32) }).collect()
}
