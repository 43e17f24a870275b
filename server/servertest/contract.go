package servertest

import (
	"bytes"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"example.com/bothy/gen/openapi"
)

// Conforms returns an error unless the OpenAPI document declares this answer to a request: its status,
// headers, media type and body. It is stricter than the document, in that no member may be undeclared.
// [Client.Do] asks it of every answer. Paths outside the API conform.
func Conforms(method, path string, status int, header http.Header, body []byte) error {
	if strings.HasPrefix(path, "/hooks/") {
		path = "/api/v1" + path
	}
	if !strings.HasPrefix(path, "/api/") || method == http.MethodHead {
		return nil
	}
	c := theContract()
	response := c.response(method, strings.TrimSuffix(path, "/"), status)
	if response == nil {
		return fmt.Errorf("the status %d is not declared", status)
	}
	for name := range response.at("headers").members {
		declared := response.at("headers", name)
		if value := header.Get(name); value != "" || declared.members["required"] == true {
			if err := c.validate(declared.at("schema"), value); err != nil {
				return fmt.Errorf("header %s: %w", name, err)
			}
		}
	}
	if response.at("content") == nil {
		if len(body) > 0 {
			return errors.New("no body is declared")
		}
		return nil
	}
	media, _, _ := mime.ParseMediaType(header.Get("Content-Type"))
	schema := response.at("content", media, "schema")
	if schema == nil {
		return fmt.Errorf("the media type %q is not declared", media)
	}
	if !strings.HasSuffix(media, "json") {
		return c.validate(schema, string(body))
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(body))
	if err != nil {
		return err
	}
	return c.validate(schema, value)
}

// ConformsAsDelivery returns an error unless the OpenAPI document declares this delivery of an event.
func ConformsAsDelivery(header http.Header, body []byte) error {
	c := theContract()
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(body))
	if err != nil {
		return err
	}
	event, _ := value.(J)
	op := c.root.at("webhooks", fmt.Sprint(event["type"]), "post")
	if op == nil {
		return fmt.Errorf("the event type %v is not declared", event["type"])
	}
	for _, name := range []string{"webhook-id", "webhook-timestamp", "webhook-signature"} {
		if err := c.validate(c.root.at("components", "parameters", name, "schema"), header.Get(name)); err != nil {
			return fmt.Errorf("header %s: %w", name, err)
		}
	}
	return c.validate(op.at("requestBody", "content", "application/json", "schema"), value)
}

const documentURL = "urn:bothy:openapi"

// contract is the OpenAPI document. Its schemas are compiled as they are needed.
type contract struct {
	root     *object
	mu       sync.Mutex
	compiler *jsonschema.Compiler
}

var theContract = sync.OnceValue(func() *contract {
	tree, err := jsonschema.UnmarshalJSON(bytes.NewReader(openapi.Document))
	c := &contract{compiler: jsonschema.NewCompiler()}
	c.compiler.AssertFormat()
	closeObjects(tree)
	if err = errors.Join(err, c.compiler.AddResource(documentURL, tree)); err != nil {
		panic(err)
	}
	c.root = &object{root: tree.(J), members: tree.(J)}
	return c
})

func closeObjects(value any) {
	members, _ := value.(J)
	if members["type"] == "object" && members["properties"] != nil && members["additionalProperties"] == nil {
		members["additionalProperties"] = false
	}
	for _, member := range members {
		closeObjects(member)
	}
}

func (c *contract) response(method, path string, status int) *object {
	segments := strings.Split(path, "/")
	var best *object
	fewest := len(segments)
	for pattern := range c.root.at("paths").members {
		if parameters := strings.Count(pattern, "{"); parameters < fewest && matches(pattern, segments) {
			if op := c.root.at("paths", pattern, strings.ToLower(method)); op != nil {
				best, fewest = op, parameters
			}
		}
	}
	switch {
	case best != nil:
		return best.at("responses", strconv.Itoa(status))
	case status == http.StatusNotFound, status == http.StatusMethodNotAllowed:
		return c.root.at("components", "responses", strings.ReplaceAll(http.StatusText(status), " ", ""))
	}
	return nil
}

func matches(pattern string, segments []string) bool {
	i := 0
	for part := range strings.SplitSeq(pattern, "/") {
		if i == len(segments) || part != segments[i] && !strings.HasPrefix(part, "{") {
			return false
		}
		i++
	}
	return i == len(segments)
}

func (c *contract) validate(schema *object, value any) error {
	c.mu.Lock()
	compiled, err := c.compiler.Compile(documentURL + "#" + schema.pointer) // It keeps what it has compiled.
	c.mu.Unlock()
	if err != nil {
		return err
	}
	return compiled.Validate(value)
}

// object is a JSON object of the document, and where it lies.
type object struct {
	root, members J
	pointer       string
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1", "{", "%7B", "}", "%7D")

// at returns the object under some names, following references, or nil.
func (o *object) at(names ...string) *object {
	for _, name := range names {
		if o == nil {
			break
		}
		members, ok := o.members[name].(J)
		if !ok {
			return nil
		}
		o = &object{o.root, members, o.pointer + "/" + pointerEscapes.Replace(name)}
		if ref, ok := members["$ref"].(string); ok {
			o = (&object{root: o.root, members: o.root}).at(strings.Split(ref, "/")[1:]...)
		}
	}
	return o
}
