package cli

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/bothy/cmd/bothy/internal/cli/remote"
	"example.com/bothy/cmd/bothy/internal/input"
	"example.com/bothy/server/base/typed"
)

// fill puts the arguments, and the flags that were given, into a request.
func (a *app) fill(ctx context.Context, request protoreflect.Message, params []*param, args []string) error {
	stdin := ""
	for i, p := range params {
		if isArg := !strings.HasPrefix(p.label, "--"); isArg && i < len(args) {
			p.values = args[i : i+1]
			if p.field().IsList() {
				p.values = args[i:]
			} else if p.label == "TEXT" {
				p.values = []string{strings.Join(args[i:], " ")}
			}
		}
		for _, text := range p.values {
			if p.inFile && text == input.Stdin {
				if stdin != "" {
					return input.Mistake("Only one of %s and %s can be standard input.", stdin, p.label)
				}
				stdin = p.label
			}
			if err := a.set(ctx, request, p, text); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *app) set(ctx context.Context, m protoreflect.Message, p *param, text string) (err error) {
	source := p.label
	if p.inFile {
		source = text
		if text, err = input.Text(ctx, text); err != nil {
			return err
		}
	}
	for _, parent := range p.path[:len(p.path)-1] {
		m = m.Mutable(parent).Message()
	}
	field := p.field()
	switch {
	case field.IsMap():
		if err := typed.AddHeaders(m.Mutable(field).Map(), text); err != nil {
			return input.Mistake("%s, %v.", source, err)
		}
		return nil
	case field.IsList():
		for item := range strings.SplitSeq(text, ",") {
			value, err := a.parse(ctx, p, source, strings.TrimSpace(item))
			if err != nil {
				return err
			}
			m.Mutable(field).List().Append(value)
		}
		return nil
	}
	value, err := a.parse(ctx, p, source, text)
	if err == nil {
		m.Set(field, value)
	}
	return err
}

// switchWords are what people say for a boolean, beside what strconv knows.
var switchWords = map[string]string{"on": "true", "yes": "true", "off": "false", "no": "false"}

func (a *app) parse(ctx context.Context, p *param, source, text string) (none protoreflect.Value, _ error) {
	field := p.field()
	switch field.Kind() {
	case protoreflect.BoolKind:
		on, err := strconv.ParseBool(cmp.Or(switchWords[strings.ToLower(text)], text))
		if err != nil {
			return none, input.Mistake("%s: %q is neither on nor off.", source, text)
		}
		return protoreflect.ValueOfBool(on), nil
	case protoreflect.Int64Kind:
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return none, input.Mistake("%s: %q is not a whole number.", source, text)
		}
		return protoreflect.ValueOfInt64(n), nil
	case protoreflect.MessageKind:
		m, err := parseMessage(field, source, text)
		return protoreflect.ValueOfMessage(m), err
	}
	if p.kind != "" {
		id, err := a.names.Resolve(ctx, p.kind, text)
		return protoreflect.ValueOfString(id), err
	}
	return protoreflect.ValueOfString(strings.ToValidUTF8(text, "\uFFFD")), nil
}

func parseMessage(field protoreflect.FieldDescriptor, source, text string) (protoreflect.Message, error) {
	m := remote.New(field.Message())
	switch m.Interface().(type) {
	case *durationpb.Duration:
		d, err := input.Duration(text)
		return durationpb.New(d).ProtoReflect(), err
	case *timestamppb.Timestamp:
		direction := input.Ahead
		if field.Name() == "since" {
			direction = input.Ago
		}
		t, err := input.Time(text, direction)
		return timestamppb.New(t).ProtoReflect(), err
	}
	if err := protojson.Unmarshal([]byte(text), m.Interface()); err != nil {
		cause := strings.TrimSpace(strings.TrimPrefix(err.Error(), "proto:"))
		return m, input.Mistake("%s is not a %s in JSON: %s", source, field.Name(), cause)
	}
	return m, nil
}
