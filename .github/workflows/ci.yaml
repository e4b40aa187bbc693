name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ['v*']

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - { node: '20', kubernetes: '1.34', helm: '3' }
          - { node: '24', kubernetes: '1.34', helm: '4' }
    steps:
      - uses: actions/checkout@v4
        with: { fetch-depth: 0 }
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
      - uses: mamba-org/setup-micromamba@v2
      - run: npm ci && npm run format:check && npm run lint && npm run typecheck && npm test
        env:
          ZONEWARDEN_KUBERNETES_VERSION: ${{ matrix.kubernetes }}
          ZONEWARDEN_HELM_VERSION: ${{ matrix.helm }}

  # These runners have cgroup v2, on which the real-node rig has not been proved, so no release waits for it.
  real-node:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    continue-on-error: true
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: '20'
      - uses: mamba-org/setup-micromamba@v2
      - run: sudo env "PATH=$PATH" CI=true bash .ci/run

  oldest-kubernetes:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: '20'
      - run: npm test
        env:
          ZONEWARDEN_KUBERNETES_VERSION: '1.30'

  publish:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: [test, oldest-kubernetes]
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v4
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: azure/setup-helm@v4
      - name: Publish the image and the charts
        env:
          TOKEN: ${{ secrets.GITHUB_TOKEN }}
        run: |
          version=${GITHUB_REF_NAME#v}
          [ "$version" = "$(jq -r .version package.json)" ] || { echo "the tag is not package.json's version"; exit 1; }
          owner=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker buildx build --platform linux/amd64,linux/arm64 --tag "$owner/zonewarden:$version" --push .
          for chart in charts/*; do
            sed -i "s|^  repository: zonewarden$|  repository: $owner/zonewarden|" "$chart/values.yaml"
            helm package "$chart" --version "$version" --app-version "$version"
            helm push "$(basename "$chart")-$version.tgz" "oci://$owner/charts"
          done
