name: go
manifests: ["**/go.mod"]
checks:
  - { when: [go.mod], run: go test ./... }
oracle: ["**/go.work", "**/.golangci.*"]
reports:
  - when: "."
    env: { GOFLAGS: "-v" }
    line: '^\s*--- (?:(?<passed>PASS)|(?<failed>FAIL)|(?<skipped>SKIP)): (?<id>\S+) \([\d.]+s\)$'
syntax:
  - files: "**/*.go"
    assertion: '\b(?:t\.(?:Error|Fatal|Fail)\w*|assert\.\w+|require\.\w+)\('
    declaration: "^func (?:Test|Example)"
dependencyFiles: ["**/go.{mod,sum}"]
setup:
  - { when: [go.sum], run: go mod download }
toolchains: ["~/.config/go"]
packageCaches: ["~/go/pkg/mod"]
buildCaches: ["~/.cache/go-build"]
env: [GOROOT, GOFLAGS, GOPRIVATE, GONOSUMDB, GOSUMDB, GOTOOLCHAIN, CGO_ENABLED]
registries:
  hosts: [proxy.golang.org, sum.golang.org]
  env: [GOPROXY]
  files:
    - { file: "~/.config/go/env", pattern: "^GOPROXY=(.*)" }
