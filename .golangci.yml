version: "2"

run:
  tests: true
  build-tags: [full, scale, chaos, bench, browser, security, deploy, upgrade, mariadb, mysql57]

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - durationcheck
    - errorlint
    - misspell
    - nilnesserr
    - nolintlint
    - rowserrcheck
    - unconvert
  settings:
    depguard:
      rules:
        product:
          list-mode: lax
          files: ["$all", "!$test", "!**/testenv/**"]
          deny:
            - pkg: github.com/tidemark/tidemark/testenv
              desc: the product never depends on its test servers
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      # The ST and QF checks are about style.
      checks: [all, -ST*, -QF*]
  exclusions:
    # A deferred Close and printing may go unchecked.
    rules:
      - linters: [errcheck]
        source: '^\s*defer .*\.Close\(\)'
      - linters: [errcheck]
        text: 'Error return value of `fmt\.Fprint(f|ln)?` is not checked'

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
