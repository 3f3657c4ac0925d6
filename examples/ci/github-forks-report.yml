# Has the secrets, and runs none of a pull request's code: it reads the built kernels as data,
# gives them to no compiler or assembler, and judges them under the default branch's policy.
name: wavegauge report

on:
  workflow_run:
    workflows: [wavegauge]
    types: [completed]

permissions:
  actions: read
  contents: read
  pull-requests: write
  statuses: write

env:
  WAVEGAUGE_WHEEL: ${{ vars.WAVEGAUGE_WHEEL }}
  WAVEGAUGE_URL: ${{ vars.WAVEGAUGE_URL }}
  WAVEGAUGE_PROJECT: ${{ github.event.repository.name }}
  COMMIT: ${{ github.event.workflow_run.head_sha }}

jobs:
  report:
    if: github.event.workflow_run.conclusion == 'success'
    runs-on: ubuntu-latest
    env:
      GITHUB_TOKEN: ${{ github.token }}
      WAVEGAUGE_TOKEN: ${{ secrets.WAVEGAUGE_TOKEN }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 100
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install
        run: pip install "$WAVEGAUGE_WHEEL"
      - uses: actions/download-artifact@v5
        with:
          name: kernels
          path: ${{ runner.temp }}/kernels
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - name: Submit
        run: |
          # Only its history is wanted: it is never checked out.
          git fetch --depth 100 origin "$COMMIT"
          wavegauge submit --no-tools --commit "$COMMIT" "$RUNNER_TEMP/kernels"
      - name: Compare with the baseline
        if: github.event.workflow_run.event == 'pull_request'
        run: |
          # The event does not name a fork's pull request.
          request=$(gh api --method GET "repos/$GITHUB_REPOSITORY/pulls" --raw-field "head=$SOURCE" --jq '.[0].number')
          state=success
          wavegauge compare --head "$COMMIT" --comment --request "$request" || state=failure
          gh api "repos/$GITHUB_REPOSITORY/statuses/$COMMIT" --raw-field context=wavegauge --raw-field "state=$state"
        env:
          SOURCE: ${{ github.event.workflow_run.head_repository.owner.login }}:${{ github.event.workflow_run.head_branch }}
