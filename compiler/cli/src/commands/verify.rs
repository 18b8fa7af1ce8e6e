use etlc_compiler::ir::{Role, TableId};
use miette::{Result, bail};

use crate::{
    db::{Access, DbArgs},
    drift::Catalog,
    driver::{self, ANY_DATE},
    progress::{self, status},
    project::ProjectArgs,
    report::count,
    select,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    db: DbArgs,
    /// Only these targets, or those of these loads
    #[arg(long, short, value_name = "TARGET", value_delimiter = ',')]
    select: Vec<String>,
    #[command(flatten)]
    project: ProjectArgs,
}

pub fn run(args: Args) -> Result<()> {
    let compiled = args.project.compile()?;
    let program = &compiled.program;
    let loads = select::loads(program, &args.select)?;
    let is_selected = |id: TableId| {
        args.select.is_empty() || loads.iter().flat_map(|&load| &program[load].outputs).any(|output| output.table == id)
    };
    let address = args.db.address(&compiled.project)?;
    let compiler = compiled.compiler(&address)?;
    let database = &mut *address.connect(&compiled.project.root, Access::Read)?;

    compiler.with(ANY_DATE, |backend| {
        let catalog = Catalog::read(database, backend.dialect)?;
        let mut failed = 0;
        let is_read =
            |id: &TableId| args.select.is_empty() || loads.iter().any(|&load| program[load].reads.contains(id));
        for table in (0..program.tables.len() as u32).map(TableId).filter(is_read).map(|id| &program[id]) {
            failed += usize::from(report_differences(&table.name.to_string(), catalog.of_source(table))?);
        }
        let targets = (0..)
            .map(TableId)
            .zip(&program.tables)
            .filter(|(id, table)| table.role == Role::Target && is_selected(*id));
        for (id, table) in targets {
            let name = table.name.to_string();
            let is_different = report_differences(&name, catalog.of_target(id, backend))?;
            // Its rows are checked all the same, since a table that is taken over often differs a little.
            match progress::timed(name.clone(), || driver::run(database, &backend.verify(id))) {
                (Ok(_), _) if is_different => failed += 1,
                (Ok(_), time) => status("ok", &name, &format!("({time})"))?,
                (Err(said), _) => {
                    failed += 1;
                    status("FAILED", &name, &said)?;
                }
            }
        }
        if failed > 0 {
            bail!("{} failed", count(failed, "table"));
        }
        Ok(())
    })
}

/// Says whether there were any.
fn report_differences(table: &str, differences: Vec<String>) -> Result<bool> {
    differences.iter().try_for_each(|difference| status("FAILED", table, difference))?;
    Ok(!differences.is_empty())
}
