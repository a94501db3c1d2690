version: v2
managed:
  enabled: true
  override:
    - file_option: go_package_prefix
      value: github.com/hookwharf/hookwharf/pkg/api
inputs:
  - directory: proto
    paths: [proto/hookwharf/v1]
plugins:
  - local: .tools/protoc-gen-go
    out: pkg/api
    opt: paths=source_relative
  - local: .tools/protoc-gen-go-grpc
    out: pkg/api
    opt: paths=source_relative
  - local: .tools/protoc-gen-grpc-gateway
    out: services/gateway/internal/routes
    opt:
      - paths=source_relative
      - standalone=true
      - grpc_api_configuration=proto/hookwharf/v1/http.yaml
