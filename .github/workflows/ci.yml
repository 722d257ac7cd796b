# The platforms and Python versions are in ci/matrix.json, and the work is in ci/run.py.
# The runners are those whose compilers suit the recipes: windows-2025 has no Visual Studio 2022.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  matrix:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      platforms: ${{ steps.read.outputs.platforms }}
      pythons: ${{ steps.read.outputs.pythons }}
    steps:
      - uses: actions/checkout@v7
      - id: read
        run: |
          {
            echo "platforms=$(jq -c .platform ci/matrix.json)"
            echo "pythons=$(jq -c .python ci/matrix.json)"
          } >> "$GITHUB_OUTPUT"

  linux:
    name: ${{ matrix.job }}
    strategy:
      fail-fast: false
      matrix:
        job: [lint, gpu]
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: ./.github/actions/set-up
      - run: python ci/run.py ${{ matrix.job }}

  source:
    name: C tests, suite and demo on ${{ matrix.platform.subdir }}
    needs: matrix
    strategy:
      fail-fast: false
      matrix:
        platform: ${{ fromJSON(needs.matrix.outputs.platforms) }}
    runs-on: ${{ matrix.platform.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
      - uses: ./.github/actions/set-up
      - run: python ci/run.py test
      - run: python ci/run.py demo

  conda:
    name: conda packages on ${{ matrix.platform.subdir }}, Python ${{ matrix.python }}
    needs: matrix
    strategy:
      fail-fast: false
      matrix:
        platform: ${{ fromJSON(needs.matrix.outputs.platforms) }}
        python: ${{ fromJSON(needs.matrix.outputs.pythons) }}
    runs-on: ${{ matrix.platform.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
      - uses: ./.github/actions/set-up
      - run: python ci/run.py packages conda --python ${{ matrix.python }} --suite
      - uses: actions/upload-artifact@v7
        with:
          name: conda-${{ matrix.platform.subdir }}-tested-on-${{ matrix.python }}
          path: build/channel
          if-no-files-found: error

  wheel:
    name: wheel on ${{ matrix.platform.subdir }}
    needs: matrix
    strategy:
      fail-fast: false
      matrix:
        platform: ${{ fromJSON(needs.matrix.outputs.platforms) }}
    runs-on: ${{ matrix.platform.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - uses: pypa/cibuildwheel@v4.4.0
      - uses: actions/upload-artifact@v7
        with:
          name: wheel-${{ matrix.platform.subdir }}
          path: wheelhouse/*.whl
          if-no-files-found: error

  sdist:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # pip makes a partial clone, which git can fetch for ever from a shallow one.
      - uses: ./.github/actions/set-up
      - run: sudo apt-get update && sudo apt-get install --yes libjpeg-dev libwebp-dev
      - run: python ci/run.py packages pip
      - uses: actions/upload-artifact@v7
        with:
          name: sdist
          path: dist/*.tar.gz
          if-no-files-found: error

  readme:
    name: the README's commands, from outside the checkout
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          path: fastio
      - uses: ./fastio/.github/actions/set-up
      - run: python fastio/ci/run.py install train
      - run: python -m venv venv && venv/bin/python fastio/ci/run.py install --wheel
      - run: sudo apt-get update && sudo apt-get install --yes libjpeg-dev
      - run: FASTIO_INSTALLER=venv python fastio/ci/run.py demo
