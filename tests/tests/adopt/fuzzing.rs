//! Mutated sheets and scripts never panic the importers, and what they write without an error passes the checker.
//!
//! `ETLC_FUZZ_ROUNDS` and `ETLC_FUZZ_SEED` make a longer or another run.

use std::{
    env, fs,
    io::{Cursor, Read, Write},
    panic::{self, AssertUnwindSafe},
    thread,
};

use etlc_compiler::{check::check, source::SourceFile};
use etlc_import::{Input, Options, Severity, import, workbook};
use fastrand::Rng;
use rust_xlsxwriter::Workbook;

use crate::fixture;

const PIECES: &str = "' \" ` ( ) [ ] { } , ; . : - -- /* \\ $$ ${ ${dt} @ = * 0 99999999999999999999 1e999 2024-02-30 （ ‘ “ 、 \u{0} \u{feff} \
    \u{2028} \r \n \t 无 是 null key from join on where and select as not default comment create alter table add primary \
    partitioned history upsert ring changes etlc_x 目标表： 过滤条件 源表 全量 decimal(99,99) varchar(0) native dw.region r.name İ";

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |value| value.parse().expect("a number"))
}

fn mutate(bytes: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=bytes.len());
        let end = (start + random.usize(..12)).min(bytes.len());
        let from = random.usize(..=bytes.len());
        let new = match random.u8(..4) {
            0 => Vec::new(),
            1 => bytes[from..(from + random.usize(..40)).min(bytes.len())].to_vec(),
            _ => random.choice(PIECES.split(' ').collect::<Vec<_>>()).unwrap().into(),
        };
        bytes.splice(start..if random.bool() { start } else { end }, new);
    }
    bytes
}

fn mutate_text(text: &str, random: &mut Rng) -> String {
    String::from_utf8_lossy(&mutate(text.as_bytes(), random)).into_owned()
}

/// Changes, empties or copies a few cells.
fn mutate_cells(book: &[u8], random: &mut Rng) -> Vec<u8> {
    use calamine::Reader;
    let mut out = Workbook::new();
    for (_, range) in calamine::open_workbook_auto_from_rs(Cursor::new(book)).unwrap().worksheets() {
        let cells: Vec<_> =
            range.used_cells().map(|(row, column, text)| (row as u32, column as u16, text.to_string())).collect();
        let sheet = out.add_worksheet();
        for (row, column, text) in &cells {
            let text = match random.usize(..cells.len()) {
                0 => mutate_text(text, random),
                1 => String::new(),
                2 => cells[random.usize(..cells.len())].2.clone(),
                _ => text.clone(),
            };
            sheet.write_string(*row, *column, text).unwrap();
        }
    }
    out.save_to_buffer().unwrap()
}

/// Changes the XML inside a workbook.
fn mutate_part(book: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut archive = zip::ZipArchive::new(Cursor::new(book)).unwrap();
    let mut out = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..archive.len() {
        let (mut part, mut bytes) = (archive.by_index(index).unwrap(), Vec::new());
        part.read_to_end(&mut bytes).unwrap();
        let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        out.start_file(part.name(), stored).unwrap();
        out.write_all(&if random.u8(..5) == 0 { mutate(&bytes, random) } else { bytes }).unwrap();
    }
    out.finish().unwrap().into_inner()
}

fn exercise(name: &str, bytes: &[u8], options: &Options) {
    let imported = import(&[Input::File { name: name.into(), bytes: bytes.into() }], options);
    let has_errors = imported.problems.iter().any(|problem| problem.severity != Severity::Warning);
    assert!(has_errors || !imported.files.is_empty());
    assert!(imported.files.iter().all(|(path, _)| path.matches('/').count() <= 1 && !path.contains("/.")));
    if !imported.files.is_empty() {
        let files = imported
            .files
            .iter()
            .map(|(path, text)| SourceFile { path: path.as_str().into(), text: text.as_str().into() });
        let checked = check(files.collect(), &[]);
        assert_eq!(checked.program.is_none(), has_errors, "{:?}\n{:?}", checked.diagnostics, imported.problems);
    }
}

fn fuzz() {
    let text = |name| fs::read_to_string(fixture(name)).unwrap();
    let (csv, sql, xls) = (text("customers.csv"), text("vendors.sql"), fs::read(fixture("banded.xls")).unwrap());
    let example = fs::read_to_string(etlc_tests::checkout().join("examples/fact_lookup/orders.etl")).unwrap();
    let checked = check(vec![SourceFile { path: "orders.etl".into(), text: example.into() }], &[]);
    let xlsx = workbook::export(&checked.program.unwrap(), &checked.files, workbook::Language::Chinese).unwrap();
    let first = setting("ETLC_FUZZ_SEED", 0);
    for seed in first..first + setting("ETLC_FUZZ_ROUNDS", 60) {
        let random = &mut Rng::with_seed(seed);
        let mut options = Options::default();
        let (name, bytes) = match seed % 6 {
            0 => ("m.csv", mutate_text(&csv, random).into_bytes()),
            1 => {
                options.copies =
                    random.choice(["history", "delete_insert", "replace"]).map(|name| (name.into(), "ods".into()));
                ("m.sql", mutate_text(&sql, random).into_bytes())
            }
            2 => ("m.xlsx", mutate_cells(&xlsx, random)),
            3 => ("m.xlsx", mutate_cells(&xls, random)),
            4 => ("m.xlsx", mutate_part(&xlsx, random)),
            _ => {
                let mut bytes = xls.clone();
                (0..random.usize(1..5)).for_each(|_| bytes[random.usize(..xls.len())] = random.u8(..));
                ("m.xls", bytes)
            }
        };
        assert!(panic::catch_unwind(AssertUnwindSafe(|| exercise(name, &bytes, &options))).is_ok(), "seed {seed}");
    }
}

#[test]
fn mutated_inputs_give_errors_or_code_that_checks() {
    thread::Builder::new().stack_size(64 << 20).spawn(fuzz).unwrap().join().unwrap();
}
