package main

import (
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"google.golang.org/genproto/googleapis/api/annotations"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/gen/openapi"
	"example.com/bothy/server/api/call"
)

func load(t *testing.T) *openapi3.T {
	t.Helper()
	doc, err := openapi3.NewLoader().LoadFromData(openapi.Document)
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

func TestDocumentIsValidOpenAPI31(t *testing.T) {
	doc := load(t)
	if doc.OpenAPI != "3.1.0" {
		t.Errorf("the version is %s", doc.OpenAPI)
	}
	if err := doc.Validate(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestEveryRPCIsDescribed(t *testing.T) {
	doc := load(t)
	for file := range protoregistry.GlobalFiles.RangeFiles {
		for i := 0; file.Package() == "bothy.v1" && i < file.Services().Len(); i++ {
			for j, rpcs := 0, file.Services().Get(i).Methods(); j < rpcs.Len(); j++ {
				rpc := rpcs.Get(j)
				method, path := call.Binding(proto.GetExtension(rpc.Options(), annotations.E_Http).(*annotations.HttpRule))
				status := proto.GetExtension(rpc.Options(), bothyv1.E_Policy).(*bothyv1.Policy).GetStatus()
				if doc.Paths.Value(path) == nil {
					t.Fatalf("%s is missing", path)
				}
				op := doc.Paths.Value(path).GetOperation(method)
				if op == nil || op.OperationID != string(rpc.Name()) || op.Summary == "" || op.Responses.Value(strconv.Itoa(int(status))) == nil {
					t.Errorf("%s %s is %+v", method, path, op)
				}
			}
		}
	}
}

func TestEveryMessageHasItsFields(t *testing.T) {
	for name, schema := range load(t).Components.Schemas {
		message, ok := find[protoreflect.MessageDescriptor](name)
		if !ok {
			continue
		}
		var fields []string
		for i := range message.Fields().Len() {
			fields = append(fields, string(message.Fields().Get(i).Name()))
		}
		slices.Sort(fields)
		if members := slices.Sorted(maps.Keys(schema.Value.Properties)); !slices.Equal(members, fields) {
			t.Errorf("%s has %v, want %v", name, members, fields)
		}
	}
}

func TestRequestSchemasHoldTheRules(t *testing.T) {
	doc := load(t)
	const id = "01900000-0000-7000-8000-000000000000"
	const webhooks, tokens, agents = "/api/v1/channels/{channel_id}/incoming-webhooks", "/api/v1/principals/{principal_id}/tokens", "/api/v1/agents"
	type j = map[string]any
	for _, c := range []struct {
		path  string
		body  j
		valid bool
	}{
		{webhooks, j{"name": "Monitor", "app_id": id, "expect_every": "3600s"}, true},
		{webhooks, j{}, false},
		{webhooks, j{"name": "Monitor", "appId": id}, false},
		{webhooks, j{"name": "Monitor", "channel_id": id}, false},
		{webhooks, j{"name": "Monitor", "expect_every": "1h"}, false},
		{webhooks, j{"name": string(make([]byte, 201))}, false},
		{tokens, j{"name": "CI", "scopes": []any{"messages:read"}}, true},
		{tokens, j{"name": "CI", "scopes": []any{"everything"}}, false},
		{tokens, j{"name": "CI", "scopes": []any{"messages:read", "messages:read"}}, false},
		{agents, j{"handle": "robin", "display_name": "Robin"}, true},
		{agents, j{"handle": "Robin!", "display_name": "Robin"}, false},
	} {
		err := doc.Paths.Value(c.path).Post.RequestBody.Value.Content[jsonType].Schema.Value.VisitJSON(c.body)
		if (err == nil) != c.valid {
			t.Errorf("%s with %v: %v", c.path, c.body, err)
		}
	}
}
