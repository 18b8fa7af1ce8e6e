use std::process::Command;

use etlc_tests::{Outcome, Project, checkout, etlc_path};

use crate::fixture::TABLES;

#[test]
#[ignore = "needs Neovim"]
fn the_documented_setup_works_in_neovim() {
    let project = Project::new(
        "load l {\n  from crm.feed f\n  where '😀' <> f.nmae\n      INTO dw.plain\n  strategy append\n}\n",
    );
    project.write("tables.etl", TABLES).write("etl.toml", "");
    let others = std::env::var_os("PATH").unwrap();
    let path =
        std::env::join_paths(etlc_path().parent().map(Into::into).into_iter().chain(std::env::split_paths(&others)));
    let mut nvim = Command::new("nvim");
    nvim.current_dir(project.root()).env("PATH", path.unwrap()).env("XDG_STATE_HOME", project.path(".state"));
    nvim.args(["--headless", "-n", "-i", "NONE", "-u"]).arg(checkout().join("lsp/editors/neovim.lua"));
    Outcome::of(nvim.arg("-l").arg(checkout().join("tests/tests/editor/neovim.lua"))).succeeds();
    let expected = "load l {\n  from crm.feed f\n  where '😀' <> f.label\n  into dw.plain\n  strategy append\n  map {\n    name = f.label\n  }\n}\n";
    assert_eq!(project.read("main.etl"), expected);
    assert!(project.read("tables.etl").contains("label: text, op: text"));
}
