package console

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"example.com/bothy/gen/openapi"
)

// reference is the part of the OpenAPI document that the page shows.
type reference struct {
	Info struct{ Description string }
	Tags []struct{ Name, Description string }
	// Paths and Webhooks map a path or an event type, and then a method, to an operation.
	Paths, Webhooks map[string]map[string]operation
	Components      struct {
		Schemas                              map[string]schema
		Parameters, RequestBodies, Responses map[string]apiPart
	}
}

type operation struct {
	Method, Path                      string
	OperationID, Summary, Description string
	Tags                              []string
	Parameters                        []apiPart
	RequestBody                       *apiPart
	Responses                         map[string]apiPart
}

// apiPart is a parameter, a request body or a response.
type apiPart struct {
	Ref                   string `json:"$ref"`
	Name, In, Description string
	Required              bool
	Schema                schema
	Content               map[string]struct{ Schema schema }
}

type schema struct {
	Ref                 string `json:"$ref"`
	Format, Description string
	// Type is a string or an array of strings.
	Type                json.RawMessage
	Enum, Required      []string
	Properties          map[string]schema
	Items               *schema
	AllOf, AnyOf, OneOf []schema
}

// Reference parses the document on every call, to keep it out of an idle server's memory.
func (*request) Reference() (r reference, err error) {
	err = json.Unmarshal(openapi.Document, &r)
	return r, err
}

// Operations returns the operations with a tag. For an empty tag it returns the webhooks that Bothy sends.
func (r reference) Operations(tag string) []operation {
	paths := r.Paths
	if tag == "" {
		paths = r.Webhooks
	}
	var found []operation
	for _, name := range slices.Sorted(maps.Keys(paths)) {
		for _, method := range []string{"get", "post", "put", "patch", "delete"} {
			if o, ok := paths[name][method]; ok && (tag == "" || slices.Contains(o.Tags, tag)) {
				o.Method, o.Path = strings.ToUpper(method), name
				found = append(found, o)
			}
		}
	}
	return found
}

// Part resolves the $ref of p, if it has one.
func (r reference) Part(p apiPart) apiPart {
	c := r.Components
	kind, name := path.Split(p.Ref)
	shared := map[string]map[string]apiPart{"parameters": c.Parameters, "requestBodies": c.RequestBodies, "responses": c.Responses}
	if part, ok := shared[path.Base(kind)][name]; ok {
		return part
	}
	return p
}

// Body returns the schema of a part's JSON.
func (p apiPart) Body() schema {
	if content, ok := p.Content["application/problem+json"]; ok {
		return content.Schema
	}
	return p.Content["application/json"].Schema
}

// Resolved resolves the $ref of s, if it has one.
func (r reference) Resolved(s schema) schema {
	if shared, ok := r.Components.Schemas[path.Base(s.Ref)]; ok {
		return shared
	}
	return s
}

// Name returns the name of the schema that s refers to.
func (s schema) Name() string {
	return strings.TrimPrefix(s.Ref, "#/components/schemas/")
}

// Choices returns the alternatives of anyOf and oneOf.
func (s schema) Choices() []schema { return slices.Concat(s.AnyOf, s.OneOf) }

// Kind returns the format or type of a scalar schema.
func (s schema) Kind() string {
	words := strings.FieldsFunc(string(s.Type), func(r rune) bool { return !unicode.IsLetter(r) })
	return cmp.Or(s.Format, strings.Join(words, " or "))
}

// shortName drops the package prefix and the Service suffix.
func shortName(name string) string {
	return strings.TrimSuffix(strings.TrimPrefix(name, "bothy.v1."), "Service")
}
