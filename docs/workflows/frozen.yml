# Builds from the committed autotune.json, and measures nothing.
name: Build

on:
  push:
  pull_request:

permissions:
  contents: read

env:
  AUTOTUNE: frozen

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      # The checkout that Cargo.toml depends on. A `[workspace]` there needs `exclude = ["vendor"]`.
      - run: cargo install --locked --path vendor/autotune/cargo-tune
      - run: cargo tune check --workspace --locked
      - run: cargo build --release --workspace --locked
      - run: cargo test --release --workspace --locked
