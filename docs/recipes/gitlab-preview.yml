# A preview environment that each push renews, and that goes when the merge request closes. Copy into .gitlab-ci.yml.
# Set CURFEW_PACKAGE, TEMPORAL_ADDRESS and any other TEMPORAL_ variables in the project's CI/CD settings.
.preview:
  stage: deploy
  image: node:20
  # One job at a time, so that a slow push cannot bring a closed preview back.
  resource_group: preview-$CI_MERGE_REQUEST_IID
  variables:
    CURFEW_NAMESPACE: preview-$CI_PROJECT_ID-$CI_MERGE_REQUEST_IID
  before_script:
    - npm install --global "./$(npm pack --silent "$CURFEW_PACKAGE")"

preview:
  extends: .preview
  rules:
    - if: $CI_MERGE_REQUEST_IID
  environment:
    name: preview/$CI_MERGE_REQUEST_IID
    on_stop: stop-preview
  script:
    - >-
      curfew up "$CURFEW_NAMESPACE" --timeout 3d --owner "$GITLAB_USER_LOGIN"
      --link "$CI_MERGE_REQUEST_PROJECT_URL/-/merge_requests/$CI_MERGE_REQUEST_IID"
    - ci/deploy.sh

stop-preview:
  extends: .preview
  rules:
    - if: $CI_MERGE_REQUEST_IID
      when: manual
      allow_failure: true
  environment:
    name: preview/$CI_MERGE_REQUEST_IID
    action: stop
  variables:
    # The branch may be gone by now.
    GIT_STRATEGY: none
  script:
    - curfew expire "$CURFEW_NAMESPACE"
