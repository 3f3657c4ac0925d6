# Holds the kernels of a pull request, or of a merge queue, against those of its merge base. Require the check "wavegauge".
# With the variable WAVEGAUGE_URL and the secret WAVEGAUGE_TOKEN, it posts each build to that service, which has the base's.
# Without them, as in a fork's request, it builds the base too.
name: wavegauge

on:
  # A request into any branch needs that branch's build. To build fewer, list the same branches for both events.
  push:
    branches-ignore: ["gh-readonly-queue/**"]
  pull_request:
  merge_group:

permissions:
  contents: read
  pull-requests: write

env:
  BUILD: "make kernels"
  KERNELS: "build/kernels"
  WAVEGAUGE_SOURCE: "git+https://example.com/wavegauge.git@0123456789abcdef0123456789abcdef01234567"
  WAVEGAUGE_URL: ${{ vars.WAVEGAUGE_URL }}
  WAVEGAUGE_PROJECT: ${{ github.event.repository.name }}
  HAS_SERVICE: ${{ vars.WAVEGAUGE_URL != '' && secrets.WAVEGAUGE_TOKEN != '' }}

jobs:
  kernels:
    # A push judges nothing, so it must not stand for the required check.
    name: ${{ github.event_name == 'push' && 'baseline' || 'wavegauge' }}
    # The runner needs your compiler and Rust, and no GPU.
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          # The merge base is found in the history. Old files are fetched only when they are needed.
          fetch-depth: 0
          filter: blob:none
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/cache@v4
        with:
          path: ${{ runner.temp }}/wheel
          key: wavegauge-${{ runner.os }}-${{ runner.arch }}-${{ env.WAVEGAUGE_SOURCE }}
      - name: Install
        run: |
          [ -d "$RUNNER_TEMP/wheel" ] || pip wheel --wheel-dir "$RUNNER_TEMP/wheel" "$WAVEGAUGE_SOURCE"
          pip install --no-index "$RUNNER_TEMP"/wheel/*.whl
      - name: Build
        if: env.HAS_SERVICE == 'true' || github.event_name != 'push'
        run: bash -ec "$BUILD"

      - name: Submit, and compare with the service's baseline
        if: env.HAS_SERVICE == 'true'
        run: |
          wavegauge submit "$KERNELS"
          [ "$GITHUB_EVENT_NAME" = push ] || wavegauge compare --comment
        env:
          WAVEGAUGE_TOKEN: ${{ secrets.WAVEGAUGE_TOKEN }}
          GITHUB_TOKEN: ${{ github.token }}

      - name: Find the base
        id: base
        if: env.HAS_SERVICE != 'true'
        run: |
          commit=$(git merge-base HEAD "refs/remotes/origin/${TARGET#refs/heads/}")
          git worktree add --detach "$RUNNER_TEMP/base" "$commit"
          echo "key=kernels-$commit-$(echo "$BUILD" | sha256sum | cut -c -16)" >> "$GITHUB_OUTPUT"
        env:
          TARGET: ${{ github.base_ref || github.event.merge_group.base_ref || github.ref }}
      - uses: actions/cache@v4
        id: kept
        if: env.HAS_SERVICE != 'true'
        with:
          path: ${{ runner.temp }}/base/${{ env.KERNELS }}
          key: ${{ steps.base.outputs.key }}
      - name: Build the base
        if: env.HAS_SERVICE != 'true' && steps.kept.outputs.cache-hit != 'true'
        run: bash -ec "$BUILD"
        working-directory: ${{ runner.temp }}/base
      - name: Compare with the base
        if: env.HAS_SERVICE != 'true' && github.event_name != 'push'
        run: wavegauge compare --comment -- "$RUNNER_TEMP/base/$KERNELS" "$KERNELS"
        env:
          GITHUB_TOKEN: ${{ github.token }}
