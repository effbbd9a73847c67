# Runs ci/e2e.sh in a namespace of its own. Copy into .gitlab-ci.yml.
# Set CURFEW_PACKAGE, TEMPORAL_ADDRESS and any other TEMPORAL_ variables in the project's CI/CD settings.
e2e:
  image: node:20
  # Shorter than --timeout, so that the namespace outlives the job.
  timeout: 45m
  before_script:
    - npm install --global "./$(npm pack --silent "$CURFEW_PACKAGE")"
  script:
    - >-
      curfew run "e2e-$CI_COMMIT_REF_NAME-$CI_JOB_ID" --slug --timeout 1h --failure-grace 4h
      --owner "$GITLAB_USER_LOGIN" --link "$CI_JOB_URL" -- ci/e2e.sh
