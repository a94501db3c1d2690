version: "2"

run:
  timeout: 10m

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - gosec
    - misspell
    - nilnesserr
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        pkg:
          files: ["**/pkg/**", "!$test"]
          deny:
            - {pkg: github.com/hookwharf/hookwharf/services, desc: what applications import holds no service code}
            - {pkg: github.com/hookwharf/hookwharf/internal, desc: what applications import holds no service code}
        registration:
          files: ["**/services/registration/**"]
          deny:
            - &materializer {pkg: github.com/hookwharf/hookwharf/services/materializer, desc: services meet only over gRPC}
            - &sender {pkg: github.com/hookwharf/hookwharf/services/sender, desc: services meet only over gRPC}
            - &gateway {pkg: github.com/hookwharf/hookwharf/services/gateway, desc: services meet only over gRPC}
        materializer:
          files: ["**/services/materializer/**"]
          deny:
            - &registration {pkg: github.com/hookwharf/hookwharf/services/registration, desc: services meet only over gRPC}
            - *sender
            - *gateway
        sender:
          files: ["**/services/sender/**"]
          deny:
            - *registration
            - *materializer
            - *gateway
            - &database {pkg: github.com/jackc/pgx, desc: this service has no database access}
            - &keyring {pkg: github.com/hookwharf/hookwharf/services/internal/keyring, desc: this service holds no key}
            - {pkg: github.com/hookwharf/hookwharf/services/internal/profile, desc: a sender knows no profile}
        gateway:
          files: ["**/services/gateway/**"]
          deny: [*registration, *materializer, *sender, *database, *keyring]
        shared:
          files: ["**/services/internal/**"]
          deny:
            - *registration
            - *materializer
            - *sender
            - *gateway
            - {pkg: github.com/hookwharf/hookwharf/services/cmd, desc: shared code imports no service}
    gosec:
      excludes:
        - G104 # errcheck's job
        - G115 # flags every narrowing of a count that is already bounded
        - G304 # files are named by the operator
    misspell:
      mode: restricted
      ignore-rules: [cancelled, cancelling]
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB,TB"}]
        - name: error-return
        - name: error-strings
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: redefines-builtin-id
        - name: superfluous-else
        - name: unreachable-code
        - name: var-naming
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: (_test\.go$|^test/|^internal/testdb/)
        linters: [gosec, bodyclose]
      - linters: [errcheck]
        source: defer .*\.Rollback\(

formatters:
  enable: [gofmt, gci]
  settings:
    gci:
      sections: [standard, default, prefix(github.com/hookwharf/hookwharf)]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
