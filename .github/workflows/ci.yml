name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable
      - run: cargo fmt --all --check
      - run: cargo clippy --locked --workspace --all-targets -- -D warnings
      - run: cargo test --locked

  package:
    strategy:
      fail-fast: false
      matrix:
        # x64 and ARM64 of each. A wheel for Linux needs a C library as new as the one that built it.
        os: [ubuntu-22.04, ubuntu-22.04-arm, macos-15-intel, macos-15, windows-2022, windows-11-arm]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    env:
      # Users may not have Visual C++'s runtime.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
      CARGO_TARGET_AARCH64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: rustup update stable
      - run: python scripts/release.py
      - run: python scripts/try_release.py target/dist/*.whl target/dist/stackpipe-*.{zip,tar.gz}
        shell: bash -eO nullglob {0}
      - run: test "$(cat target/dist/*.whl | wc -c)" -lt 15000000
      - uses: actions/upload-artifact@v4
        with:
          name: stackpipe-${{ matrix.os }}
          path: target/dist/
