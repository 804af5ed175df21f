name: CI

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install the CPU build of torch, which is several gigabytes smaller
        run: |
          python -m venv .venv
          .venv/bin/pip install torch torchvision torchaudio --index-url https://download.pytorch.org/whl/cpu
      - run: bash .ci/run
      - run: make demo
