package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"example.com/bothy/server/base/fault"
)

// decodeRequest adds a JSON body to a request that already holds the parameters of its path and query.
func decodeRequest(data []byte, contentType string, maxDepth int, request protoreflect.Message) error {
	if err := checkParameters(request); err != nil {
		return err
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return malformed(err)
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return nil
	}
	switch media, _, _ := mime.ParseMediaType(contentType); {
	case media == "", media == "text/plain", media == "application/x-www-form-urlencoded": // The defaults of curl and fetch.
	case !strings.HasSuffix(media, "json"):
		return fault.New(fault.UnsupportedMediaType, "Send the body as application/json.")
	}
	if err := checkSyntax(data, maxDepth); err != nil {
		return err
	}
	return decodeObject(data, "", request)
}

// checkParameters rejects invalid UTF-8 from the path or the query, which the generated code lets through.
func checkParameters(request protoreflect.Message) (err error) {
	request.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		if text, ok := value.Interface().(string); ok && !utf8.ValidString(text) {
			err = fault.At("/"+string(field.Name()), fault.Invalid, "Percent-encode the text as UTF-8.")
		}
		return err == nil
	})
	return err
}

func checkSyntax(data []byte, maxDepth int) error {
	for decoder := jsontext.NewDecoder(bytes.NewBuffer(data)); ; {
		switch _, err := decoder.ReadToken(); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return malformed(err)
		case decoder.StackDepth() > maxDepth:
			return fault.New(fault.MalformedRequest, fmt.Sprintf("The body is nested deeper than http.max_json_depth (%d).", maxDepth))
		}
	}
}

func malformed(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fault.New(fault.MalformedRequest, fmt.Sprintf("The body is not valid JSON at offset %d: %v.", syntax.ByteOffset, syntax.Err))
	}
	return fault.New(fault.MalformedRequest, "The body is not valid JSON.")
}

// decodeObject gives protojson one member at a time, because its errors do not identify the member.
func decodeObject(data jsontext.Value, at jsontext.Pointer, into protoreflect.Message) error {
	var members map[string]jsontext.Value
	if err := json.Unmarshal(data, &members); err != nil {
		if data.IsValid() {
			return fault.At(string(at), fault.InvalidType, "Send a JSON object.")
		}
		return malformed(err)
	}
	fields := into.Descriptor().Fields()
	for _, name := range slices.Sorted(maps.Keys(members)) {
		value, pointer := members[name], at.AppendToken(name)
		switch field := fields.ByName(protoreflect.Name(name)); {
		case field == nil, into.Has(field): // The body may not override a path parameter.
			return fault.At(string(pointer), fault.UnknownMember, "There is no such member. "+knownMembers(into, members))
		case value.Kind() == 'n':
		case field.Message() != nil && field.Cardinality() != protoreflect.Repeated && field.Message().ParentFile().Package() != "google.protobuf":
			if err := decodeObject(value, pointer, into.Mutable(field).Message()); err != nil {
				return err
			}
		default:
			member := into.New().Interface()
			if protojson.Unmarshal(fmt.Appendf(nil, "{%q:%s}", name, []byte(value)), member) != nil {
				return fault.At(string(pointer), fault.InvalidType, "Send "+expectedType(field)+".")
			}
			proto.Merge(into.Interface(), member)
			if err := markCleared(into, field, pointer); err != nil {
				return err
			}
		}
	}
	return nil
}

// markCleared handles an update that sets a list or map to empty, which protobuf cannot tell from omitting
// it. A request that allows this has a clear_ field for it.
func markCleared(request protoreflect.Message, field protoreflect.FieldDescriptor, at jsontext.Pointer) error {
	if field.Cardinality() != protoreflect.Repeated || request.Has(field) || !strings.HasPrefix(string(request.Descriptor().Name()), "Update") {
		return nil
	}
	flag := request.Descriptor().Fields().ByName("clear_" + field.Name())
	if flag == nil {
		return fault.At(string(at), fault.TooFewItems, "Send at least one item, or leave the member out.")
	}
	request.Set(flag, protoreflect.ValueOfBool(true))
	return nil
}

func knownMembers(m protoreflect.Message, sent map[string]jsontext.Value) string {
	var names []string
	for i, fields := 0, m.Descriptor().Fields(); i < fields.Len(); i++ {
		if name := string(fields.Get(i).Name()); !m.Has(fields.Get(i)) && sent[name] == nil {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return "Leave it out."
	}
	return "Did you mean one of these: " + strings.Join(names, ", ") + "?"
}

func expectedType(field protoreflect.FieldDescriptor) string {
	switch {
	case field.IsMap():
		return "an object of strings"
	case field.IsList():
		return "an array of strings"
	case field.Kind() == protoreflect.BoolKind:
		return "true or false"
	case field.Kind() == protoreflect.StringKind:
		return "a string"
	case field.Message() == nil:
		return "a whole number"
	case field.Message().Name() == "Duration":
		return `a number of seconds as a string, such as "3600s"`
	}
	return `a time in RFC 3339, such as "2030-01-31T09:00:00Z"`
}
