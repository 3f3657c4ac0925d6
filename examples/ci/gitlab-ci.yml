# Add to .gitlab-ci.yml, and set WAVEGAUGE_URL and a masked WAVEGAUGE_TOKEN as CI/CD variables.
# It assumes an image with your compiler, git and wavegauge on its PATH.
occupancy:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    WAVEGAUGE_PROJECT: $CI_PROJECT_NAME
    # The baseline is looked for among the commits that are fetched.
    GIT_DEPTH: "100"
  script:
    - make kernels
    - wavegauge submit build/kernels
    - |
      if [ -n "$CI_MERGE_REQUEST_IID" ]; then
        wavegauge compare --format junit > wavegauge.xml || true
        wavegauge compare
      fi
  artifacts:
    when: always
    reports:
      junit: wavegauge.xml
