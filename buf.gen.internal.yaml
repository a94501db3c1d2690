# The RPCs between the services. The system tests, a module of their own, get a copy for their fake senders.
version: v2
managed:
  enabled: true
  override:
    - file_option: go_package
      value: github.com/hookwharf/hookwharf/services/internal/api
inputs:
  - directory: proto
    paths: [proto/hookwharf/internal]
plugins:
  - local: .tools/protoc-gen-go
    out: services/internal
    opt: module=github.com/hookwharf/hookwharf/services/internal
  - local: .tools/protoc-gen-go-grpc
    out: services/internal
    opt: module=github.com/hookwharf/hookwharf/services/internal
  - local: .tools/protoc-gen-go
    out: test/internal
    opt: module=github.com/hookwharf/hookwharf/services/internal
  - local: .tools/protoc-gen-go-grpc
    out: test/internal
    opt: module=github.com/hookwharf/hookwharf/services/internal
