//! Standard input and output.
//!
//! Left to itself, tower-lsp stops at the first message that it cannot decode, and after `exit` waits for its input to
//! close. So messages are relayed to it: only those that it can read, and none after `exit`.

use std::io;

use serde_json::{Value, json};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tower_lsp::{LspService, jsonrpc};

use crate::server::Server;

/// Room for the largest file, with every character escaped.
const MAX_MESSAGE_BYTES: u64 = 8 * etlc_grammar::limits::MAX_FILE_BYTES as u64;
const MAX_HEADER_BYTES: u64 = 1024;

/// Stands in for a message that could not be read, so that the error goes out in turn with the other answers.
const UNREADABLE: &str = "etlc/unreadable";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    AfterShutdown,
    /// The client sent `exit`, or closed the input, without `shutdown`.
    Abrupt,
}

/// Serves one client on standard input and output, until it says `exit` or closes the input.
pub fn serve() -> io::Result<Ending> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let ending = runtime.block_on(async {
        let (service, socket) = LspService::build(Server::new).custom_method(UNREADABLE, Server::unreadable).finish();
        let (relayed, input) = tokio::io::duplex(1 << 16);
        let relay = tokio::spawn(relay(relayed));
        // One message at a time keeps edits and requests in their order.
        tower_lsp::Server::new(input, tokio::io::stdout(), socket).concurrency_level(1).serve(service).await;
        relay.abort();
        relay.await.unwrap_or(Ending::Abrupt)
    });
    runtime.shutdown_background();
    Ok(ending)
}

async fn relay(mut server: DuplexStream) -> Ending {
    let mut input = BufReader::with_capacity(1 << 16, tokio::io::stdin());
    let mut ending = Ending::Abrupt;
    while let Some(body) = read_body(&mut input).await {
        let message = readable(&body).unwrap_or_else(|| json!({ "jsonrpc": "2.0", "id": null, "method": UNREADABLE }));
        match message["method"].as_str() {
            Some("exit") => break,
            Some("shutdown") => ending = Ending::AfterShutdown,
            _ => {}
        }
        let body = message.to_string();
        if server.write_all(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes()).await.is_err() {
            break;
        }
    }
    ending
}

fn readable(body: &[u8]) -> Option<Value> {
    use serde::Deserialize;
    let mut message: Value = serde_json::from_slice(body).ok()?;
    // Some clients send `"params": null` with `shutdown`, which tower-lsp refuses.
    message.as_object_mut()?.retain(|key, value| key != "params" || !value.is_null());
    let is_readable = jsonrpc::Request::deserialize(&message).is_ok() && message["method"].is_string()
        || jsonrpc::Response::deserialize(&message).is_ok();
    is_readable.then_some(message)
}

/// `None` at the end of the input. A message that is too large is skipped, and comes back empty.
async fn read_body(input: &mut (impl AsyncBufRead + Unpin)) -> Option<Vec<u8>> {
    let mut length = None;
    let length: u64 = loop {
        let mut line = Vec::new();
        input.take(MAX_HEADER_BYTES).read_until(b'\n', &mut line).await.ok().filter(|&read| read > 0)?;
        let line = String::from_utf8_lossy(&line).to_ascii_lowercase();
        match (line.rsplit_once("content-length:"), length) {
            (Some((_, digits)), _) => length = digits.trim().parse().ok(),
            (None, Some(length)) if line.trim().is_empty() => break length,
            _ => {}
        }
    };
    let mut body = Vec::new();
    if length > MAX_MESSAGE_BYTES {
        tokio::io::copy(&mut input.take(length), &mut tokio::io::sink()).await.ok()?;
    } else {
        input.take(length).read_to_end(&mut body).await.ok()?;
    }
    Some(body)
}
