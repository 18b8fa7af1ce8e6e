compile:
  image: rust:1
  before_script:
    - cargo install --locked --git "$ETLC_REPOSITORY" etlc
  script:
    - etlc fmt --check
    - etlc test --junit report.xml
    - etlc build --dialect postgres
  artifacts:
    when: always
    paths: [build]
    reports:
      junit: report.xml
