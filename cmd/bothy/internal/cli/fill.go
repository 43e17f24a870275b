package cli

import (
	"context"
	"errors"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"example.com/bothy/cmd/bothy/internal/input"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/protoform"
)

// fill sets the request's fields from the arguments and flags that were given.
func (a *app) fill(ctx context.Context, request proto.Message, params []*param) error {
	if err := checkStdin(params); err != nil {
		return err
	}
	for _, p := range params {
		for _, text := range p.values {
			if err := a.set(ctx, request, p, text); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkStdin rejects a second reader of standard input, which would silently get nothing.
func checkStdin(params []*param) error {
	var readers []string
	for _, p := range params {
		for _, text := range p.values {
			if p.syntax == fileName && text == input.Stdin {
				readers = append(readers, p.label)
			}
		}
	}
	if len(readers) > 1 {
		return input.Invalidf("Only one of %s and %s can be standard input.", readers[0], readers[1])
	}
	return nil
}

func (a *app) set(ctx context.Context, request proto.Message, p *param, text string) (err error) {
	if p.syntax == fileName {
		if text, err = input.Text(ctx, text); err != nil {
			return err
		}
	}
	for _, item := range splitList(p.field, text) {
		if item, err = a.expand(ctx, p, item); err != nil {
			return err
		}
		if err := protoform.Set(request, p.path, item); err != nil {
			return err
		}
	}
	return nil
}

// splitList splits the value of a repeated field at its commas, unless the elements are JSON.
func splitList(field protoreflect.FieldDescriptor, text string) []string {
	if !field.IsList() || protoform.TakesJSON(field) {
		return []string{text}
	}
	items := strings.Split(text, ",")
	for i, item := range items {
		items[i] = strings.TrimSpace(item)
	}
	return items
}

// expand replaces what only the command line understands: a name by its id, and a local or relative time
// by an absolute one.
func (a *app) expand(ctx context.Context, p *param, text string) (string, error) {
	switch {
	case p.kind != "":
		return a.names.Resolve(ctx, p.kind, text)
	case protoform.Holds(p.field, protoform.Timestamp):
		direction := input.Ahead
		if p.syntax == pastTime {
			direction = input.Ago
		}
		t, err := input.Time(text, direction)
		return t.UTC().Format(time.RFC3339Nano), err
	case p.field.Kind() == protoreflect.StringKind:
		return strings.ToValidUTF8(text, "\uFFFD"), nil
	}
	return text, nil
}

// labelErrors rewrites a validation error to name the user's arguments and flags instead of request fields.
func labelErrors(err error, params []*param) error {
	invalid, ok := errors.AsType[*fault.Error](err)
	if !ok || len(invalid.Fields) == 0 {
		return err
	}
	lines := make([]string, len(invalid.Fields))
	for i, field := range invalid.Fields {
		lines[i] = field.Detail
		if label := labelOf(field.Pointer, params); label != "" {
			lines[i] = label + ": " + field.Detail
		}
	}
	return fault.New(invalid.Code, strings.Join(lines, "\n"))
}

// labelOf names the param that sets the field at pointer. If several can, it names the one that was given.
// For a file it names the file and the place within it.
func labelOf(pointer string, params []*param) string {
	label := strings.TrimPrefix(pointer, "/")
	for _, p := range params {
		inner, within := strings.CutPrefix(pointer+"/", protoform.Pointer(p.path)+"/")
		switch {
		case !within:
		case len(p.values) == 0:
			label = p.label
		case p.syntax == fileName:
			return strings.TrimSpace(input.NameOf(p.values[0]) + " " + strings.TrimSuffix(inner, "/"))
		default:
			return p.label
		}
	}
	return label
}
