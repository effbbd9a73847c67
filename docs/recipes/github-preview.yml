# A preview environment that each push renews, and that goes when the pull request closes. Copy to .github/workflows/.
name: Preview

on:
  pull_request:
    types: [opened, reopened, synchronize, closed]

permissions:
  contents: read

# One job at a time, so that a slow push cannot bring a closed preview back.
concurrency: preview-${{ github.event.number }}

env:
  TEMPORAL_ADDRESS: ${{ vars.TEMPORAL_ADDRESS }}
  TEMPORAL_NAMESPACE: ${{ vars.TEMPORAL_NAMESPACE }}
  TEMPORAL_API_KEY: ${{ secrets.TEMPORAL_API_KEY }}
  NAME: ${{ github.event.repository.name }}-pr-${{ github.event.number }}

jobs:
  preview:
    # A fork's pull request gets no secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        if: github.event.action != 'closed'
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - name: Install curfew
        env:
          CURFEW_PACKAGE: ${{ vars.CURFEW_PACKAGE }}
        run: npm install --global "./$(npm pack --silent "$CURFEW_PACKAGE")"
      - name: Create or renew the namespace
        id: up
        if: github.event.action != 'closed'
        env:
          OWNER: ${{ github.event.pull_request.user.login }}
          LINK: ${{ github.event.pull_request.html_url }}
        run: curfew up "$NAME" --slug --timeout 3d --owner "$OWNER" --link "$LINK"
      - name: Deploy
        if: github.event.action != 'closed'
        env:
          CURFEW_NAMESPACE: ${{ steps.up.outputs.name }}
        run: ci/deploy.sh
      - name: Delete the namespace
        if: github.event.action == 'closed'
        run: curfew expire "$NAME" --slug
