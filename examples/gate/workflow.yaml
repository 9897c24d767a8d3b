# A required check for GitHub Actions. MANIFESTS is a Kustomize overlay, a Helm chart or a folder of plain manifests,
# and SETTINGS has the values of Moorage's chart. The secret KARMADA_READER is a kubeconfig with the role in reader.yaml.
name: Placement

on: pull_request

permissions:
  contents: read

env:
  MANIFESTS: deploy
  NAMESPACE: shop
  SETTINGS: platform/moorage.yaml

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
          # render ROOT NAME: the manifests of one checkout. A branch that has none yet gives an empty file.
          render() {
            local from="$1/$MANIFESTS" to="$RUNNER_TEMP/$2"
            if [ -f "$from/Chart.yaml" ]; then
              helm template "$NAMESPACE" "$from" --namespace "$NAMESPACE" --dependency-update > "$to"
            elif compgen -G "$from/[Kk]ustomization*" > /dev/null; then
              kubectl kustomize "$from" > "$to"
            elif [ -d "$from" ]; then
              cp -r "$from" "$to"
            else
              touch "$to"
            fi
          }
          main="$RUNNER_TEMP/main"
          git worktree add --quiet --detach "$main" "$BASE"
          render "$main" before
          render . after
          printf '%s' "$KARMADA_READER" > "$RUNNER_TEMP/kubeconfig"
          plan() {
            moorage plan --kubeconfig "$RUNNER_TEMP/kubeconfig" --namespace "$NAMESPACE" \
              --base "$RUNNER_TEMP/before" -f "$RUNNER_TEMP/after" --fail-on regressions,unknown -o markdown "$@"
          }
          # First under the main branch's settings, so that a pull request cannot loosen its own check.
          plan --values "$main/$SETTINGS" >> "$GITHUB_STEP_SUMMARY"
          if ! cmp --silent "$main/$SETTINGS" "$SETTINGS"; then
            plan --values "$SETTINGS" --base-values "$main/$SETTINGS" >> "$GITHUB_STEP_SUMMARY"
          fi
