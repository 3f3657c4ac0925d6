# Builds a wheel and a plain binary for each system, and attaches them to a draft of the tag's release.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu}
          - {runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - name: Take a profile to guide the build
        run: |
          docker run --rm --volume "$PWD:/source" --workdir /source --tmpfs /source/target:exec rust:1.95.0-bookworm sh -ec '
            apt-get update
            apt-get install --yes clang-22 lld-22 llvm-22 python3
            tools/dist.sh --profile-only
            cp target/wavegauge.profdata .'
          sudo rmdir target
      - uses: PyO3/maturin-action@v1
        env:
          RUSTFLAGS: -Cprofile-use=${{ github.workspace }}/wavegauge.profdata
        with:
          # A profile fits only the compiler that took it.
          rust-toolchain: 1.95.0
          target: ${{ matrix.target }}
          manylinux: 2_28
          args: --profile dist --out wheels
      - name: Try the wheel, and take the binary from it
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install wheels/*.whl
          "$RUNNER_TEMP/venv/bin/wavegauge" analyze examples/binaries/after
          mkdir dist
          cp wheels/*.whl dist
          tar --create --gzip --file "dist/wavegauge-$TARGET.tar.gz" LICENSE -C "$RUNNER_TEMP/venv/bin" wavegauge
        env:
          TARGET: ${{ matrix.target }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  release:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --draft --repo "$GITHUB_REPOSITORY" ./*
        env:
          GH_TOKEN: ${{ github.token }}
