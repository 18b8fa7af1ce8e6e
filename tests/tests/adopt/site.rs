//! `etlc docs`: the site, in a real browser, and the Mermaid chart.

use std::{fs, process::Command};

use etlc_tests::{Outcome, Project, engine::program};

use crate::{assert_has, fixture};

pub const ODD_NAMES: &str = r#"
--- </script><img src=x>
source "<b>" full { id: int not null, "=1+1": text, a_x0041_b: int, key (id) }

--- =1+1
target dw."a/b#%" {
  id: int not null, "<b>": text, "=1+1": text, a_x0041_b: int, s: date, e: date
  key (id), history (s, e)
}

load "=1+1 &amp; load" {
  from "<b>"
  into dw."a/b#%"
  strategy history { missing: close }
  map { "<b>" = "=1+1" || '<b>' }
}"#;

/// Opens the site from disk with no network, takes each step (`look`, `type TEXT` or `click TEXT`), and gives what
/// the page showed after each.
fn browse(project: &Project, steps: &[&str]) -> Vec<String> {
    let script =
        format!("window.steps = {};\n{}", serde_json::json!(steps), fs::read_to_string(fixture("drive.js")).unwrap());
    project.write("site/drive.js", script);
    project.write(
        "site/index.html",
        project.read("site/index.html").replace("</head>", "<script src=\"drive.js\"></script></head>"),
    );
    let mut chromium = Command::new(program("chromium"));
    // The sandbox cannot start under root, as which containers run their tests.
    chromium.args(["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--dump-dom"]);
    chromium.args(["--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=1400,900", "--virtual-time-budget=60000"]);
    chromium.arg(format!("--user-data-dir={}", project.path("profile").display()));
    let page =
        Outcome::of(chromium.arg(format!("file://{}", project.path("site/index.html").display()))).succeeds().stdout;
    let report = page.split("@@").nth(1).unwrap_or_else(|| panic!("the site did not run:\n{page}"));
    let report = percent_encoding::percent_decode_str(report).decode_utf8_lossy();
    assert!(!report.contains("ERROR "), "{report}");
    report.lines().map(str::to_owned).collect()
}

#[test]
#[ignore = "needs chromium"]
fn chromium_shows_every_page_with_names_as_text() {
    let project = Project::new(ODD_NAMES);
    project.etlc(&["docs", "--dialect", "postgres,sqlite"]).succeeds();
    let steps =
        ["look", "click =1+1 &amp; load", "click sqlite", "click dw.a/b#%", "click =1+1", "type <b>", "click <b>"];
    let [overview, load, sqlite, table, column, found, source] = &browse(&project, &steps)[..] else { panic!() };
    assert_has(overview, &["boxes=3", "1 load, 2 tables"]);
    assert_has(load, &["\"=1+1\" || '<b>'", "ETL_DUPLICATE_KEY", "lock table"]);
    assert!(!load.contains("steps=0"));
    assert_has(sqlite, &["begin immediate"]);
    assert_has(table, &["Comes from", "<b>.=1+1"]);
    assert_has(column, &["boxes=2", "Written by"]);
    assert_has(found, &["1 found"]);
    assert_has(source, &["</script><img src=x>"]);
    [overview, load, sqlite, table, column, found, source].iter().for_each(|page| assert_has(page, &["markup=0"]));
}

#[test]
#[ignore = "needs chromium"]
fn chromium_finds_its_way_among_a_thousand_loads() {
    let mut text = String::from("source s.t0 full { id: int }");
    for number in 1..=1000 {
        let from = if number < 10 { "s.t0".to_owned() } else { format!("dw.t{}", number / 10) };
        text += &format!(
            "\ntarget dw.t{number} {{ id: int }} load l{number} {{ from {from} into dw.t{number} strategy replace }}"
        );
    }
    let project = Project::new(&text);
    project.etlc(&["docs"]).succeeds();
    let pages = browse(&project, &["look", "click draw everything", "type l987", "click l987", "click id"]);
    let expected = [
        &["boxes=2 ", "1,000 loads"][..],
        &["boxes=2001 "],
        &["1 found"],
        &["insert into \"dw\".\"t987\""],
        &["boxes=4 "],
    ];
    pages.iter().zip(expected).for_each(|(page, parts)| assert_has(page, parts));
}

#[test]
fn a_site_replaces_its_own_files_and_no_others() {
    let project = Project::new(ODD_NAMES);
    project.write("site/etlc/loads-7.js", "").write("site/notes.txt", "mine");
    project.etlc(&["docs"]).succeeds();
    project.etlc(&["docs"]).succeeds();
    assert!(!project.path("site/etlc/loads-7.js").exists());
    assert_eq!(project.read("site/notes.txt"), "mine");
    assert!(!project.read("site/etlc/data.js").contains('<'));
    project.write("site/index.html", "mine").etlc(&["docs"]).exits(1).says("not written by etlc");
    assert_eq!(project.read("site/index.html"), "mine");
}

#[test]
fn mermaid_labels_hold_no_markup() {
    let chart = Project::new(ODD_NAMES).etlc(&["docs", "--mermaid"]).succeeds().stdout;
    let lines = [
        "flowchart LR",
        "t0[(\"#60;b#62;\")]",
        "t1[(\"dw.a#47;b#35;#37;\")]",
        "l0([\"#61;1#43;1 #38;amp#59; load\"])",
        "t0 --> l0",
        "l0 -->|history| t1",
    ];
    assert_eq!(chart.lines().map(str::trim).collect::<Vec<_>>(), lines);
}
