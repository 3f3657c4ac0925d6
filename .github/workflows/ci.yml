name: ci

on:
  push:
    branches: [main]
  pull_request:
  merge_group:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    container:
      image: rust:1.95-bookworm
      # It reaps the processes that the tests of crashes leave behind.
      options: --init
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Every check but conformance
        run: |
          git config --global --add safe.directory "$PWD"
          rustup component add clippy rustfmt
          echo "::notice::The conformance suite is not part of the repository, so it is not run here."
          CONFORMANCE=none .ci/run
