// Command openapi finishes the OpenAPI document of the REST API.
//
// protoc-gen-openapiv3 writes a draft per .proto file, with the paths, types and comments. It says 200 and
// JSON for everything, and knows nothing of policies, validation rules or problems. This command merges the
// drafts into base.yaml and adds the rest from the descriptors.
package main

//go:generate go run . ../../../.cache/openapi/bothy/v1 ../../../gen/openapi/openapi.json

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	bothyv1 "example.com/bothy/gen/bothy/v1"
)

//go:embed base.yaml
var base []byte

// document is the OpenAPI document while it is being finished. Its references are never resolved.
type document struct {
	openapi3.T
	// inRequests holds the messages that a caller can send.
	inRequests map[protoreflect.FullName]bool
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: openapi DRAFT_FOLDER OUTPUT_FILE")
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func run(drafts, output string) error {
	d, err := merge(drafts)
	if err != nil {
		return err
	}
	d.addProblems()
	for _, item := range d.Paths.Map() {
		for _, op := range item.Operations() {
			// The drafts name an operation Service_Method.
			if rpc, ok := find[protoreflect.MethodDescriptor]("bothy.v1." + strings.Replace(op.OperationID, "_", ".", 1)); ok {
				d.finishOperation(op, rpc)
			}
		}
	}
	for name, schema := range d.Components.Schemas {
		if message, ok := find[protoreflect.MessageDescriptor](name); ok {
			finishMessage(schema.Value, message, d.inRequests[message.FullName()])
		}
	}
	delete(d.Components.Schemas, string((&bothyv1.WatchEventsResponse{}).ProtoReflect().Descriptor().FullName())) // Only gRPC has batches.
	d.addWebhooks()

	content, err := json.MarshalIndent(&d.T, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(output, append(content, '\n'), 0o644)
}

// merge returns base.yaml with every draft in a folder added.
func merge(folder string) (*document, error) {
	d := &document{inRequests: map[protoreflect.FullName]bool{}}
	var tree map[string]any
	if err := yaml.Unmarshal(base, &tree); err != nil {
		return nil, err
	}
	content, err := json.Marshal(tree)
	if err = errors.Join(err, d.UnmarshalJSON(content)); err != nil {
		return nil, err
	}

	files, _ := filepath.Glob(filepath.Join(folder, "*.openapi.json"))
	if len(files) == 0 {
		return nil, fmt.Errorf("no drafts in %s: run `make generate`", folder)
	}
	for _, file := range files {
		var draft openapi3.T
		content, err := os.ReadFile(file)
		if err = errors.Join(err, draft.UnmarshalJSON(content)); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		d.Tags = append(d.Tags, draft.Tags...)
		maps.Copy(d.Components.Schemas, draft.Components.Schemas)
		for path, item := range draft.Paths.Map() {
			for method, op := range item.Operations() {
				d.AddOperation(path, method, op)
			}
		}
	}
	return d, nil
}

func find[D protoreflect.Descriptor](name string) (D, bool) {
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
	d, ok := found.(D)
	return d, ok
}
