# A required check for GitHub Actions, in a repository that keeps its manifests under deploy/ and Moorage's chart values
# in platform/moorage.yaml. The secret KARMADA_READER holds a kubeconfig with the role in reader.yaml.
name: Placement

on: pull_request

permissions:
  contents: read

jobs:
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Install the Moorage that you run
        run: pipx install git+https://git.example.com/platform/moorage@v0.1.0
      - name: Plan what this pull request changes
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
          KARMADA_READER: ${{ secrets.KARMADA_READER }}
        run: |
          printf '%s' "$KARMADA_READER" > "$RUNNER_TEMP/kubeconfig"
          # The settings come from the base branch, so a pull request cannot loosen its own check.
          git show "$BASE:platform/moorage.yaml" > "$RUNNER_TEMP/values.yaml"
          git diff -z --name-only --diff-filter=d "$BASE...HEAD" -- 'deploy/*.yaml' 'deploy/*.yml' > "$RUNNER_TEMP/changed"
          mapfile -d '' changed < "$RUNNER_TEMP/changed"
          moorage plan --kubeconfig "$RUNNER_TEMP/kubeconfig" --values "$RUNNER_TEMP/values.yaml" \
            "${changed[@]/#/--filename=}" --fail-on regressions,unknown -o markdown >> "$GITHUB_STEP_SUMMARY"
