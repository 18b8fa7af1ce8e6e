-- Mends, renames and formats main.etl through Neovim's own client.

local function wait_for(what, condition)
  assert(vim.wait(30000, condition, 10), "timed out waiting for " .. what)
end

local function ask(method)
  local client = vim.lsp.get_clients({ bufnr = 0 })[1]
  local params = vim.lsp.util.make_position_params(0, client.offset_encoding)
  return assert(client:request_sync(method, params, 30000, 0)).result
end

vim.cmd.edit("main.etl")
wait_for("the error", function() return #vim.diagnostic.get(0) == 1 end)
local problem = vim.diagnostic.get(0)[1]
assert(vim.fn.getline(problem.lnum + 1):sub(problem.col + 1, problem.end_col) == "nmae")

vim.api.nvim_win_set_cursor(0, { problem.lnum + 1, problem.col })
local labels = vim.tbl_map(function(item) return item.label end, ask("textDocument/completion").items)
assert(vim.deep_equal(labels, { "id", "name", "op" }), vim.inspect(labels))

vim.lsp.buf.code_action({ apply = true })
wait_for("the fix", function() return #vim.diagnostic.get(0) == 0 end)
assert(ask("textDocument/hover").contents.value:find("name: text"))
assert(ask("textDocument/definition").uri:find("tables.etl$"))
wait_for("the colours", function() return #(vim.lsp.semantic_tokens.get_at_pos(0, 0, 0) or {}) > 0 end)

vim.lsp.buf.rename("label")
wait_for("the rename", function() return vim.fn.getline(3):find("f.label") ~= nil end)
vim.lsp.buf.format({ timeout_ms = 30000 })
vim.cmd.wall()

local client = vim.lsp.get_clients()[1]
client:stop()
wait_for("the server to exit", function() return vim.lsp.get_client_by_id(client.id) == nil end)
