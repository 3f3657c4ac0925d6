# Builds the kernels with no secret and a token that only reads, as a fork's code runs here.
# The workflow "wavegauge report" posts and judges them. It runs no tools, so compile any LLVM IR and macros here.
name: wavegauge

on:
  # A request into any branch needs that branch's build. To build fewer, list the same branches for both events.
  push:
    branches-ignore: ["gh-readonly-queue/**"]
  pull_request:
  merge_group:

permissions:
  contents: read

env:
  BUILD: "make kernels"
  KERNELS: "build/kernels"

jobs:
  kernels:
    # The runner needs your compiler, and no GPU.
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          # The report knows this commit, and not the merge that is checked out by default.
          ref: ${{ github.event.pull_request.head.sha }}
          persist-credentials: false
      - name: Build
        run: bash -ec "$BUILD"
      - uses: actions/upload-artifact@v4
        with:
          name: kernels
          path: ${{ env.KERNELS }}
          # libtool, for one, builds into .libs.
          include-hidden-files: true
          if-no-files-found: error
          retention-days: 1
