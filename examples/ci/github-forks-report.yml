# Has the secrets, and runs none of a pull request's code: it reads the built kernels as data, gives them to no
# compiler or assembler, and judges them under the policy of the branch that they go into. Require the status "wavegauge".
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
  WAVEGAUGE_SOURCE: "git+https://example.com/wavegauge.git@0123456789abcdef0123456789abcdef01234567"
  WAVEGAUGE_URL: ${{ vars.WAVEGAUGE_URL }}
  WAVEGAUGE_PROJECT: ${{ github.event.repository.name }}
  EVENT: ${{ github.event.workflow_run.event }}
  COMMIT: ${{ github.event.workflow_run.head_sha }}
  OWNER: ${{ github.event.workflow_run.head_repository.owner.login }}
  BRANCH: ${{ github.event.workflow_run.head_branch }}

jobs:
  report:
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
      # If the build failed, so does this.
      - uses: actions/download-artifact@v5
        with:
          name: kernels
          path: ${{ runner.temp }}/kernels
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - name: Submit, and compare with the baseline
        run: |
          # Only its history is wanted: it is never checked out.
          git fetch origin "$COMMIT"
          submit() {
            git checkout --quiet --detach "refs/remotes/origin/$target"
            wavegauge submit --no-tools --commit "$COMMIT" "$@" "$RUNNER_TEMP/kernels"
          }
          case $EVENT in
            push)
              target=$BRANCH
              submit ;;
            merge_group)
              queue=${BRANCH%/pr-*}
              target=${queue#gh-readonly-queue/}
              submit --into "$target"
              wavegauge compare --head "$COMMIT" --into "$target" ;;
            *)
              # The event names neither a fork's request nor its target.
              curl --silent --show-error --fail --header "Authorization: Bearer $GITHUB_TOKEN" --get \
                --data-urlencode "head=$OWNER:$BRANCH" "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/pulls" > "$RUNNER_TEMP/open"
              jq --exit-status --raw-output '.[] | select(.head.sha == env.COMMIT) | "\(.number) \(.base.ref)"' \
                "$RUNNER_TEMP/open" > "$RUNNER_TEMP/requests" || { echo "No open request is at $COMMIT."; exit 1; }
              while read -r number target; do
                submit --branch "pull/$number" --into "$target"
                wavegauge compare --head "$COMMIT" --into "$target" --comment --request "$number"
              done < "$RUNNER_TEMP/requests" ;;
          esac
        env:
          WAVEGAUGE_TOKEN: ${{ secrets.WAVEGAUGE_TOKEN }}
          GITHUB_TOKEN: ${{ github.token }}
      - name: Set the commit's status
        if: always() && env.EVENT != 'push'
        run: |
          jq --null-input '{context: "wavegauge", state: env.STATE, target_url: env.LOG}' |
            curl --silent --show-error --fail --header "Authorization: Bearer $GITHUB_TOKEN" --data @- \
              "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/statuses/$COMMIT"
        env:
          GITHUB_TOKEN: ${{ github.token }}
          STATE: ${{ job.status == 'success' && 'success' || 'failure' }}
          LOG: ${{ github.server_url }}/${{ github.repository }}/actions/runs/${{ github.run_id }}
