-- For init.lua, in Neovim 0.11 or later.
vim.filetype.add({ extension = { etl = "etl" } })
vim.lsp.config("etlc", { cmd = { "etlc", "lsp" }, filetypes = { "etl" }, root_markers = { "etl.toml", ".git" } })
vim.lsp.enable("etlc")
