// Package protoform sets the fields of a protobuf message from text that a person typed, such as a form
// input or a command-line flag. It is separate from protojson because people write 30d, yes and
// "Name: value", and need errors that say what to type instead.
//
// The text for each kind of field is:
//
//	string, bytes   the text itself, untrimmed
//	bool            true or false, yes or no, on or off, 1 or 0
//	integer, float  a decimal number
//	enum            a value's name in any case, with or without the enum's prefix
//	Duration        what [typed.Duration] reads, such as 90s or 1d 12h
//	Timestamp       RFC 3339
//	other message   JSON
//	repeated        one element, which is appended; for messages also a JSON array
//	map             one key=value per line, or one "Name: value" if the field is called headers
package protoform

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/typed"
)

// maxDepth limits a path, which could otherwise nest a recursive message as deeply as its sender likes.
const maxDepth = 16

// Lookup returns the field at a dotted path such as "manifest.slug", or nil if there is none. A path
// does not lead into a list, a map or a well-known type such as Duration.
func Lookup(message protoreflect.MessageDescriptor, path string) protoreflect.FieldDescriptor {
	if fields := resolve(message, path); fields != nil {
		return fields[len(fields)-1]
	}
	return nil
}

// Pointer returns the JSON pointer by which errors refer to the field at path.
func Pointer(path string) string { return "/" + strings.ReplaceAll(path, ".", "/") }

// Set parses text into the field at path, creating the messages on the way. A field with presence is
// present afterwards even if its value is zero.
//
// The error is a [fault.ValidationFailed] that points at the field. The message may then be partly set.
func Set(message proto.Message, path, text string) error {
	m := message.ProtoReflect()
	fields := resolve(m.Descriptor(), path)
	if fields == nil {
		return fault.At(Pointer(path), fault.UnknownMember, "There is no such field.")
	}
	if err := setPath(m, fields, text); err != nil {
		return fault.At(Pointer(path), fault.Invalid, err.Error()+".")
	}
	return nil
}

// resolve returns the fields along path, outermost first, or nil.
func resolve(message protoreflect.MessageDescriptor, path string) (fields []protoreflect.FieldDescriptor) {
	for name := range strings.SplitSeq(path, ".") {
		if message == nil || len(fields) == maxDepth {
			return nil
		}
		field := message.Fields().ByName(protoreflect.Name(name))
		if field == nil {
			return nil
		}
		fields, message = append(fields, field), nested(field)
	}
	return fields
}

// nested returns the message that a path may continue into, or nil.
func nested(field protoreflect.FieldDescriptor) protoreflect.MessageDescriptor {
	message := field.Message()
	if message == nil || field.Cardinality() == protoreflect.Repeated || message.ParentFile().Package() == "google.protobuf" {
		return nil
	}
	return message
}

func setPath(m protoreflect.Message, fields []protoreflect.FieldDescriptor, text string) error {
	field := fields[0]
	if oneof := field.ContainingOneof(); oneof != nil {
		if other := m.WhichOneof(oneof); other != nil && other != field { // Protobuf would silently drop the other.
			return invalidf("Give either %s or %s, not both", other.Name(), field.Name())
		}
	}
	switch {
	case len(fields) > 1:
		return setPath(m.Mutable(field).Message(), fields[1:], text)
	case field.Kind() != protoreflect.BytesKind && !utf8.ValidString(text):
		return invalidf("This is not valid UTF-8")
	case isHeaders(field):
		return typed.AddHeaders(m.Mutable(field).Map(), strings.TrimPrefix(text, byteOrderMark))
	case field.IsMap():
		return addEntries(m.Mutable(field).Map(), field, strings.TrimPrefix(text, byteOrderMark))
	case field.IsList():
		return appendElements(m.Mutable(field).List(), field, text)
	}
	value, err := parse(field, m.NewField(field), text)
	if err == nil {
		m.Set(field, value)
	}
	return err
}

func isHeaders(field protoreflect.FieldDescriptor) bool {
	return field.Name() == "headers" && field.IsMap() &&
		field.MapKey().Kind() == protoreflect.StringKind && field.MapValue().Kind() == protoreflect.StringKind
}

// addEntries reads key=value lines, skipping blank lines and comments. A value may be a secret, so errors
// name the line instead of quoting it.
func addEntries(entries protoreflect.Map, field protoreflect.FieldDescriptor, text string) error {
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if err := addEntry(entries, field, line); err != nil {
			return fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	return nil
}

func addEntry(entries protoreflect.Map, field protoreflect.FieldDescriptor, line string) error {
	keyText, valueText, found := strings.Cut(line, "=")
	if !found || keyText == "" {
		return invalidf("Write an entry as key=value")
	}
	key, err := parse(field.MapKey(), protoreflect.Value{}, strings.TrimSpace(keyText))
	if err != nil {
		return invalidf("The key is not valid. %v", err)
	}
	if entries.Has(key.MapKey()) {
		return invalidf("This key was given before. Give it once")
	}
	value, err := parse(field.MapValue(), entries.NewValue(), strings.TrimSpace(valueText))
	if err == nil {
		entries.Set(key.MapKey(), value)
	}
	return err
}

func appendElements(list protoreflect.List, field protoreflect.FieldDescriptor, text string) error {
	if !TakesJSON(field) || !strings.HasPrefix(trim(text), "[") {
		value, err := parse(field, list.NewElement(), text)
		if err == nil {
			list.Append(value)
		}
		return err
	}
	var items []json.RawMessage
	if err := json.Unmarshal([]byte(trim(text)), &items); err != nil {
		return invalidf("This is not a JSON array: %v", err)
	}
	for i, item := range items {
		value, err := parseJSON(list.NewElement(), item)
		if err != nil {
			return fmt.Errorf("item %d: %w", i+1, err)
		}
		list.Append(value)
	}
	return nil
}

// invalidf returns an error that is shown to the user as a sentence. [Set] adds the full stop.
func invalidf(format string, args ...any) error { return fmt.Errorf(format, args...) }
