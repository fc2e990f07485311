version: "2"

run:
  build-tags: [egl, tcl] # the cgo examples

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nolintlint
    - revive
    - unconvert
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    misspell:
      ignore-rules: [cancelled, cancelling] # the prose is British; names follow package context
  exclusions:
    rules:
      - path: internal/xsync/(atomic|checked)\.go # these methods are sync/atomic's
        text: exported method

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
