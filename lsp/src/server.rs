//! The adapter to tower-lsp. A handler does its work before its first `await`; whatever waits for the client runs in
//! a task of its own.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex, OnceLock, PoisonError},
    time::{Duration, Instant},
};

use serde_json::Value;
use tokio::{sync::Notify, time};
use tower_lsp::{
    Client, LanguageServer,
    jsonrpc::{Error, ErrorCode, Result},
    lsp_types::*,
};

use crate::{
    capabilities,
    features::{
        Doc, actions, completion, folding, formatting, hints, hover, navigation, rename, signature, sql, symbols,
        tokens,
    },
    workspace::Workspace,
};

/// How long typing must pause before the whole project is checked against its dialects.
const PAUSE: Duration = Duration::from_millis(200);
const SHORTEST_POLL: Duration = Duration::from_secs(1);
const REQUEST_FAILED: ErrorCode = ErrorCode::ServerError(-32803);

#[derive(Clone)]
pub struct Server(Arc<Shared>);

struct Shared {
    client: Client,
    abilities: OnceLock<capabilities::Client>,
    workspace: Mutex<Workspace>,
    changed: Notify,
}

impl Server {
    pub fn new(client: Client) -> Self {
        Server(Arc::new(Shared {
            client,
            abilities: OnceLock::new(),
            workspace: Mutex::default(),
            changed: Notify::new(),
        }))
    }

    pub async fn unreadable(&self) -> Result<()> {
        Err(Error::parse_error())
    }

    fn abilities(&self) -> capabilities::Client {
        self.0.abilities.get().copied().unwrap_or_default()
    }

    /// A fault in one answer must not end the session, so the projects are read afresh after a panic.
    fn with<T>(&self, work: impl FnOnce(&mut Workspace) -> T) -> Result<T> {
        let mut workspace = self.0.workspace.lock().unwrap_or_else(PoisonError::into_inner);
        catch_unwind(AssertUnwindSafe(|| work(&mut workspace))).map_err(|_| {
            workspace.forget();
            Error::internal_error()
        })
    }

    fn change(&self, work: impl FnOnce(&mut Workspace)) {
        let _ = self.with(work);
        self.0.changed.notify_one();
    }

    fn ask<T>(&self, document: &TextDocumentIdentifier, feature: impl FnOnce(&Doc) -> Option<T>) -> Result<Option<T>> {
        self.with(|workspace| {
            let (project, file) = workspace.find(&document.uri)?;
            feature(&Doc::new(project, file))
        })
    }

    fn ask_at<T>(
        &self,
        at: &TextDocumentPositionParams,
        feature: impl FnOnce(&Doc, u32) -> Option<T>,
    ) -> Result<Option<T>> {
        self.ask(&at.text_document, |doc| feature(doc, doc.lines.offset(at.position)))
    }

    async fn publish(&self) {
        for (uri, diagnostics, version) in self.with(Workspace::news).unwrap_or_default() {
            self.0.client.publish_diagnostics(uri, diagnostics, version).await;
        }
    }

    /// Edits that arrive during a check are taken together by the next.
    async fn keep_publishing(self) {
        loop {
            self.publish().await;
            if time::timeout(PAUSE, self.0.changed.notified()).await.is_ok() {
                continue;
            }
            let _ = self.with(Workspace::check_dialects);
            self.publish().await;
            self.refresh_other_documents();
            self.0.changed.notified().await;
        }
    }

    /// An edit in one file can change the hints and colours of another.
    fn refresh_other_documents(&self) {
        let (client, abilities) = (self.0.client.clone(), self.abilities());
        tokio::spawn(async move {
            if abilities.refreshes_hints {
                let _ = client.inlay_hint_refresh().await;
            }
            if abilities.refreshes_tokens {
                let _ = client.semantic_tokens_refresh().await;
            }
        });
    }

    /// For a client that does not watch files, looks at the disk for at most a fiftieth of the time.
    async fn follow_disk(self) {
        if self.abilities().watches_files
            && self.0.client.register_capability(vec![capabilities::file_watchers()]).await.is_ok()
        {
            return;
        }
        let mut cost = Duration::ZERO;
        loop {
            time::sleep(SHORTEST_POLL.max(cost * 50)).await;
            let start = Instant::now();
            if self.with(Workspace::scan) == Ok(true) {
                self.0.changed.notify_one();
            }
            cost = start.elapsed().min(SHORTEST_POLL);
        }
    }
}

fn refusal(message: String) -> Error {
    Error { code: REQUEST_FAILED, message: message.into(), data: None }
}

#[tower_lsp::async_trait]
impl LanguageServer for Server {
    async fn initialize(&self, params: InitializeParams) -> Result<InitializeResult> {
        self.0.abilities.get_or_init(|| capabilities::Client::new(&params.capabilities));
        let folders = params.workspace_folders.into_iter().flatten().map(|folder| folder.uri);
        self.with(|workspace| workspace.change_folders(folders.chain(params.root_uri), []))?;
        let info = ServerInfo { name: "etlc".into(), version: Some(env!("CARGO_PKG_VERSION").into()) };
        Ok(InitializeResult { capabilities: capabilities::server(), server_info: Some(info) })
    }

    async fn initialized(&self, _: InitializedParams) {
        tokio::spawn(self.clone().keep_publishing());
        tokio::spawn(self.clone().follow_disk());
    }

    async fn shutdown(&self) -> Result<()> {
        Ok(())
    }

    async fn did_open(&self, params: DidOpenTextDocumentParams) {
        self.change(|workspace| workspace.open(params.text_document));
    }

    async fn did_change(&self, params: DidChangeTextDocumentParams) {
        self.change(|workspace| workspace.edit(params.text_document, params.content_changes));
    }

