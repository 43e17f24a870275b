package show

import (
	"encoding/json"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/bothy/server/base/typed"
)

// value returns the field at a path such as "author.handle" as text, which may hold control characters.
func (p *Printer) value(of proto.Message, path string) string {
	m := of.ProtoReflect()
	for {
		name, rest, deeper := strings.Cut(path, ".")
		field := m.Descriptor().Fields().ByName(protoreflect.Name(name))
		if !deeper {
			return p.text(m, field)
		}
		m, path = m.Get(field).Message(), rest
	}
}

// isNested reports whether a field holds one of the API's own messages, as opposed to a well-known type.
func isNested(field protoreflect.FieldDescriptor) bool {
	return field.Message() != nil && !field.IsList() && field.Message().ParentFile().Package() == field.ParentFile().Package()
}

func (p *Printer) text(m protoreflect.Message, field protoreflect.FieldDescriptor) string {
	if field.HasPresence() && !m.Has(field) {
		return ""
	}
	if !field.IsList() {
		return p.single(field.Name(), m.Get(field))
	}
	list := m.Get(field).List()
	texts := make([]string, list.Len())
	for i := range texts {
		texts[i] = p.single(field.Name(), list.Get(i))
	}
	return strings.Join(texts, ",")
}

func (p *Printer) single(field protoreflect.Name, value protoreflect.Value) string {
	switch v := value.Interface().(type) {
	case string:
		if p.Terminal && v != "" { // Pipes get ids, which a script can pass on.
			if name := p.Name(field, v); name != "" {
				return name
			}
		}
	case bool:
		if v {
			return "yes"
		}
		return "no"
	case protoreflect.Message:
		switch known := v.Interface().(type) {
		case *timestamppb.Timestamp:
			return p.Time(known.AsTime())
		case *durationpb.Duration:
			return typed.FormatDuration(known.AsDuration())
		case *structpb.Struct:
			if len(known.GetFields()) == 0 {
				return ""
			}
			text, _ := json.Marshal(known.AsMap()) // It came from JSON.
			return string(text)
		}
	}
	return value.String()
}

// Time formats t in local time for a terminal, and in UTC for a pipe.
func (p *Printer) Time(t time.Time) string {
	if p.Terminal {
		return t.Local().Format(time.DateTime)
	}
	return t.UTC().Format(time.RFC3339)
}
