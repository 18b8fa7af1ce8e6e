use std::{path::PathBuf, process::Command};

use tempfile::TempDir;

use super::{Engine, Row, empty_folder, home, plain_client, query_shell, quoted};

pub struct Duckdb {
    program: &'static str,
    home: TempDir,
}

impl Duckdb {
    pub fn start(program: &'static str) -> Self {
        Self { program, home: home() }
    }

    fn file(&self) -> PathBuf {
        self.home.path().join("warehouse.duckdb")
    }
}

impl Engine for Duckdb {
    fn dialect(&self) -> &'static str {
        "duckdb"
    }

    fn url(&self) -> String {
        format!("duckdb:{}", self.file().display())
    }

    fn client(&self, run_date: Option<&str>) -> Command {
        let mut client = plain_client(self.program);
        client.arg("-no-init").arg(self.file());
        if let Some(date) = run_date {
            client.args(["-cmd", &format!("set variable run_date = {}", quoted(date))]);
        }
        client
    }

    fn query(&self, sql: &str) -> Result<Vec<Row>, String> {
        query_shell(self.client(None), sql)
    }

    fn reset(&self) {
        empty_folder(&self.home);
    }
}
