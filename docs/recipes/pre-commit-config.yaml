repos:
  - repo: local
    hooks:
      - id: etlc-fmt
        name: The .etl files are formatted
        entry: etlc fmt --check
        language: system
        always_run: true
        pass_filenames: false
      - id: etlc-build
        name: The project checks, and its committed SQL is fresh
        entry: etlc build --check
        language: system
        always_run: true
        pass_filenames: false
