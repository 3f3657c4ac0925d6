# Copy to .github/workflows/. It assumes a runner with your compiler and wavegauge on its PATH.
name: Kernels

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read
  pull-requests: write

env:
  WAVEGAUGE_URL: ${{ vars.WAVEGAUGE_URL }}
  WAVEGAUGE_PROJECT: ${{ github.event.repository.name }}

jobs:
  occupancy:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v5
        with:
          # The baseline is looked for among the commits that are fetched.
          fetch-depth: 100

      - name: Build
        run: make kernels

      - name: Submit
        run: wavegauge submit build/kernels
        env:
          WAVEGAUGE_TOKEN: ${{ secrets.WAVEGAUGE_TOKEN }}

      - name: Compare with the baseline
        if: github.event_name == 'pull_request'
        run: wavegauge compare --format markdown > wavegauge.md
        env:
          WAVEGAUGE_TOKEN: ${{ secrets.WAVEGAUGE_TOKEN }}

      - name: Publish the report
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        run: |
          test -s wavegauge.md || exit 0
          cat wavegauge.md >> "$GITHUB_STEP_SUMMARY"
          gh pr comment "$PULL_REQUEST" --body-file wavegauge.md --edit-last --create-if-none
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
