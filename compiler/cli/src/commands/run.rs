use etlc_compiler::{
    backend::Backend,
    ir::{LoadId, Role, TableId},
};
use miette::{Result, bail, miette};

use crate::{
    db::{Access, Database, DbArgs, Refusal, Row},
    driver,
    failure::{print, usage},
    progress::{self, status},
    project::ProjectArgs,
    report::count,
    run_date::Moment,
    select,
};

#[derive(clap::Args)]
pub struct Args {
    /// The day to load: 2024-03-01, 20240301 or '2024-03-01 10:30:00'
    #[arg(long, value_name = "DATE")]
    run_date: Moment,
    /// Go on day by day to this date, included
    #[arg(long, value_name = "DATE")]
    until: Option<Moment>,
    #[command(flatten)]
    db: DbArgs,
    /// Only these loads or targets; +NAME adds what it depends on, and NAME+ what depends on it
    #[arg(long, short, value_name = "LOAD", value_delimiter = ',')]
    select: Vec<String>,
    /// Show what each load would change, and change nothing
    #[arg(long, conflicts_with_all = ["until", "show"])]
    dry_run: bool,
    /// Print this table's rows afterwards
    #[arg(long, value_name = "TABLE", value_delimiter = ',')]
    show: Vec<String>,
    /// The most rows that --show prints
    #[arg(long, value_name = "ROWS", default_value_t = 50)]
    limit: u32,
    /// Create absent source tables on a server too, as in a database file
    #[arg(long)]
    create_sources: bool,
    #[command(flatten)]
    project: ProjectArgs,
}

pub fn run(args: Args) -> Result<()> {
    let last = args.until.unwrap_or(args.run_date);
    if last.date() < args.run_date.date() {
        return Err(usage("--until is before --run-date"));
    }
    let compiled = args.project.compile()?;
    let program = &compiled.program;
    let loads = select::loads(program, &args.select)?;
    let shown = args.show.iter().map(|name| select::table(program, name)).collect::<Result<Vec<_>>>()?;
    let address = args.db.address(&compiled.project)?;
    let compiler = compiled.compiler(&address)?;

    // A dry run must not even create the file.
    let place = if args.dry_run && address.is_absent() { address.scratch() } else { address.clone() };
    let database = &mut *place.connect(&compiled.project.root, Access::Write)?;
    let mut tables: Vec<_> = loads.iter().flat_map(|&load| program[load].tables()).chain(shown.clone()).collect();
    tables.sort_unstable();
    tables.dedup();
    // On a server, an absent source is a mistake that an empty table would hide.
    let creates_sources = args.create_sources || !address.is_server();
    let first_day = args.run_date.to_string();
    if args.dry_run {
        return compiler.with(&first_day, |backend| dry_run(backend, database, &loads, creates_sources));
    }
    compiler.with(&first_day, |backend| create(backend, database, &tables, creates_sources))?;

    for day in args.run_date.daily_until(last).map(|day| day.to_string()) {
        print(&format!("{day} on {address}\n"))?;
        compiler.with(&day, |backend| run_day(backend, database, &loads, &day))?;
    }
    compiler.with(&first_day, |backend| shown.iter().try_for_each(|&table| show(backend, database, table, args.limit)))
}

fn create(backend: &Backend, database: &mut dyn Database, tables: &[TableId], creates_sources: bool) -> Result<()> {
    let failed = |said| miette!("cannot create the tables: {said}");
    if creates_sources {
        for &source in tables.iter().filter(|&&table| backend.program[table].is_stored_source()) {
            if is_absent(backend, database, source) {
                driver::run(database, &backend.sources_for(&[source])).map_err(failed)?;
                status("created", &backend.program[source].name.to_string(), "as an empty source table")?;
            }
        }
    }
    driver::run(database, &backend.schema_for(tables)).map(drop).map_err(failed)
}

