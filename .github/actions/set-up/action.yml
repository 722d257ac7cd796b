name: Set up
description: Puts on PATH all that ci/run.py needs, which is any Python and a conda installer.
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v7
      with:
        python-version: "3.13"
    - uses: mamba-org/setup-micromamba@v3
      with:
        micromamba-version: 2.9.0-0
        init-shell: none # ci/run.py activates its environments itself, in any shell.
        generate-run-shell: false
