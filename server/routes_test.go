package server_test

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/genproto/googleapis/api/annotations"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/api/call"
)

// route is an RPC with its HTTP binding.
type route struct {
	protoreflect.MethodDescriptor
	policy          *bothyv1.Policy
	method, pattern string
}

var parameter = regexp.MustCompile(`\{\w+\}`)

// path gives every parameter the same value.
func (r route) path(value string) string {
	return parameter.ReplaceAllLiteralString(strings.TrimPrefix(r.pattern, "/api/v1"), value)
}

func (r route) needsToken() bool {
	return r.policy.GetCredential() == bothyv1.Credential_CREDENTIAL_TOKEN
}

func routes() (all []route) {
	protoregistry.GlobalFiles.RangeFilesByPackage("bothy.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			methods := file.Services().Get(i).Methods()
			for j := range methods.Len() {
				r := route{MethodDescriptor: methods.Get(j)}
				r.policy = proto.GetExtension(r.Options(), bothyv1.E_Policy).(*bothyv1.Policy)
				r.method, r.pattern = call.Binding(proto.GetExtension(r.Options(), annotations.E_Http).(*annotations.HttpRule))
				all = append(all, r)
			}
		}
		return true
	})
	slices.SortFunc(all, func(a, b route) int { return cmp.Compare(a.FullName(), b.FullName()) })
	return all
}
