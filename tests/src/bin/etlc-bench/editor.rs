//! How long the language server takes to answer, as a client sees it, and how much memory it holds.

use std::{
    fs,
    time::{Duration, Instant},
};

use etlc_tests::{
    Project,
    lsp::{Client, position, uri},
};
use serde_json::json;

use crate::project;

const ROUNDS: usize = 40;

pub fn run(sizes: &[usize]) {
    for &loads in if sizes.is_empty() { &[1_000, 10_000] } else { sizes } {
        let project = project::chains(loads);
        project.write("etl.toml", "dialects = ['postgres']");
        println!("{:<34} {:>8} {:>8} {:>10}", format!("{loads} loads, in ms"), "median", "p95", "p95 CPU");
        let mut editor = Editor { client: Client::start(project.root()), project, loads, version: 0 };
        editor.measure();
        match editor.peak_kilobytes() {
            Some(peak) => println!("  peak memory: {} MB\n", peak / 1024),
            None => println!("  peak memory is not known on this system\n"),
        }
    }
}

struct Editor {
    client: Client,
    project: Project,
    loads: usize,
    version: u64,
}

/// The time that passed, and the time that the server's threads ran. The second does not grow on a busy machine.
type Sample = (Duration, Option<Duration>);

impl Editor {
    fn measure(&mut self) {
        report("first diagnostics", vec![self.timed(|editor| drop(editor.open(project::SHARED_FILE)))]);
        self.edits("edit: misspell a column", None, "s.name_0", "s.nmae_0");
        self.edits("edit: break the syntax", None, "s.id > 0", "s.id >");
        self.edits("edit: drop a column that is read", None, "  day_5: date\n", "");
        self.edits(
            "edit: a table that all loads join",
            Some(project::SHARED_FILE),
            "region: text",
            "region: varchar(40)",
        );
        self.requests("complete a column", "completion", "where s.id > 0", "where s.");
        self.requests("complete an expression", "completion", "where s.id > 0", "where ");
        self.requests("complete a table", "completion", "into dw.", "into ");
        self.requests("hover on a strategy", "hover", "  strategy ", "  strategy ");
    }

    /// Opens a file, and waits for its diagnostics.
    fn open(&mut self, file: &str) -> (String, String) {
        let (uri, text) = (uri(&self.project.path(file)), self.project.read(file));
        self.client.open(&uri, &text);
        self.type_text(&uri, &text);
        (uri, text)
    }

    /// Gives the number of diagnostics.
    fn type_text(&mut self, uri: &str, text: &str) -> usize {
        self.version += 1;
        self.client.change(uri, self.version, None, text);
        self.client.diagnostics_when(uri, |published| published["version"] == self.version).len()
    }

    fn edits(&mut self, name: &str, file: Option<&str>, old: &str, new: &str) {
        let samples = (0..ROUNDS / 2).flat_map(|round| {
            let (uri, text) = self.open(&file.map_or_else(|| project::file(round * 97 % self.loads), Into::into));
            let edited = text.replacen(old, new, 1);
            assert_ne!(edited, text);
            [
                self.timed(|it| _ = it.type_text(&uri, &edited)),
                self.timed(|it| assert_eq!(it.type_text(&uri, &text), 0)),
            ]
        });
        report(name, samples.collect());
    }

    /// Asks at the end of `new`, straight after the edit that put it there, as an editor does.
    fn requests(&mut self, name: &str, method: &str, old: &str, new: &str) {
        let samples = (0..ROUNDS).map(|round| {
            let (uri, text) = self.open(&project::file(round * 97 % self.loads));
            let (cursor, edited) =
                (text.find(old).expect("the text to replace") + new.len(), text.replacen(old, new, 1) + "\n");
            let params = json!({ "textDocument": { "uri": uri }, "position": position(&edited, cursor) });
            let sample = self.timed(|editor| {
                editor.client.change(&uri, 0, None, &edited);
                let answer = editor.client.ask(&format!("textDocument/{method}"), params);
                assert!(answer["items"][0].is_object() || answer["contents"].is_object(), "{name}: {answer}");
            });
            self.type_text(&uri, &text);
            sample
        });
        report(name, samples.collect());
    }

    fn timed(&mut self, work: impl FnOnce(&mut Self)) -> Sample {
        let (used, start) = (self.cpu_time(), Instant::now());
        work(self);
        (start.elapsed(), self.cpu_time().zip(used).map(|(now, before)| now.saturating_sub(before)))
    }

    fn cpu_time(&self) -> Option<Duration> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.client.server.id())).ok()?;
        let nanoseconds = |thread: fs::DirEntry| {
            fs::read_to_string(thread.path().join("schedstat")).ok()?.split(' ').next()?.parse::<u64>().ok()
        };
        threads.flatten().map(nanoseconds).sum::<Option<u64>>().map(Duration::from_nanos)
    }

    fn peak_kilobytes(&self) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.client.server.id())).ok()?;
        status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
    }
}

fn report(name: &str, samples: Vec<Sample>) {
    let percentile = |mut times: Vec<Duration>, share: usize| {
        times.sort();
        let time = times.get((times.len() * share).div_ceil(100).saturating_sub(1));
        time.map_or("-".into(), |time| format!("{:.1}", time.as_secs_f64() * 1000.0))
    };
    let (wall, cpu): (Vec<_>, Vec<_>) = samples.into_iter().unzip();
    let cpu = percentile(cpu.into_iter().flatten().collect(), 95);
    println!("  {name:<33}{:>8} {:>8} {cpu:>10}", percentile(wall.clone(), 50), percentile(wall, 95));
}
