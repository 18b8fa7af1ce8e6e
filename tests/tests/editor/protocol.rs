//! Nothing that a client sends crashes or hangs the server, and it ends when told.

use etlc_tests::lsp::Client;
use serde_json::{Value, json};

use crate::{fixture::Editor, half_typed::REQUESTS};

const LOAD: &str = "load l { from crm.feed f where f.$0id > 0 into dw.plain strategy append }";

#[test]
fn it_exits_while_its_input_is_still_open() {
    let mut editor = Editor::new(LOAD);
    let shutdown = editor.client.post("shutdown", Value::Null);
    editor.client.notify("exit", Value::Null);
    assert_eq!(editor.client.response(&shutdown), Ok(Value::Null));
    assert_eq!(editor.client.exit_status(), Some(0));
}

#[test]
fn it_ends_with_status_1_if_it_was_not_shut_down() {
    let mut client = Client::spawn();
    client.notify("exit", Value::Null);
    assert_eq!(client.exit_status(), Some(1));
    let mut editor = Editor::new(LOAD);
    editor.client.write(b"Content-Length: 500\r\n\r\n{");
    drop(editor.client.server.stdin.take());
    assert_eq!(editor.client.exit_status(), Some(1));
}

#[test]
fn requests_out_of_turn_are_refused() {
    let mut client = Client::spawn();
    assert_eq!(client.try_ask("workspace/symbol", json!({ "query": "" })).unwrap_err()["code"], -32002);
    client.ask("initialize", json!({ "capabilities": {} }));
    assert!(client.try_ask("initialize", json!({ "capabilities": {} })).is_err());
    client.ask("shutdown", Value::Null);
    assert_eq!(client.try_ask("workspace/symbol", json!({ "query": "" })).unwrap_err()["code"], -32600);
}

#[test]
fn it_outlives_messages_that_make_no_sense() {
    let mut editor = Editor::new(LOAD);
    for body in [
        "{ not json",
        "",
        "[1]",
        "{}",
        r#"{"jsonrpc":"1.0","id":1,"method":"x"}"#,
        r#"{"jsonrpc":"2.0","id":1.5,"method":7}"#,
    ] {
        editor.client.send(body);
        assert_eq!(editor.client.response(&Value::Null).unwrap_err()["code"], -32700, "{body}");
    }
    editor.client.write(b"stray \xff text\r\n\r\nContent-Length: many\r\n\r\n");
    editor.client.send(r#"{"jsonrpc":"2.0","id":99999,"result":null}"#);
    assert_eq!(editor.client.try_ask("no/such", json!({})).unwrap_err()["code"], -32601);
    assert_eq!(editor.client.try_ask("textDocument/hover", json!({})).unwrap_err()["code"], -32602);
    assert!(
        editor
            .client
            .try_ask("workspace/executeCommand", json!({ "command": "etlc.showSql", "arguments": [1] }))
            .is_err()
    );

    let far = json!({ "line": u32::MAX, "character": u32::MAX });
    editor.client.change("file:///never/opened.etl", 1, None, "x");
    editor.client.notify("textDocument/didClose", json!({ "textDocument": { "uri": "file:///never/opened.etl" } }));
    editor.client.change(&editor.uri, 5, Some(json!({ "start": far, "end": { "line": 9, "character": 0 } })), " ");
    for method in REQUESTS {
        let mut params = editor.params(method);
        (params["position"], params["range"]["start"]) = (far.clone(), far.clone());
        editor.client.ask(&format!("textDocument/{method}"), params.clone());
        params["textDocument"]["uri"] = "other://nowhere".into();
        assert!(editor.client.ask(&format!("textDocument/{method}"), params).is_null());
    }
    assert!(!editor.ask("hover").is_null());
}

#[test]
fn a_flood_of_edits_requests_and_cancellations_is_answered_in_order() {
    let mut editor = Editor::new(LOAD);
    let mut asked = Vec::new();
    for round in 0..300 {
        editor.set(&format!("{}{LOAD}", "\n".repeat(round)));
        let id = editor.client.post("textDocument/hover", editor.params("hover"));
        if round % 3 == 0 {
            editor.client.notify("$/cancelRequest", json!({ "id": id }));
        }
        asked.push(id);
    }
    for (round, id) in asked.iter().enumerate() {
        match editor.client.response(id) {
            Ok(hover) => assert_eq!(hover["range"]["start"]["line"], round),
            Err(error) => assert_eq!((round % 3, &error["code"]), (0, &json!(-32800))),
        }
    }
    assert_eq!(editor.diagnostics().len(), 0);
}
