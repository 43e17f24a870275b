package console

import (
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/protoform"
	"example.com/bothy/server/base/typed"
)

// readForm parses the posted form and the query. It returns tooLarge if the body has more than limit bytes.
func (r *request) readForm(limit int64, tooLarge error) error {
	r.req.Body = http.MaxBytesReader(r.w, r.req.Body, limit)
	err := r.req.ParseForm()
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLarge
	}
	if err != nil {
		return fault.New(fault.MalformedRequest, "The form cannot be read. Reload the page and try again.")
	}
	return nil
}

// fill sets the fields of message from the inputs named after them, such as "manifest.slug". It reports
// every invalid input at once, so that the page can mark them all.
func fill(message proto.Message, form url.Values) error {
	var invalid []fault.Field
	for _, name := range slices.Sorted(maps.Keys(form)) {
		if err := setInput(message, name, form[name]); err != nil {
			invalid = append(invalid, fault.From(err).Fields...)
		}
	}
	if invalid != nil {
		return fault.AtFields(invalid...)
	}
	return nil
}

// setInput ignores a name that is not a field, because templates read inputs of their own, such as "sender".
func setInput(message proto.Message, name string, values []string) error {
	field := protoform.Lookup(message.ProtoReflect().Descriptor(), name)
	if field == nil {
		return nil
	}
	for _, text := range values {
		if !field.IsMap() && !slices.Contains(untrimmed, field.Name()) { // Trimming a map would shift its line numbers.
			text = strings.TrimSpace(text)
		}
		if text == "" {
			var set bool
			if text, set = blankValue(name, field); !set {
				continue
			}
		}
		if err := protoform.Set(message, name, text); err != nil {
			return err
		}
	}
	return nil
}

// untrimmed names the fields in which leading and trailing white space is significant.
var untrimmed = []protoreflect.Name{"password", "content_md", "body"}

// blankValue says what an input that was left blank means. Browsers submit those like any other, so most
// leave their field unset. The exceptions let a user clear a setting.
func blankValue(name string, field protoreflect.FieldDescriptor) (text string, set bool) {
	switch {
	case field.IsList(), strings.Contains(name, "."): // It must not add an element or create an optional message.
		return "", false
	case protoform.Holds(field, protoform.Duration): // The inverse of [formatDuration].
		return "0", true
	case field.Kind() == protoreflect.StringKind: // A blank id is a <select> with nothing chosen.
		return "", !strings.HasSuffix(name, "_id")
	}
	return "", false
}

// formatDuration returns the value of a duration input. Zero is blank, so that the placeholder shows.
func formatDuration(d *durationpb.Duration) string {
	if d.AsDuration() == 0 {
		return ""
	}
	return typed.FormatDuration(d.AsDuration())
}
