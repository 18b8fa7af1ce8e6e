//! What the server offers, and what the client can take.

use tower_lsp::lsp_types::*;

use crate::features::{sql::SHOW_SQL, tokens};

#[derive(Clone, Copy, Default)]
pub struct Client {
    pub expands_snippets: bool,
    pub watches_files: bool,
    pub shows_documents: bool,
    pub refreshes_hints: bool,
    pub refreshes_tokens: bool,
}

impl Client {
    pub fn new(capabilities: &ClientCapabilities) -> Self {
        let workspace = capabilities.workspace.as_ref();
        let completion = capabilities.text_document.as_ref().and_then(|it| it.completion.as_ref());
        Client {
            expands_snippets: completion.and_then(|it| it.completion_item.as_ref()?.snippet_support) == Some(true),
            watches_files: workspace.and_then(|it| it.did_change_watched_files?.dynamic_registration) == Some(true),
            shows_documents: capabilities
                .window
                .as_ref()
                .and_then(|it| it.show_document.as_ref())
                .is_some_and(|it| it.support),
            refreshes_hints: workspace.and_then(|it| it.inlay_hint.as_ref()?.refresh_support) == Some(true),
            refreshes_tokens: workspace.and_then(|it| it.semantic_tokens.as_ref()?.refresh_support) == Some(true),
        }
    }
}

pub fn server() -> ServerCapabilities {
    let strings = |all: &[&str]| Some(all.iter().map(|&one| one.to_owned()).collect());
    let tokens = SemanticTokensOptions {
        legend: tokens::legend(),
        full: Some(SemanticTokensFullOptions::Bool(true)),
        range: Some(true),
        ..Default::default()
    };
    let folders =
        WorkspaceFoldersServerCapabilities { supported: Some(true), change_notifications: Some(OneOf::Left(true)) };
    ServerCapabilities {
        text_document_sync: Some(TextDocumentSyncKind::INCREMENTAL.into()),
        completion_provider: Some(CompletionOptions { trigger_characters: strings(&[".", "@"]), ..Default::default() }),
        signature_help_provider: Some(SignatureHelpOptions {
            trigger_characters: strings(&["(", ","]),
            ..Default::default()
        }),
        hover_provider: Some(true.into()),
        definition_provider: Some(OneOf::Left(true)),
        references_provider: Some(OneOf::Left(true)),
        document_highlight_provider: Some(OneOf::Left(true)),
        rename_provider: Some(OneOf::Right(RenameOptions {
            prepare_provider: Some(true),
            work_done_progress_options: Default::default(),
        })),
        document_symbol_provider: Some(OneOf::Left(true)),
        workspace_symbol_provider: Some(OneOf::Left(true)),
        semantic_tokens_provider: Some(tokens.into()),
        folding_range_provider: Some(true.into()),
        inlay_hint_provider: Some(OneOf::Left(true)),
        code_action_provider: Some(true.into()),
        code_lens_provider: Some(CodeLensOptions { resolve_provider: None }),
        execute_command_provider: Some(ExecuteCommandOptions { commands: vec![SHOW_SQL.into()], ..Default::default() }),
        document_formatting_provider: Some(OneOf::Left(true)),
        workspace: Some(WorkspaceServerCapabilities { workspace_folders: Some(folders), file_operations: None }),
        ..Default::default()
    }
}

/// A folder that is renamed or deleted gives one event, for itself, so every name is watched for those.
pub fn file_watchers() -> Registration {
    let watcher = |glob: &str, kind| FileSystemWatcher { glob_pattern: glob.to_owned().into(), kind: Some(kind) };
    let watchers = vec![
        watcher("**/{*.etl,*.ETL,etl.toml}", WatchKind::Change),
        watcher("**/*", WatchKind::Create | WatchKind::Delete),
    ];
    Registration {
        id: "files".into(),
        method: "workspace/didChangeWatchedFiles".into(),
        register_options: serde_json::to_value(DidChangeWatchedFilesRegistrationOptions { watchers }).ok(),
    }
}
