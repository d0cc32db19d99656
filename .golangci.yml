# The standard linters, and those others that find faults rather than matters of taste. Run with .ci/lint.
version: "2"

run:
  build-tags: [large, server]

linters:
  default: standard
  enable:
    - bodyclose
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - misspell
    - nilnesserr
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: exported
          arguments: [disable-stuttering-check]
        - name: package-comments
    testifylint:
      disable:
        - require-error # whether a test goes on after a failed check is its author's choice
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
