name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        node: [20, 24]
    container:
      image: node:${{ matrix.node }}-bookworm
      # The browser tests make network namespaces of their own.
      options: --init --privileged
    env:
      UNDERSTUDY_TEST_DATA: /tmp/test-data
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      # The interop tests read public data sets that are not in the repository, and fail without them.
      - name: Fetch the test data
        env:
          ARCHIVE: ${{ vars.TEST_DATA_URL }}
        run: |
          curl -fsSL -o /tmp/test-data.tgz "${ARCHIVE:?Set the repository variable TEST_DATA_URL to a .tgz of the test data}"
          mkdir -p "$UNDERSTUDY_TEST_DATA"
          tar -xzf /tmp/test-data.tgz -C "$UNDERSTUDY_TEST_DATA"
      - run: .ci/run
