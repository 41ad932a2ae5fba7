name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  CARGO_PROFILE_DEV_DEBUG: 0

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - run: .ci/run

  # The other tests need servers, emulators and mocks that scripts/tools installs only on Linux.
  other:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - run: cargo test --locked --workspace --lib
      - run: cargo test --locked -p tune-core -p tune-runner -p tune-runtime --features tune-runtime/std
      - run: cargo install --locked --debug --path cargo-tune
      - name: Tune and run a new package
        working-directory: ${{ runner.temp }}
        run: |
          cargo new --vcs none project
          cd project
          cp "$GITHUB_WORKSPACE/tests/programs/both_kinds.rs" src/main.rs
          cargo tune init
          cargo tune --budget 3s
          cargo tune check
          AUTOTUNE=frozen cargo run --release | grep vectors