    async fn did_close(&self, params: DidCloseTextDocumentParams) {
        self.change(|workspace| workspace.close(&params.text_document.uri));
    }

    async fn did_change_watched_files(&self, params: DidChangeWatchedFilesParams) {
        self.change(|workspace| workspace.notice(&params.changes));
    }

    async fn did_change_workspace_folders(&self, params: DidChangeWorkspaceFoldersParams) {
        let uris = |folders: Vec<WorkspaceFolder>| folders.into_iter().map(|folder| folder.uri);
        self.change(|workspace| workspace.change_folders(uris(params.event.added), uris(params.event.removed)));
    }

    async fn completion(&self, params: CompletionParams) -> Result<Option<CompletionResponse>> {
        let snippets = self.abilities().expands_snippets;
        self.ask_at(&params.text_document_position, |doc, at| {
            Some(CompletionResponse::List(completion::complete(doc, at, snippets)?))
        })
    }

    async fn signature_help(&self, params: SignatureHelpParams) -> Result<Option<SignatureHelp>> {
        self.ask_at(&params.text_document_position_params, signature::help)
    }

    async fn hover(&self, params: HoverParams) -> Result<Option<Hover>> {
        self.ask_at(&params.text_document_position_params, hover::hover)
    }

    async fn goto_definition(&self, params: GotoDefinitionParams) -> Result<Option<GotoDefinitionResponse>> {
        self.ask_at(&params.text_document_position_params, |doc, at| navigation::definition(doc, at).map(Into::into))
    }

    async fn references(&self, params: ReferenceParams) -> Result<Option<Vec<Location>>> {
        self.ask_at(&params.text_document_position, |doc, at| {
            navigation::references(doc, at, params.context.include_declaration)
        })
    }

    async fn document_highlight(&self, params: DocumentHighlightParams) -> Result<Option<Vec<DocumentHighlight>>> {
        self.ask_at(&params.text_document_position_params, navigation::highlights)
    }

    async fn prepare_rename(&self, params: TextDocumentPositionParams) -> Result<Option<PrepareRenameResponse>> {
        self.ask_at(&params, |doc, at| Some(rename::prepare(doc, at).map(PrepareRenameResponse::Range)))?
            .transpose()
            .map_err(refusal)
    }

    async fn rename(&self, params: RenameParams) -> Result<Option<WorkspaceEdit>> {
        let TextDocumentPositionParams { text_document, position } = params.text_document_position;
        let renamed = self.with(|workspace| {
            let (project, file) = workspace.find(&text_document.uri)?;
            Some(rename::rename(project, file, position, &params.new_name))
        });
        renamed?.transpose().map_err(refusal)
    }

    async fn document_symbol(&self, params: DocumentSymbolParams) -> Result<Option<DocumentSymbolResponse>> {
        self.ask(&params.text_document, |doc| Some(symbols::outline(doc).into()))
    }

    async fn symbol(&self, params: WorkspaceSymbolParams) -> Result<Option<Vec<SymbolInformation>>> {
        self.with(|workspace| Some(symbols::search(workspace.projects(), &params.query)))
    }

    async fn semantic_tokens_full(&self, params: SemanticTokensParams) -> Result<Option<SemanticTokensResult>> {
        self.ask(&params.text_document, |doc| Some(tokens::tokens(doc, doc.whole()).into()))
    }

    async fn semantic_tokens_range(
        &self,
        params: SemanticTokensRangeParams,
    ) -> Result<Option<SemanticTokensRangeResult>> {
        self.ask(&params.text_document, |doc| Some(tokens::tokens(doc, doc.lines.span(params.range)).into()))
    }

    async fn folding_range(&self, params: FoldingRangeParams) -> Result<Option<Vec<FoldingRange>>> {
        self.ask(&params.text_document, |doc| Some(folding::ranges(doc)))
    }

    async fn inlay_hint(&self, params: InlayHintParams) -> Result<Option<Vec<InlayHint>>> {
        self.ask(&params.text_document, |doc| Some(hints::hints(doc, doc.lines.span(params.range))))
    }

    async fn code_action(&self, params: CodeActionParams) -> Result<Option<CodeActionResponse>> {
        self.ask(&params.text_document, |doc| {
            Some(actions::actions(doc, doc.lines.span(params.range), params.context.only.as_deref()))
        })
    }

    async fn code_lens(&self, params: CodeLensParams) -> Result<Option<Vec<CodeLens>>> {
        self.ask(&params.text_document, |doc| Some(sql::lenses(doc)))
    }

    async fn formatting(&self, params: DocumentFormattingParams) -> Result<Option<Vec<TextEdit>>> {
        self.ask(&params.text_document, formatting::edits)
    }

    async fn execute_command(&self, params: ExecuteCommandParams) -> Result<Option<Value>> {
        let (uri, load, dialect): (Url, String, String) = serde_json::from_value(params.arguments.into())
            .ok()
            .filter(|_| params.command == sql::SHOW_SQL)
            .ok_or_else(|| Error::invalid_params("expected `etlc.showSql` with a document, a load and a dialect"))?;
        let compiled = self.with(|workspace| Some(sql::compile(workspace.find(&uri)?.0, &load, &dialect)))?;
        let Some((uri, text)) = compiled.transpose().map_err(refusal)? else { return Ok(None) };
        if self.abilities().shows_documents {
            let client = self.0.client.clone();
            let params =
                ShowDocumentParams { uri: uri.clone(), external: None, take_focus: Some(true), selection: None };
            tokio::spawn(async move { client.show_document(params).await });
        }
        Ok(Some(serde_json::json!({ "uri": uri, "sql": text })))
    }
}
