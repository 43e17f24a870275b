package intercept

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"buf.build/go/protovalidate"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	"example.com/bothy/server/base/fault"
)

// maxFields bounds how many defects one answer names.
const maxFields = 20

// fieldCodes maps the ids of validation rules to field codes. Every other rule is [fault.Invalid].
var fieldCodes = map[string]fault.FieldCode{
	"required":           fault.Required,
	"empty":              fault.Empty,
	"string.uuid_empty":  fault.Required,
	"string.max_len":     fault.TooLong,
	"repeated.min_items": fault.TooFewItems,
}

// validate checks a request against the rules in its .proto file.
func (c *Chain) validate(ctx context.Context, call *Call, next next) error {
	if err := c.checkRules(call); err != nil {
		return err
	}
	return next(ctx, call)
}

func (c *Chain) checkRules(call *Call) error {
	err := c.validator.Validate(call.request)
	if err == nil {
		return refuseNUL(call.request.ProtoReflect())
	}
	invalid, ok := errors.AsType[*protovalidate.ValidationError](err)
	if !ok {
		return err
	}
	var fields []fault.Field
	for _, v := range invalid.Violations[:min(len(invalid.Violations), maxFields)] {
		field := fault.Field{Code: fault.Invalid, Detail: v.Proto.GetMessage() + "."}
		if code, ok := fieldCodes[v.Proto.GetRuleId()]; ok {
			field.Code = code
		}
		for _, element := range v.Proto.GetField().GetElements() {
			field.Pointer += "/" + element.GetFieldName()
			if element.HasIndex() {
				field.Pointer += fmt.Sprintf("/%d", element.GetIndex())
			}
		}
		fields = append(fields, field)
	}
	return fault.AtFields(fields...)
}

// refuseNUL refuses the one character that PostgreSQL cannot hold as text, wherever it stands.
func refuseNUL(request protoreflect.Message) error {
	return protorange.Range(request, func(at protopath.Values) error {
		if text, ok := at.Index(-1).Value.Interface().(string); !ok || !strings.ContainsRune(text, 0) {
			return nil
		}
		var pointer strings.Builder
		for _, step := range at.Path {
			switch step.Kind() {
			case protopath.FieldAccessStep:
				fmt.Fprintf(&pointer, "/%s", step.FieldDescriptor().Name())
			case protopath.ListIndexStep:
				fmt.Fprintf(&pointer, "/%d", step.ListIndex())
			}
		}
		return fault.At(pointer.String(), fault.Invalid, "Remove the NUL character (U+0000), which cannot be stored.")
	})
}
