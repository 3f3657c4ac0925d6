# Holds the kernels of a merge request, or of a branch that is on its way to one, against those of its merge base.
# With the variable WAVEGAUGE_URL, it posts each build to that service, which has the base's. Without it, as in a fork,
# it builds the base too. The job's image needs your compiler, a C compiler, curl, git and pip, and no GPU.
wavegauge:
  # GitLab starts no pipeline for jobs of the stage .post alone. So this one joins yours, and never stands in for them.
  stage: ".post"
  needs: []
  rules:
    - if: $CI_MERGE_REQUEST_IID || $CI_COMMIT_BRANCH
  variables:
    BUILD: {expand: false, value: "make kernels"}
    KERNELS: {expand: false, value: "build/kernels"}
    WAVEGAUGE_SOURCE: {expand: false, value: "git+https://example.com/wavegauge.git@0123456789abcdef0123456789abcdef01234567"}
    WAVEGAUGE_PROJECT: $CI_PROJECT_NAME
    PIP_BREAK_SYSTEM_PACKAGES: "1"
    # The merge base is found in the history.
    GIT_DEPTH: "0"
  cache:
    key: wavegauge
    paths: [.wavegauge]
    when: always
  script:
    - |
      wheel=.wavegauge/$(echo "$WAVEGAUGE_SOURCE" | sha256sum | cut -c -16)
      if ! [ -d "$wheel" ]; then
        rm -rf .wavegauge
        pip wheel --wheel-dir "$wheel" "$WAVEGAUGE_SOURCE"
      fi
      pip install --no-index "$wheel"/*.whl
    # Where the commit is going. A branch's pipeline knows only its request's number, and nothing before there is one.
    - |
      project=${CI_MERGE_REQUEST_PROJECT_PATH:-$CI_PROJECT_PATH}
      number=$CI_MERGE_REQUEST_IID
      target=$CI_MERGE_REQUEST_TARGET_BRANCH_NAME
      if [ -z "$number" ] && [ -n "$CI_OPEN_MERGE_REQUESTS" ]; then
        request=${CI_OPEN_MERGE_REQUESTS%%,*}
        project=${request%!*}
        number=${request#*!}
        target=$(curl --silent --show-error --fail ${GITLAB_TOKEN:+--header "Authorization: Bearer $GITLAB_TOKEN"} \
          "$CI_API_V4_URL/projects/$(echo "$project" | sed 's,/,%2F,g')/merge_requests/$number" |
          python3 -c 'import json, sys; print(json.load(sys.stdin)["target_branch"])')
      elif [ -z "$number" ] && [ "$CI_COMMIT_REF_PROTECTED" != true ] && [ "$CI_COMMIT_BRANCH" != "$CI_DEFAULT_BRANCH" ]; then
        target=$CI_DEFAULT_BRANCH
      fi
      if [ -n "$target" ]; then
        git fetch "${CI_REPOSITORY_URL%"$CI_PROJECT_PATH.git"}$project.git" "+refs/heads/$target:refs/remotes/origin/$target"
      fi
    - |
      if [ -n "$WAVEGAUGE_URL" ]; then
        bash -ec "$BUILD"
        wavegauge submit ${target:+--into "$target"} -- "$KERNELS"
        set -- --into "$target"
      elif [ -n "$target" ]; then
        bash -ec "$BUILD"
        base=$(mktemp -d)
        git worktree add --detach "$base" "$(git merge-base HEAD "refs/remotes/origin/$target")"
        (cd "$base" && bash -ec "$BUILD")
        set -- -- "$base/$KERNELS" "$KERNELS"
      fi
    - |
      if [ -n "$target" ]; then
        export CI_MERGE_REQUEST_IID="$number" CI_MERGE_REQUEST_TARGET_BRANCH_NAME="$target"
        export CI_MERGE_REQUEST_PROJECT_ID="${CI_MERGE_REQUEST_PROJECT_ID:-$project}"
        wavegauge compare --format junit "$@" > wavegauge.xml || true
        wavegauge compare --comment "$@"
      fi
  artifacts:
    when: always
    reports:
      junit: wavegauge.xml
