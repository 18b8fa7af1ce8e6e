//! An editor with a small project open. In a text, `$0` marks the cursor.

use std::ops::Range;

use etlc_tests::{
    Project,
    lsp::{Client, offset, position, uri},
};
use serde_json::{Value, json};

pub const TABLES: &str = "\
--- Customers, as exported.
source crm.customers full {
  id: bigint not null
  --- What they are called.
  name: text
  region_id: int
  key (id)
}
source crm.feed incremental { id: bigint, name: text, op: text }
source ref.regions full { region_id: int, region: text, key (region_id) }
target dw.plain { id: bigint, name: text }
target dw.keyed { id: bigint, name: text, key (id) }
target dw.zipper { id: bigint, name: text, region: text, f: date, t: date, key (id), history (f, t) }
param zone: text = 'eu'
";

pub struct Editor {
    pub client: Client,
    pub project: Project,
    /// Of `main.etl`, which is open and was never saved.
    pub uri: String,
    pub text: String,
    cursor: usize,
    version: u64,
}

impl Editor {
    /// `tables.etl` on disk holds [`TABLES`].
    pub fn new(text: &str) -> Self {
        let project = Project::empty();
        project.write("tables.etl", TABLES);
        Self::of(project, "main.etl", text)
    }

    pub fn of(project: Project, file: &str, text: &str) -> Self {
        let (client, uri) = (Client::start(project.root()), uri(&project.path(file)));
        let mut editor = Editor { client, project, uri, text: String::new(), cursor: 0, version: 0 };
        editor.client.open(&editor.uri, "");
        editor.set(text);
        editor
    }

    pub fn set(&mut self, text: &str) -> &mut Self {
        (self.cursor, self.text) = (text.find("$0").unwrap_or(0), text.replace("$0", ""));
        self.version += 1;
        self.client.change(&self.uri, self.version, None, &self.text);
        self
    }

    pub fn uri_of(&self, file: &str) -> String {
        uri(&self.project.path(file))
    }

    /// Parameters that suit every request about the document or the cursor.
    pub fn params(&self, method: &str) -> Value {
        let cursor = position(&self.text, self.cursor);
        let (start, end) = match method {
            "codeAction" => (cursor.clone(), cursor.clone()),
            _ => (position(&self.text, 0), position(&self.text, self.text.len())),
        };
        json!({
            "textDocument": { "uri": self.uri },
            "position": cursor,
            "range": { "start": start, "end": end },
            "context": { "diagnostics": [], "includeDeclaration": true, "triggerKind": 1, "isRetrigger": false },
            "options": { "tabSize": 2, "insertSpaces": true },
        })
    }

    #[track_caller]
    pub fn ask(&mut self, method: &str) -> Value {
        self.client.ask(&format!("textDocument/{method}"), self.params(method))
    }

    pub fn diagnostics(&mut self) -> Vec<Value> {
        self.client.diagnostics_when(&self.uri, |published| published["version"] == self.version)
    }

    pub fn text_of(&self, uri: &str) -> String {
        if uri == self.uri {
            return self.text.clone();
        }
        std::fs::read_to_string(url::Url::parse(uri).unwrap().to_file_path().unwrap()).unwrap()
    }

    /// A location as its file's name and its line, with the range in `«»`.
    pub fn show(&self, location: &Value) -> String {
        let uri = location["uri"].as_str().unwrap_or(&self.uri);
        let text = self.text_of(uri);
        let text = text.trim_start_matches('\u{feff}');
        let Range { start, end } = span(text, &location["range"]);
        let (before, after) =
            (text[..start].rsplit('\n').next().unwrap(), text[end..].lines().next().unwrap_or_default());
        format!("{}: {}«{}»{after}", uri.rsplit('/').next().unwrap(), before.trim_start(), &text[start..end])
    }

    /// Makes a workspace edit, in the buffer and on disk.
    pub fn apply(&mut self, edit: &Value) {
        for (uri, edits) in edit["changes"].as_object().unwrap() {
            let text = edited(&self.text_of(uri), edits);
            if *uri == self.uri {
                self.set(&text);
            } else {
                self.project.write(uri.rsplit('/').next().unwrap(), text);
                self.client
                    .notify("workspace/didChangeWatchedFiles", json!({ "changes": [{ "uri": uri, "type": 2 }] }));
            }
        }
        self.set(&self.text.clone());
    }
}

#[track_caller]
pub fn span(text: &str, range: &Value) -> Range<usize> {
    let span = offset(text, &range["start"]).zip(offset(text, &range["end"])).filter(|(start, end)| start <= end);
    span.map(|(start, end)| start..end).unwrap_or_else(|| panic!("{range} is no range in:\n{text}"))
}

pub fn edited(text: &str, edits: &Value) -> String {
    let mut edits: Vec<_> =
        list(edits).iter().map(|edit| (span(text, &edit["range"]), edit["newText"].as_str().unwrap())).collect();
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    assert!(edits.windows(2).all(|two| two[0].0.end <= two[1].0.start), "the edits overlap: {edits:?}");
    let mut text = text.to_owned();
    edits.into_iter().rev().for_each(|(range, new)| text.replace_range(range, new));
    text
}

/// `null` is the empty list.
pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// One text field of each item.
pub fn each<'v>(items: &'v [Value], field: &str) -> Vec<&'v str> {
    items.iter().map(|item| item[field].as_str().unwrap()).collect()
}
