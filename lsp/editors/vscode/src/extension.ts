import { type ExtensionContext, Uri, ViewColumn, commands, window, workspace } from "vscode";
import { LanguageClient, type ShowDocumentParams, type ShowDocumentResult } from "vscode-languageclient/node";

let client: LanguageClient | undefined;

export async function activate(context: ExtensionContext): Promise<void> {
  context.subscriptions.push(
    commands.registerCommand("etlc.restart", restart),
    workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("etlc.path") && restart()),
  );
  await restart();
}

export async function deactivate(): Promise<void> {
  const old = client;
  client = undefined;
  if (old?.needsStop()) await old.dispose();
}

async function restart(): Promise<void> {
  await deactivate();
  const command = workspace.getConfiguration("etlc").get<string>("path") || "etlc";
  client = new LanguageClient(
    "etlc",
    { command, args: ["lsp"] },
    {
      documentSelector: ["file", "untitled"].map((scheme) => ({ scheme, language: "etl" })),
      middleware: { window: { showDocument: showBeside } },
    },
  );
  try {
    await client.start();
  } catch {
    void explainFailure(command);
  }
}

/** Opens a load's SQL next to the load. */
async function showBeside(params: ShowDocumentParams): Promise<ShowDocumentResult> {
  await window.showTextDocument(Uri.parse(params.uri), { viewColumn: ViewColumn.Beside, preview: true });
  return { success: true };
}

async function explainFailure(command: string): Promise<void> {
  const message = `Cannot start "${command} lsp". Install etlc, or set etlc.path.`;
  if (await window.showErrorMessage(message, "Open Settings")) {
    await commands.executeCommand("workbench.action.openSettings", "etlc.path");
  }
}
