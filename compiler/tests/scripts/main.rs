//! Snapshots of a few scripts in each dialect, which show in review what a change does to the SQL.
//!
//! They prove nothing right: the corpus does that, on real engines. `INSTA_UPDATE=always cargo test --test scripts`
//! renews them.

use etlc_compiler::{
    backend::{Backend, Options},
    check, dialect,
    ir::{LoadId, Program},
    source::SourceFile,
};

fn program() -> Program {
    let file = SourceFile { path: "loads.etl".into(), text: include_str!("loads.etl").into() };
    let checked = check::check(vec![file], &[]);
    checked.program.unwrap_or_else(|| panic!("{:?}", checked.diagnostics))
}

#[test]
fn each_dialect_writes_what_it_did() {
    let program = program();
    for dialect in dialect::ALL {
        let backend = Backend::new(&program, *dialect, &Options::default());
        assert_eq!(backend.check(), []);
        let loads = program.loads.iter().zip(0..).map(|(load, id)| (load.name.text.as_str(), backend.load(LoadId(id))));
        for (name, script) in loads.chain([("schema", backend.schema())]) {
            let folder = format!("snapshots/{}", dialect.name());
            insta::with_settings!({ snapshot_path => folder, prepend_module_to_snapshot => false, omit_expression => true }, {
                insta::assert_snapshot!(name, script.text());
            });
        }
    }
}
