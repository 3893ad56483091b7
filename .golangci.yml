version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, gocognit, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars, wastedassign]
  settings:
    errcheck:
      exclude-functions:
        # Progress and reports for a person, whose last write or Flush is checked.
        - fmt.Fprintf
        - fmt.Fprintln
    gocognit:
      min-complexity: 35
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # A deferred Close is of something that was only read. What is written is closed and checked.
      - linters: [errcheck]
        source: '^\s*defer \S+\.Close\(\)$'
      - linters: [usestdlibvars]
        path: _test\.go$
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/frazildb/frazil]
