//! Pairs the earlier build's tables, loads and companions with the project's.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Migrator,
    earlier::{self, Build},
    renames::fold,
};
use crate::{
    ir::{Column, Load, Name, Output, Role, Table, TableName},
    manifest,
    sql::{Alteration, Change, Expr, Field, Ident, Statement, TARGET, TableDefinition, text},
    storage::{self, log},
};

/// One load's work on one table, in the earlier build.
#[derive(Clone, Copy)]
struct Earlier<'a> {
    load: &'a manifest::Load,
    output: &'a manifest::Output,
}

impl Earlier<'_> {
    fn name(&self) -> Name {
        Name { text: self.load.name.clone(), quoted: self.load.quoted }
    }
}

impl Migrator<'_> {
    pub(super) fn compare(&mut self, build: &Build) {
        let (program, renames) = (self.backend.program, &self.options.renames);
        let runs_table = self.backend.options.runs_table.to_string();
        if fold(&build.manifest.runs_table) != fold(&runs_table) {
            let earlier = &build.manifest.runs_table;
            return self
                .outcome
                .errors
                .push(format!("the runs were logged in {earlier}, not {runs_table}; give `--runs-table {earlier}`"));
        }
        let now: FxHashMap<_, _> = program.tables.iter().map(|table| (fold(&table.name), table)).collect();
        self.check_renames(build, &now);
        let (mut writers, mut earlier_writers) = (FxHashMap::<_, Vec<_>>::default(), FxHashMap::<_, Vec<_>>::default());
        for (load, output) in
            program.loads.iter().flat_map(|load| load.outputs.iter().map(move |output| (load, output)))
        {
            writers.entry(fold(&program[output.table].name)).or_default().push((load, output));
        }
        for (load, output) in
            build.manifest.loads.iter().flat_map(|load| load.outputs.iter().map(move |output| (load, output)))
        {
            earlier_writers.entry(&output.table).or_default().push(Earlier { load, output });
        }
        let had_watermarks = build.manifest.loads.iter().any(|load| load.has_watermark);
        let mut kept = FxHashSet::default();
        for (entry, old) in build.manifest.tables.iter().zip(&build.tables) {
            let name = renames.table(&old.name);
            let before = earlier_writers.get(&entry.name).map_or(&[][..], Vec::as_slice);
            match now.get(&name) {
                Some(new) if old.role == Role::Target && new.role == Role::Target => {
                    let after = writers.get(&name).map_or(&[][..], Vec::as_slice);
                    self.alter_target(entry, old, new, after);
                    self.carry_loads(old, new, before, after, had_watermarks);
                    kept.insert(name);
                }
                None if old.role == Role::Target => self.remove_target(old, before),
                _ => {}
            }
            let renamed = now.get(&renames.table(&old.name)).map(|new| storage::logged_table_name(&new.name));
            if let Some(renamed) = renamed.filter(|_| had_watermarks && old.role == Role::Source) {
                self.relabel(
                    &self.watermarks().name,
                    log::SOURCE,
                    storage::logged_table_name(&old.name),
                    renamed,
                    None,
                );
            }
        }
        let mut new_tables = Vec::new();
        for table in
            program.tables.iter().filter(|table| table.role == Role::Target && !kept.contains(&fold(&table.name)))
        {
            new_tables.push(self.backend.target(table));
            new_tables.extend(self.backend.dialect.counts_writes.then(|| storage::write_counter(&table.name)));
            new_tables.extend(table.surrogate.map(|_| storage::surrogate_counter(table)));
            let outputs = writers.get(&fold(&table.name)).into_iter().flatten();
            new_tables.extend(outputs.filter_map(|(load, output)| storage::companion(program, load, output)));
        }
        if !had_watermarks && program.loads.iter().any(|load| !crate::strategy::watermarked(program, load).is_empty()) {
            new_tables.push(self.watermarks());
        }
        new_tables.into_iter().for_each(|table| self.create(table));
    }

    /// A misspelt rename would turn into a removal.
    fn check_renames(&mut self, build: &Build, now: &FxHashMap<String, &Table>) {
        let (program, renames) = (self.backend.program, &self.options.renames);
        let mut require = |is_sound: bool, kind: &str, (old, new): &(String, String)| {
            if !is_sound {
                let rule = "the first must be only in the earlier build, and the second only in this one";
                self.outcome.errors.push(format!("the {kind} {old} cannot have been renamed to {new}: {rule}"));
            }
        };
        let is_rename = |had: &dyn Fn(&str) -> bool, has: &dyn Fn(&str) -> bool, old: &str, new: &str| {
            had(old) && has(new) && !had(new) && !has(old)
        };
        for pair in &renames.tables {
            let had = |name: &str| build.tables.iter().any(|table| fold(&table.name) == name);
            require(is_rename(&had, &|name| now.contains_key(name), &fold(&pair.0), &fold(&pair.1)), "table", pair);
        }
        for pair in &renames.loads {
            let had = |name: &str| build.manifest.loads.iter().any(|load| fold(&load.name) == name);
            let has = |name: &str| program.loads.iter().any(|load| fold(&load.name) == name);
            require(is_rename(&had, &has, &fold(&pair.0), &fold(&pair.1)), "load", pair);
        }
        for pair in &renames.columns {
            let is_sound = build.tables.iter().any(|old| {
                let Some(new) = now.get(&renames.table(&old.name)) else { return false };
                let is_meant = |column: &&Column| {
                    [&old.name, &new.name]
                        .iter()
                        .any(|table| fold(&format!("{table}.{}", column.name)) == fold(&pair.0))
                };
                let has = |table: &Table, name: &str| table.columns.iter().any(|column| fold(&column.name) == name);
                old.columns.iter().find(is_meant).is_some_and(|column| {
                    is_rename(
                        &|name| has(old, name),
                        &|name| has(new, name),
                        &fold(&column.name),
                        &renames.column(&old.name, &column.name),
                    )
                })
            });
            require(is_sound, "column", pair);
        }
    }

    fn run_log(&self) -> TableName {
        self.backend.run_log().name.clone()
    }

    fn watermarks(&self) -> TableDefinition {
        storage::watermarks(&self.run_log())
    }

    fn create_schema(&mut self, table: &TableName, comment: String) -> String {
        let is_default = matches!(&table.qualifiers[..], [schema] if Some(schema.text.as_str()) == self.backend.syntax().names.default_schema());
        if table.qualifiers.is_empty() || is_default {
            return comment;
        }
        self.change(comment, Statement::CreateSchema(table.qualifiers.iter().map(Ident::from).collect()));
        String::new()
    }

    fn create(&mut self, table: TableDefinition) {
        let comment = self.create_schema(&table.name, format!("Create {}.", table.name));
        self.change(comment, Statement::CreateTable(Arc::new(table)));
    }

    fn drop_table(&mut self, table: &TableName) {
        self.change(format!("Drop {table}."), Statement::Alter(table.clone(), Alteration::Drop));
    }

    pub(super) fn rename_table(&mut self, old: &TableName, new: &TableName) {
        if self.backend.spells_alike(old, new) {
            return;
        }
        let mut comment = format!("Rename {old} to {new}.");
        if old.qualifiers != new.qualifiers {
            if !self.backend.syntax().ddl.moves_tables {
                let engine = self.backend.dialect.name();
                return self
                    .outcome
                    .errors
                    .push(format!("{engine} cannot move {old} to another schema; copy its rows by hand"));
            }
            comment = self.create_schema(new, comment);
        }
        self.change(comment, Statement::Alter(old.clone(), Alteration::Rename(new.clone())));
    }

    /// Changes a name in a table of the run log, in the rows of one target if that is given.
    fn relabel(&mut self, table: &TableName, column: Field, old: String, new: String, target: Option<&TableName>) {
        if old != new {
            let of_target = target.map(|target| is_logged(log::TARGET, storage::logged_table_name(target)));
            let comment = format!("Carry the runs of {old} over to {new}.");
            let filter = crate::sql::all([is_logged(column.clone(), old)].into_iter().chain(of_target));
            self.writes.push((
                Some(comment),
                Statement::Update(Change { table: table.clone(), using: None, filter }, vec![(column, text(new))]),
            ));
        }
    }

    fn remove_target(&mut self, old: &Table, writers: &[Earlier]) {
        if self.options.keep_removed {
            return;
        }
        self.outcome.losses.push(format!("{} is no longer declared, and is dropped", old.name));
        self.locks.push(old.name.clone());
        let companions =
            writers.iter().filter_map(|earlier| Some(companion_name(old, earlier.output.companion.as_ref()?)));
        let counter = old.surrogate.map(|_| storage::surrogate_counter(old).name);
        let writes = self.backend.dialect.counts_writes.then(|| storage::write_counter(&old.name).name);
        [old.name.clone()]
            .into_iter()
            .chain(counter)
            .chain(writes)
            .chain(companions)
            .for_each(|table| self.drop_table(&table));
        let filter = is_logged(log::TARGET, storage::logged_table_name(&old.name));
        self.writes.push((
            Some(format!("Forget the runs on {}.", old.name)),
            Statement::Delete(Change { table: self.run_log(), using: None, filter }),
        ));
    }

    /// Gives each load of a target the runs and the companion table of the load that it was.
    fn carry_loads(
        &mut self,
        old: &Table,
        new: &Table,
        before: &[Earlier],
        after: &[(&Load, &Output)],
        had_watermarks: bool,
    ) {
        let program = self.backend.program;
        let (old_name, new_name) = (storage::logged_table_name(&old.name), storage::logged_table_name(&new.name));
        self.relabel(&self.run_log(), log::TARGET, old_name, new_name, None);
        if self.backend.dialect.counts_writes {
            self.rename_table(&storage::write_counter(&old.name).name, &storage::write_counter(&new.name).name);
        }
        match (old.surrogate, new.surrogate) {
            (Some(_), Some(_)) => {
                self.rename_table(&storage::surrogate_counter(old).name, &storage::surrogate_counter(new).name)
            }
            (Some(_), None) => self.drop_table(&storage::surrogate_counter(old).name),
            (None, Some(_)) => self.create(storage::surrogate_counter(new)),
            (None, None) => {}
        }
        let (mut gone, mut fresh, mut pairs) = (before.to_vec(), Vec::new(), Vec::new());
        for &(load, output) in after {
            let name_now = |earlier: &Earlier| {
                self.options.renames.load(&earlier.name()).unwrap_or_else(|| fold(&earlier.load.name))
            };
            match gone.iter().position(|earlier| name_now(earlier) == fold(&load.name)) {
                Some(position) => pairs.push((Some(gone.remove(position)), Some((load, output)))),
                None => fresh.push((load, output)),
            }
        }
        match (&gone[..], &fresh[..]) {
            ([earlier], [(load, output)]) if earlier.output.strategy == output.strategy.kind().name() => {
                self.outcome.notes.push(format!(
                    "the load {} takes over the runs of {} on {}",
                    load.name, earlier.load.name, new.name
                ));
                pairs.push((gone.pop(), fresh.pop()));
            }
            (_, [(load, _), ..]) => self.outcome.losses.extend(gone.iter().map(|earlier| {
                let (old, new) = (&earlier.load.name, &load.name);
                format!(
                    "no load takes over the runs of {old}; if it was renamed, say so, as in `--rename-load {old}={new}`"
                )
            })),
            _ => {}
        }
        pairs.extend(
            gone.into_iter().map(|earlier| (Some(earlier), None)).chain(fresh.into_iter().map(|now| (None, Some(now)))),
        );
        for (earlier, now) in pairs {
            if let (Some(earlier), Some((load, _))) = (earlier, now) {
                let (old_load, new_load) = (storage::logged_name(&earlier.name()), storage::logged_name(&load.name));
                self.relabel(&self.run_log(), log::LOAD, old_load.clone(), new_load.clone(), Some(&new.name));
                if had_watermarks && earlier.load.has_watermark {
                    self.relabel(&self.watermarks().name, log::LOAD, old_load, new_load, None);
                }
            }
            let had = earlier.and_then(|earlier| Some((earlier, earlier.output.companion.as_ref()?)));
            let has = now.and_then(|(load, output)| storage::companion(program, load, output));
            self.carry_companion(old, new, had, has, now.is_some());
        }
    }

    fn carry_companion(
        &mut self,
        old: &Table,
        new: &Table,
        had: Option<(Earlier, &manifest::Companion)>,
        has: Option<TableDefinition>,
        is_loaded: bool,
    ) {
        // A companion's name starts with its purpose, such as `etlc_events_`.
        let purpose = |name: &str| name.split('_').nth(1).map(str::to_owned);
        if let Some((earlier, companion)) = had {
            let name = companion_name(old, companion);
            if let Some(has) = has.as_ref().filter(|has| purpose(&has.name.table.text) == purpose(&companion.name)) {
                let Some(columns) = companion.columns.iter().map(earlier::column).collect::<Option<Vec<_>>>() else {
                    return self.outcome.errors.push(format!("the manifest's entry for {name} is damaged"));
                };
                return self.alter_companion(&name, &columns, has, old, new);
            }
            if is_loaded || !self.options.keep_removed {
                if purpose(&companion.name).as_deref() == Some("events") {
                    self.outcome
                        .losses
                        .push(format!("the events that the load {} has kept in {name} are dropped", earlier.load.name));
                }
                self.drop_table(&name);
            }
        }
        has.into_iter().for_each(|table| self.create(table));
    }
}

fn companion_name(target: &Table, companion: &manifest::Companion) -> TableName {
    TableName { qualifiers: target.name.qualifiers.clone(), table: Name::bare(companion.name.clone()) }
}

fn is_logged(column: Field, name: String) -> Expr {
    TARGET.col(&column).equals(text(name))
}
