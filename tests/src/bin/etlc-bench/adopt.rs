//! Imports, builds and documents a generated workbook of 500 target tables and 15,000 rows.

use std::{fs, process::ExitCode, time::Instant};

use etlc_tests::Project;
use rust_xlsxwriter::{Workbook, XlsxError};

const TABLES: usize = 500;
const COLUMNS: usize = 30;
const ROUNDS: usize = 7;
const GOAL_SECONDS: f64 = 2.0;

/// Every fifth table is read from earlier targets, with a join; a fifth of the columns have a rule.
fn workbook() -> Result<Vec<u8>, XlsxError> {
    let types = ["VARCHAR2(60)", "NUMBER(18,2)", "DATE", "INTEGER", "CHAR(2)"];
    let strategies = ["全历史拉链", "增量累全", "全删全插", "增量拉链", "update + insert + delete"];
    let header = "源表英文名称 源字段英文名称 源字段类型 目标表英文名称 目标表中文名称 目标字段英文名称 目标字段中文名称 目标字段类型 是否主键 是否可空 转换规则 关联条件 过滤条件 加载策略";
    let mut book = Workbook::new();
    let sheet = book.add_worksheet().write_row(0, 0, header.split(' '))?;
    for (table, column) in (0..TABLES).flat_map(|table| (0..COLUMNS).map(move |column| (table, column))) {
        let (is_derived, is_key) = (table % 5 == 4, column == 0);
        let source = if is_derived { format!("ods.t{}", table - 1) } else { format!("core.t{table}") };
        let (name, ty) = (format!("c{column}"), types[column % types.len()]);
        let rule =
            if column % 5 == 0 && !is_key { format!("coalesce(trim(s.{name}), '-')") } else { "直接映射".into() };
        let join = if is_derived && is_key {
            format!("left join ods.t{} j on j.c0 = s.c0", table % 50 - 2)
        } else {
            String::new()
        };
        let cells: [&str; 14] = [
            &format!("{source} s"),
            &name,
            ty,
            &format!("{}.t{table}", if is_derived { "dw" } else { "ods" }),
            &format!("第{table}张表"),
            &name,
            &format!("第{column}个字段"),
            ty,
            if is_key { "是" } else { "否" },
            if is_key { "否" } else { "是" },
            &rule,
            &join,
            if is_key { "s.c4 <> 'XX'" } else { "" },
            strategies[table % strategies.len()],
        ];
        sheet.write_row((table * COLUMNS + column + 1) as u32, 0, cells)?;
    }
    book.save_to_buffer()
}

/// With a path as its argument, it also leaves the workbook there.
pub fn run(arguments: &[String]) -> ExitCode {
    let book = workbook().expect("the workbook is within Excel's limits");
    arguments.iter().for_each(|path| fs::write(path, &book).expect("a place for the workbook"));
    let commands: [&[&str]; 4] = [
        &["import", "mapping.xlsx", "--out", "etl"],
        &["build", "etl", "--dialect", "postgres"],
        &["docs", "etl"],
        &["docs", "etl", "--xlsx", "back.xlsx"],
    ];
    let mut seconds = commands.map(|_| Vec::new());
    for _ in 0..ROUNDS {
        let project = Project::empty();
        project.write("mapping.xlsx", &book);
        for (command, times) in commands.iter().zip(&mut seconds) {
            let start = Instant::now();
            project.etlc(command).succeeds();
            times.push(start.elapsed().as_secs_f64());
        }
        assert_eq!(fs::read_dir(project.path("build/postgres/loads")).map(Iterator::count).ok(), Some(TABLES));
    }
    println!("{TABLES} target tables, {} rows; the median of {ROUNDS} runs into empty folders", TABLES * COLUMNS);
    let medians = seconds.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    });
    for (command, median) in commands.iter().zip(medians) {
        println!("{median:6.2} s  etlc {}", command.join(" "));
    }
    let total = medians[0] + medians[1];
    println!("{total:6.2} s  import and build; the goal is under {GOAL_SECONDS} s");
    if total < GOAL_SECONDS { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
