//! A client that drives `etlc lsp` over its standard input and output.

use std::{
    collections::{HashMap, VecDeque},
    io::{BufRead, BufReader, Read, Write},
    path::Path,
    process::{Child, Stdio},
    sync::mpsc::{self, Receiver},
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::etlc;

/// Reached only if the server hangs.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Client {
    pub server: Child,
    messages: Receiver<Value>,
    last_id: u64,
    /// The server's requests that have been answered, but not yet asked for.
    requests: VecDeque<Value>,
    /// The latest parameters of `publishDiagnostics` for each URI.
    published: HashMap<String, Value>,
}

pub fn uri(path: &Path) -> String {
    url::Url::from_file_path(path).expect("an absolute path").into()
}

impl Client {
    /// A server that has not been initialized.
    pub fn spawn() -> Self {
        let mut server = etlc().arg("lsp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("etlc starts");
        let mut output = BufReader::new(server.stdout.take().expect("a pipe"));
        let (sender, messages) = mpsc::channel();
        thread::spawn(move || std::iter::from_fn(|| read_message(&mut output)).try_for_each(|it| sender.send(it)));
        Client { server, messages, last_id: 0, requests: VecDeque::new(), published: HashMap::new() }
    }

    /// Starts a server for a client that can do all that the server makes use of.
    pub fn start(root: &Path) -> Self {
        let capabilities = json!({
            "workspace": { "didChangeWatchedFiles": { "dynamicRegistration": true } },
            "textDocument": { "completion": { "completionItem": { "snippetSupport": true } } },
            "window": { "showDocument": { "support": true } },
        });
        Self::start_with(root, capabilities)
    }

    pub fn start_with(root: &Path, capabilities: Value) -> Self {
        let mut client = Self::spawn();
        client.ask("initialize", json!({ "rootUri": uri(root), "capabilities": capabilities }));
        client.notify("initialized", json!({}));
        client
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.server.stdin.as_mut().expect("a pipe").write_all(bytes).expect("the server reads its input");
    }

    pub fn send(&mut self, body: &str) {
        self.write(framed(body).as_bytes());
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(&json!({ "jsonrpc": "2.0", "method": method, "params": params }).to_string());
    }

    /// Sends a request without waiting, and gives its id.
    pub fn post(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        self.send(&json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params }).to_string());
        self.last_id.into()
    }

    /// The result or the error of the response with this id. Earlier responses are dropped.
    pub fn response(&mut self, id: &Value) -> Result<Value, Value> {
        loop {
            if let Some(mut response) = self.receive().filter(|response| response["id"] == *id) {
                return if response["error"].is_null() {
                    Ok(response["result"].take())
                } else {
                    Err(response["error"].take())
                };
            }
        }
    }

    pub fn try_ask(&mut self, method: &str, params: Value) -> Result<Value, Value> {
        let id = self.post(method, params);
        self.response(&id)
    }

    #[track_caller]
    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        self.try_ask(method, params).unwrap_or_else(|error| panic!("{method} failed: {error}"))
    }

    /// Takes one message, and gives it back if it is a response.
    fn receive(&mut self) -> Option<Value> {
        let mut message = self
            .messages
            .recv_timeout(PATIENCE)
            .unwrap_or_else(|error| panic!("{error}; published: {:#?}", self.published));
        match message["method"].as_str() {
            None => return Some(message),
            Some("textDocument/publishDiagnostics") => {
                let params = message["params"].take();
                self.published.insert(params["uri"].as_str().expect("a URI").into(), params);
            }
            Some(_) if message["id"].is_null() => {}
            Some(method) => {
                let result = if method == "window/showDocument" { json!({ "success": true }) } else { Value::Null };
                // The server may have been told to exit since it asked.
                let answer = framed(&json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }).to_string());
                let _ = self.server.stdin.as_mut().map(|input| input.write_all(answer.as_bytes()));
                self.requests.push_back(message);
            }
        }
        None
    }

    /// Waits for the server to make this request, and gives its parameters.
    pub fn asked(&mut self, method: &str) -> Value {
        loop {
            match self.requests.pop_front() {
                Some(mut request) if request["method"] == method => return request["params"].take(),
                Some(_) => {}
                None => drop(self.receive()),
            }
        }
    }

    /// Waits until what was last published for a file is as wanted, and gives its diagnostics.
    pub fn diagnostics_when(&mut self, uri: &str, is_wanted: impl Fn(&Value) -> bool) -> Vec<Value> {
        while !self.published.get(uri).is_some_and(&is_wanted) {
            self.receive();
        }
        self.published[uri]["diagnostics"].as_array().expect("a list").clone()
    }

    pub fn open(&mut self, uri: &str, text: &str) {
        self.notify(
            "textDocument/didOpen",
            json!({ "textDocument": { "uri": uri, "languageId": "etl", "version": 0, "text": text } }),
        );
    }

    /// With no range, replaces the whole text.
    pub fn change(&mut self, uri: &str, version: u64, range: Option<Value>, text: &str) {
        let changes = [json!({ "range": range, "text": text })];
        self.notify(
            "textDocument/didChange",
            json!({ "textDocument": { "uri": uri, "version": version }, "contentChanges": changes }),
        );
    }

    /// Waits for the server to end by itself.
    pub fn exit_status(&mut self) -> Option<i32> {
        let start = Instant::now();
        loop {
            if let Some(status) = self.server.try_wait().expect("a child") {
                return status.code();
            }
            assert!(start.elapsed() < PATIENCE, "the server is still running");
            thread::sleep(Duration::from_millis(2));
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // The end of its input lets the server remove its temporary files.
        drop(self.server.stdin.take());
        if thread::panicking() {
            let _ = self.server.kill();
        }
        self.exit_status();
    }
}

fn framed(body: &str) -> String {
    format!("Content-Length: {}\r\n\r\n{body}", body.len())
}

fn read_message(output: &mut BufReader<impl Read>) -> Option<Value> {
    let mut header = String::new();
    output.read_line(&mut header).ok()?;
    let mut body = vec![0; header.strip_prefix("Content-Length: ")?.trim().parse::<usize>().ok()? + "\r\n".len()];
    output.read_exact(&mut body).ok()?;
    serde_json::from_slice(&body).ok()
}

/// The protocol's position of a byte offset.
pub fn position(text: &str, offset: usize) -> Value {
    let line = text[..offset].rsplit('\n').next().unwrap_or_default();
    json!({ "line": text[..offset].matches('\n').count(), "character": line.encode_utf16().count() })
}

/// The byte offset of a position, if the text has such a place.
pub fn offset(text: &str, position: &Value) -> Option<usize> {
    let number = |key: &str| position[key].as_u64().map(|number| number as usize);
    let start = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).nth(number("line")?)?;
    let line = text[start..].split(['\r', '\n']).next()?;
    let ends = line.char_indices().map(|(at, _)| at).chain([line.len()]);
    let units = line.chars().scan(0, |units, character| Some(std::mem::replace(units, *units + character.len_utf16())));
    let mut places = ends.zip(units.chain([line.encode_utf16().count()]));
    places.find(|(_, units)| Some(*units) == number("character")).map(|(at, _)| start + at)
}
