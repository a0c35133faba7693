name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    # The script installs Debian's packages.
    container: rust:1.95-bookworm
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - name: Install the tools, and run `cargo xtask ci`
        run: .ci/run

  layers:
    runs-on: ubuntu-24.04
    container: rust:1.95-bookworm
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - run: cargo xtask layers
