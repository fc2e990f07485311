name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  native:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
        go: ["1.27", stable]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: ${{ matrix.go }}
      - run: go test ./...
      - run: go test -race ./...
      - run: go test -tags explore ./internal/...
      - run: go test -tags stress ./...
      - run: go test ./...
        working-directory: examples

  everything:
    runs-on: ubuntu-latest
    container:
      image: golang:1.27-bookworm
      options: --privileged # for the namespace example
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - run: git config --global --add safe.directory "$PWD"
      - run: bash .ci/run