fn run_day(backend: &Backend, database: &mut dyn Database, loads: &[LoadId], day: &str) -> Result<()> {
    let program = backend.program;
    // For each load, the failed load that it is or depends on.
    let mut blocker: Vec<Option<LoadId>> = Vec::new();
    let (mut failed, mut skipped) = (0, 0);
    for (id, load) in (0..).map(LoadId).zip(&program.loads) {
        let name = &*load.name.text;
        let mut cause = load.after.iter().find_map(|earlier| blocker[earlier.0 as usize]);
        match (loads.binary_search(&id), cause) {
            (Err(_), _) => {}
            (Ok(_), Some(cause)) => {
                skipped += 1;
                status("skipped", name, &format!("since {} failed", program[cause].name))?;
            }
            (Ok(position), None) => {
                let activity = format!("{name} ({} of {})", position + 1, loads.len());
                match progress::timed(activity, || driver::run(database, &backend.load(id))) {
                    (Ok(_), time) => {
                        let counts = driver::rows(database, &backend.last_counts(id));
                        let counts = counts.map_or_else(|said| format!("no counts: {said}"), |rows| describe(&rows));
                        status("ok", name, &format!("{counts}  ({time})"))?;
                    }
                    (Err(said), _) => {
                        (failed, cause) = (failed + 1, Some(id));
                        status("FAILED", name, "")?;
                        eprintln!("{said}");
                    }
                }
            }
        }
        blocker.push(cause);
    }
    match (failed, skipped) {
        (0, _) => Ok(()),
        (_, 0) => bail!("{} failed on {day}", count(failed, "load")),
        _ => bail!("{} failed on {day}, and {skipped} did not run", count(failed, "load")),
    }
}

/// From rows of a target and its three counts.
fn describe(counts: &[Row]) -> String {
    let describe = |row: &Row| {
        let [target, inserted, updated, deleted] = [0, 1, 2, 3].map(|index| row[index].as_deref().unwrap_or("0"));
        format!("{target}: {inserted} inserted, {updated} updated, {deleted} deleted")
    };
    counts.iter().map(describe).collect::<Vec<_>>().join("; ")
}

fn dry_run(backend: &Backend, database: &mut dyn Database, loads: &[LoadId], creates_sources: bool) -> Result<()> {
    let mut failed = 0;
    for &id in loads {
        let load = &backend.program[id];
        let is_creatable = |table: &TableId| {
            let table = &backend.program[*table];
            table.role == Role::Target || (creates_sources && table.is_stored_source())
        };
        let mut absent: Vec<_> = load.tables().filter(is_creatable).collect();
        absent.retain(|&table| database.rolls_back_ddl() && is_absent(backend, database, table));
        let (results, time) =
            progress::timed(load.name.to_string(), || driver::run(database, &backend.preview_creating(id, &absent)));
        let results = match results {
            Ok(results) => results,
            Err(said) => {
                failed += 1;
                status("FAILED", &load.name.text, "")?;
                eprintln!("{said}");
                continue;
            }
        };
        for (label, rows) in results {
            if label == "counts" {
                status("would", &load.name.text, &format!("{}  ({time})", describe(&rows)))?;
                continue;
            }
            for row in rows {
                let [verb, values] = [1, 2].map(|index| progress::printable(row[index].as_deref()));
                print(&format!("          {verb} {values}\n"))?;
            }
        }
    }
    if failed > 0 {
        bail!("{} would fail", count(failed, "load"));
    }
    print("Nothing was changed, so each load saw its inputs as they are now.\n")
}

fn is_absent(backend: &Backend, database: &mut dyn Database, table: TableId) -> bool {
    driver::run(database, &backend.select_rows(table, &[0], Some(0))).is_err()
}

fn show(backend: &Backend, database: &mut dyn Database, id: TableId, limit: u32) -> Result<()> {
    let table = &backend.program[id];
    let columns: Vec<_> = (0..table.columns.len()).collect();
    let rows = driver::rows(database, &backend.select_rows(id, &columns, Some(u64::from(limit) + 1)));
    let mut rows = rows.map_err(|said: Refusal| miette!("cannot read {}: {said}", table.name))?;
    let more = if rows.len() > limit as usize { "  and more: --limit shows them\n" } else { "" };
    rows.truncate(limit as usize);
    rows.insert(0, table.columns.iter().map(|column| Some(column.name.to_string())).collect());
    print(&format!("\n{}\n{}{more}", table.name, progress::table(&rows)))
}
