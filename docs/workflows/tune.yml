# Tunes on the runner, and keeps the trial log so that only what has changed is searched again.
name: Tune and build

on:
  push:
  pull_request:

permissions:
  contents: read

env:
  AUTOTUNE: frozen
  AUTOTUNE_CACHE: ${{ github.workspace }}/target/autotune

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      # The checkout that Cargo.toml depends on. A `[workspace]` there needs `exclude = ["vendor"]`.
      - run: cargo install --locked --path vendor/autotune/cargo-tune
      # A cache is never overwritten, so each run saves one of its own and restores the newest.
      - uses: actions/cache/restore@v5
        with:
          path: target/autotune
          key: autotune-${{ runner.os }}-${{ runner.arch }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: autotune-${{ runner.os }}-${{ runner.arch }}-
      - run: cargo tune --workspace --locked --total-budget 10m
      # Also after a failure or a cancellation, so that the next run resumes.
      - uses: actions/cache/save@v5
        if: always()
        with:
          path: target/autotune
          key: autotune-${{ runner.os }}-${{ runner.arch }}-${{ github.run_id }}-${{ github.run_attempt }}
      - run: cargo build --release --workspace --locked
      - run: cargo tune report --workspace --output tuning-report.html
      - uses: actions/upload-artifact@v6
        with:
          name: tuning
          path: |
            tuning-report.html
            **/autotune.json
