# Tests every change. A tag vX.Y.Z also publishes the images and the chart to the repository variable REGISTRY, such
# as registry.example.com/platform. Any registry but GitHub's own also needs REGISTRY_USER and the secret REGISTRY_TOKEN.
name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/setup-go@v6
        with:
          go-version-file: hack/helm-unittest/go.mod
          cache-dependency-path: hack/helm-unittest/go.sum
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      # As root, which the tests need in order to mount and run the images.
      - name: Test
        env:
          MOORAGE_TEST_BASE_IMAGE: python:${{ matrix.python }}-slim
        run: sudo --preserve-env=MOORAGE_TEST_BASE_IMAGE env "PATH=$PATH" .ci/run

  publish:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
      packages: write
    env:
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check that the tag is the project's version
        run: |
          hack/set-version --check "$GITHUB_REF_NAME"
          echo "VERSION=${GITHUB_REF_NAME#v}" >>"$GITHUB_ENV"
          : "${REGISTRY:?Set the repository variable REGISTRY}"
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: azure/setup-helm@v4
      - name: Log in
        env:
          LOGIN: ${{ vars.REGISTRY_USER || github.actor }}
          TOKEN: ${{ vars.REGISTRY_USER && secrets.REGISTRY_TOKEN || secrets.GITHUB_TOKEN }}
        run: |
          docker login "${REGISTRY%%/*}" --username "$LOGIN" --password-stdin <<<"$TOKEN"
          helm registry login "${REGISTRY%%/*}" --username "$LOGIN" --password-stdin <<<"$TOKEN"
      - name: Publish the images
        run: |
          publish=(docker buildx build --push --platform "linux/amd64,linux/arm64" --sbom=true --provenance=mode=max)
          "${publish[@]}" --tag "$REGISTRY/moorage:$VERSION" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --build-arg "REVISION=$GITHUB_SHA" --build-arg "CREATED=$(date -u +%Y-%m-%dT%H:%M:%SZ)" .
          for program in scheduler descheduler estimator; do
            "${publish[@]}" --tag "$REGISTRY/moorage-$program:$VERSION" \
              --build-arg "RUNTIME_IMAGE=$REGISTRY/moorage:$VERSION" "images/$program"
          done
      - name: Publish the chart, with those images as its default
        run: |
          sed -i "s|^    registry: localhost$|    registry: $REGISTRY|" charts/moorage/values.yaml
          helm package charts/moorage
          helm push "moorage-$VERSION.tgz" "oci://$REGISTRY/charts"
