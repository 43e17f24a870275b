package console

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/typed"
)

// maxSignInBytes holds the longest credentials, percent-encoded.
const maxSignInBytes = 32 << 10

func (v *visit) readForm(limit int64, tooLarge error) error {
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, limit)
	err := v.r.ParseForm()
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLarge
	}
	if err != nil {
		return fault.New(fault.MalformedRequest, "The form cannot be read. Reload the page and try again.")
	}
	return nil
}

// fill sets the fields of request from the inputs that are named after them, such as "manifest.slug".
// Other inputs are the page's own business.
func fill(request proto.Message, form url.Values) error {
	var defects []fault.Field
	for _, name := range slices.Sorted(maps.Keys(form)) {
		for _, text := range form[name] {
			if problem := set(request.ProtoReflect(), name, text); problem != "" {
				defects = append(defects, fault.Field{Pointer: "/" + strings.ReplaceAll(name, ".", "/"), Code: fault.Invalid, Detail: problem})
				break
			}
		}
	}
	if defects != nil {
		return fault.AtFields(defects...)
	}
	return nil
}

// set returns what is wrong with text, if anything is.
func set(m protoreflect.Message, path, text string) (problem string) {
	name, rest, nested := strings.Cut(path, ".")
	field := m.Descriptor().Fields().ByName(protoreflect.Name(name))
	switch {
	case field == nil:
	case !utf8.ValidString(text):
		return "This is not valid UTF-8."
	case field.IsMap():
		if err := typed.AddHeaders(m.Mutable(field).Map(), text); err != nil {
			return err.Error() + "."
		}
	case field.IsList():
		if text != "" && field.Kind() == protoreflect.StringKind {
			m.Mutable(field).List().Append(protoreflect.ValueOfString(text))
		}
	case field.Kind() == protoreflect.BoolKind:
		m.Set(field, protoreflect.ValueOfBool(text == "true"))
	case field.Kind() == protoreflect.StringKind:
		if !slices.Contains(verbatim, name) {
			text = strings.TrimSpace(text)
		}
		if text != "" || !strings.HasSuffix(name, "_id") { // An empty choice names nothing.
			m.Set(field, protoreflect.ValueOfString(text))
		}
	case field.Kind() != protoreflect.MessageKind:
	case nested:
		if text != "" {
			return set(m.Mutable(field).Message(), rest, text)
		}
	default:
		return setMessage(m, field, strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF")))
	}
	return ""
}

// verbatim names the fields in which white space at the ends is meant.
var verbatim = []string{"password", "content_md", "body"}

func setMessage(m protoreflect.Message, field protoreflect.FieldDescriptor, text string) (problem string) {
	value := m.NewField(field).Message().Interface()
	switch value.(type) {
	case *durationpb.Duration:
		d, ok := typed.Duration(cmp.Or(text, "0"))
		if !ok {
			return "Give a number and a unit, such as 15m, 12h or 30d."
		}
		value = durationpb.New(d)
	case *timestamppb.Timestamp:
		if text == "" {
			return ""
		}
		t, err := time.Parse(time.RFC3339, text)
		if err != nil {
			return "Give a date and a time."
		}
		value = timestamppb.New(t)
	default:
		if err := protojson.Unmarshal([]byte(text), value); err != nil {
			_, cause, _ := strings.Cut(err.Error(), ":") // After the library's name.
			return "This JSON does not fit: " + strings.TrimSpace(cause) + "."
		}
	}
	m.Set(field, protoreflect.ValueOfMessage(value.ProtoReflect()))
	return ""
}

// formatSpan writes a duration for an input, in which nothing stands for zero.
func formatSpan(d *durationpb.Duration) string {
	if d.AsDuration() == 0 {
		return ""
	}
	return typed.FormatDuration(d.AsDuration())
}
