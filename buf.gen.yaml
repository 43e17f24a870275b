version: v2
inputs:
  - directory: proto
managed:
  enabled: true
  disable:
    - path: buf
    - path: google
  override:
    - file_option: go_package_prefix
      value: example.com/bothy/gen
plugins:
  - local: [go, tool, protoc-gen-go]
    out: gen
    opt: paths=source_relative
  - local: protoc-gen-go-grpc
    out: gen
    opt:
      - paths=source_relative
      - require_unimplemented_servers=false # a missing method should not compile
  - local: protoc-gen-grpc-gateway
    out: gen
    opt: paths=source_relative
  - local: protoc-gen-openapiv3 # drafts, which proto/internal/openapi finishes
    out: .cache/openapi
    strategy: all
    opt: disable_default_errors=true
