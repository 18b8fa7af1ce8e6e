name: warehouse
on: [push, pull_request]

permissions:
  contents: read

jobs:
  compile:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - name: Install etlc
        run: cargo install --locked --git "${{ vars.ETLC_REPOSITORY }}" etlc
      - run: etlc fmt --check
      - run: etlc check --format github
      - run: etlc test
      - run: etlc build --dialect postgres
      - uses: actions/upload-artifact@v4
        with:
          name: sql
          path: build
